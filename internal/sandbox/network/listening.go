package network

import (
	"encoding/binary"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// stateListen is the kernel's TCP_LISTEN.
const stateListen = 10

// diagRequest is a header and a struct inet_diag_req_v2, of sock_diag(7).
type diagRequest struct {
	unix.NlMsghdr
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	_                [48]byte // which socket: any
}

// diagAnswer is the start of a struct inet_diag_msg. Its numbers are big-endian.
type diagAnswer struct {
	Family  uint8
	_       [3]byte
	Port    uint16
	_       uint16
	Address [16]byte
}

// listeners returns, for each TCP port that is listened on, the addresses at which it can be dialled.
// diag is a sock_diag socket of the network in question. Reading /proc/net/tcp takes a hundred times as long.
func listeners(diag *os.File) (map[uint16][]netip.Addr, error) {
	ports := map[uint16][]netip.Addr{}
	buffer := make([]byte, 8192) // the kernel sends no more at once to a reader that has never had more room
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		request := diagRequest{Family: family, Protocol: unix.IPPROTO_TCP, States: 1 << stateListen}
		request.NlMsghdr = unix.NlMsghdr{
			Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
		}
		if err := binary.Write(diag, binary.NativeEndian, request); err != nil {
			return nil, err
		}
		for done := false; !done; {
			size, err := diag.Read(buffer)
			if err == nil {
				done, err = addListeners(ports, buffer[:size])
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return ports, nil
}

// addListeners takes one datagram of the kernel's answer.
func addListeners(ports map[uint16][]netip.Addr, datagram []byte) (done bool, err error) {
	messages, err := syscall.ParseNetlinkMessage(datagram)
	for _, message := range messages {
		if kind := message.Header.Type; kind == unix.NLMSG_DONE || kind == unix.NLMSG_ERROR {
			if errno := -int32(binary.NativeEndian.Uint32(message.Data)); errno != 0 {
				return true, os.NewSyscallError("sock_diag", unix.Errno(errno))
			}
			return true, nil
		}
		var socket diagAnswer
		if _, err := binary.Decode(message.Data, binary.BigEndian, &socket); err != nil {
			return true, err
		}
		ports[socket.Port] = append(ports[socket.Port], socket.dialledAt())
	}
	return false, err
}

func (a diagAnswer) dialledAt() netip.Addr {
	address := netip.AddrFrom16(a.Address).Unmap()
	if a.Family == unix.AF_INET {
		address = netip.AddrFrom4([4]byte(a.Address[:4]))
	}
	switch address {
	case netip.IPv4Unspecified():
		return loopbacks[0]
	case netip.IPv6Unspecified():
		return loopbacks[1]
	}
	return address
}
