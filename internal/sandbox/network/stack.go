package network

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/fdbased"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

const (
	// nic is the stack's number for its only device.
	nic = 1
	// maxHandshakes is how many connections may be in the making. The sandbox's kernel repeats any more.
	maxHandshakes = 1024
)

// startStack answers the packets of the sandbox's device as if it were every host, until Close.
func (n *Network) startStack(device *os.File) error {
	link, err := fdbased.New(&fdbased.Options{
		FDs: []int{int(device.Fd())}, MTU: jail.TunMTU, ProcessorsPerChannel: 1,
		RXChecksumOffload: true, // no wire lies between
	})
	if err != nil {
		device.Close()
		return err
	}
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	context.AfterFunc(n.ctx, func() {
		s.Destroy()
		device.Close()
	})
	s.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(s, 0, maxHandshakes, n.forwardTCP).HandlePacket)
	queries := udp.NewForwarder(s, n.forwardQuery)
	s.SetTransportProtocolHandler(udp.ProtocolNumber, func(id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
		// Any other port is answered as closed, so QUIC gives way to TCP at once.
		return id.LocalPort == dnsPort && queries.HandlePacket(id, packet)
	})
	for _, failure := range []tcpip.Error{
		s.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPSACKEnabled(true))),
		s.CreateNIC(nic, link), s.SetPromiscuousMode(nic, true), s.SetSpoofing(nic, true),
	} {
		if failure != nil {
			return fmt.Errorf("cannot set up the sandbox's network: %v", failure)
		}
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}, {Destination: header.IPv6EmptySubnet, NIC: nic}})
	return nil
}

// forwardTCP connects to the host before it answers the sandbox, so a closed port looks closed.
func (n *Network) forwardTCP(request *tcp.ForwarderRequest) {
	if !n.admit() {
		request.Complete(true)
		return
	}
	defer n.leave()
	id := request.ID()
	address, _ := netip.AddrFromSlice(id.LocalAddress.AsSlice())
	t := n.names.target(address.Unmap(), id.LocalPort)
	var serve func(*gonet.TCPConn)
	switch {
	case t.Port == dnsPort:
		serve = func(conn *gonet.TCPConn) { n.answerStream(conn) }
	case t.Port == httpPort && n.gate.GoesUpstream(t) && n.gate.Allows(n.ctx, t):
		serve = func(conn *gonet.TCPConn) { n.proxy.ServeAs(conn, t) }
	default:
		outside, err := n.gate.Connect(n.ctx, t)
		if err != nil {
			request.Complete(true)
			return
		}
		defer outside.Close()
		sent := n.expectBytes()
		defer sent()
		serve = func(conn *gonet.TCPConn) { n.carry(conn, outside, t, sent) }
	}
	var queue waiter.Queue
	endpoint, failure := request.CreateEndpoint(&queue)
	request.Complete(failure != nil)
	if failure == nil {
		conn := gonet.NewTCPConn(&queue, endpoint)
		defer n.hold(conn)()
		serve(conn)
	}
}

// forwardQuery takes the first datagram that a socket of the sandbox sends to a name server.
func (n *Network) forwardQuery(request *udp.ForwarderRequest) {
	if !n.admit() {
		return
	}
	var queue waiter.Queue
	endpoint, failure := request.CreateEndpoint(&queue)
	if failure != nil {
		n.leave()
		return
	}
	go func() {
		defer n.leave()
		conn := gonet.NewUDPConn(&queue, endpoint)
		defer n.hold(conn)()
		n.answerDatagrams(conn, true)
	}()
}
