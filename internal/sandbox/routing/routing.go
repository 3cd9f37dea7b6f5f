// Package routing asks the kernel about the routes of this thread's network, and adds to them.
//
// A jail's init uses it, and must not wait for a larger library to be initialised.
package routing

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// noRoute are the kernel's answers for an address that leads nowhere: it has no route, or one that is
// unreachable, prohibited or a black hole, or its family is turned off.
var noRoute = []unix.Errno{unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL, unix.EOPNOTSUPP}

// IsLocal reports whether what is sent to an address stays on this machine. That holds for more
// addresses than the interfaces list: a route can make a whole range local.
func IsLocal(address netip.Addr) (bool, error) {
	question := unix.RtMsg{Family: family(address), Dst_len: uint8(address.BitLen())}
	route, err := request(unix.RTM_GETROUTE, 0, question, unix.RTA_DST, address.AsSlice())
	if errno, _ := errors.AsType[unix.Errno](err); slices.Contains(noRoute, errno) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var answer unix.RtMsg
	_, err = binary.Decode(route, binary.NativeEndian, &answer)
	return answer.Type == unix.RTN_LOCAL || answer.Type == unix.RTN_ANYCAST, err
}

// LeadOut gives a device an address, and makes it the way to all other addresses of that family.
func LeadOut(device uint32, own netip.Addr) error {
	const create = unix.NLM_F_CREATE | unix.NLM_F_ACK
	address := unix.IfAddrmsg{Family: family(own), Prefixlen: uint8(own.BitLen()), Flags: unix.IFA_F_NODAD, Index: device}
	if _, err := request(unix.RTM_NEWADDR, create, address, unix.IFA_LOCAL, own.AsSlice()); err != nil {
		return err
	}
	route := unix.RtMsg{Family: family(own), Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Type: unix.RTN_UNICAST}
	_, err := request(unix.RTM_NEWROUTE, create, route, unix.RTA_OIF, binary.NativeEndian.AppendUint32(nil, device))
	return err
}

func family(address netip.Addr) uint8 {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// request sends a message of rtnetlink(7) with one attribute, whose size is a multiple of four,
// and returns the body of the answer.
func request(kind, flags uint16, body any, attribute uint16, value []byte) ([]byte, error) {
	size := unix.SizeofNlMsghdr + binary.Size(body) + unix.SizeofRtAttr + len(value)
	var message []byte
	for _, part := range []any{
		unix.NlMsghdr{Len: uint32(size), Type: kind, Flags: flags | unix.NLM_F_REQUEST}, body,
		unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: attribute}, value,
	} {
		message, _ = binary.Append(message, binary.NativeEndian, part) // each has a fixed size
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, message); err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	buffer := make([]byte, 4096)
	n, err := unix.Read(fd, buffer) // the kernel has answered by now
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	answers, err := syscall.ParseNetlinkMessage(buffer[:n])
	if err != nil || len(answers) == 0 {
		return nil, os.NewSyscallError("netlink", unix.EBADMSG)
	}
	answer := answers[0]
	if answer.Header.Type != unix.NLMSG_ERROR {
		return answer.Data, nil
	}
	if errno := -int32(binary.NativeEndian.Uint32(answer.Data)); errno != 0 {
		return nil, os.NewSyscallError("netlink", unix.Errno(errno))
	}
	return nil, nil
}
