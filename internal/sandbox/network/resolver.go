package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

const (
	dnsPort = 53
	// queryTimeout is for one name server. A second can be asked before the C library gives up, at 5 s.
	queryTimeout = 4 * time.Second
	// flowTimeout ends the wait for more queries from one socket.
	flowTimeout = 2 * time.Second
	// maxQueries is how many queries to one address are worked on at once.
	maxQueries = 256
	// datagramSize is the largest answer that is asked for by UDP, as DNS Flag Day 2020 has it.
	datagramSize = 1232
	// standInSeconds is how long a program may keep a stand-in.
	standInSeconds = 60
)

// resolverSettings reads the host's settings, which are the sandbox's too. They change as a laptop moves.
func resolverSettings() *dns.ClientConfig {
	settings, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		settings = new(dns.ClientConfig)
	}
	if len(settings.Servers) == 0 {
		settings.Servers = []string{loopbacks[0].String()} // as resolv.conf(5) says
	}
	return settings
}

// serveNamesOnLoopback stands in for name servers such as systemd-resolved. Queries to any other come through the device.
func (n *Network) serveNamesOnLoopback() {
	for _, server := range resolverSettings().Servers {
		address, err := netip.ParseAddr(server)
		if err != nil || !address.IsLoopback() {
			continue
		}
		// These fail for a server that is named twice, and for a port that --host-port has taken.
		at := netip.AddrPortFrom(address, dnsPort)
		if conn, err := n.inside.listenUDP(n.ctx, at); err == nil {
			n.hold(conn)
			go n.answerDatagrams(conn, false)
		}
		if listener, err := n.listenInside(at); err == nil {
			go n.accept(listener, n.answerStream)
		}
	}
}

// answerDatagrams serves a socket until it is closed, or until it falls idle if it is one program's.
func (n *Network) answerDatagrams(conn net.PacketConn, untilIdle bool) {
	var answers errgroup.Group
	answers.SetLimit(maxQueries)
	buffer := make([]byte, datagramSize)
	for {
		if untilIdle {
			_ = conn.SetReadDeadline(time.Now().Add(flowTimeout))
		}
		size, from, err := conn.ReadFrom(buffer)
		if err != nil {
			break
		}
		query := new(dns.Msg)
		if query.Unpack(buffer[:size]) != nil {
			continue
		}
		answers.Go(func() error {
			answer, room := n.answer(query), dns.MinMsgSize
			if options := query.IsEdns0(); options != nil {
				room = int(options.UDPSize())
			}
			answer.Truncate(room)
			packed, err := answer.Pack()
			if err == nil {
				_, err = conn.WriteTo(packed, from)
			}
			return err
		})
	}
	_ = answers.Wait() // a program that gets no answer asks again
}

func (n *Network) answerStream(conn net.Conn) {
	stream := &dns.Conn{Conn: conn}
	for {
		query, err := stream.ReadMsg()
		if err != nil || stream.WriteMsg(n.answer(query)) != nil {
			return
		}
	}
}

// answer passes on nothing of a query but its name and type, and only for a name that is allowed.
func (n *Network) answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable, reply.Compress = true, true
	if query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 {
		reply.Rcode = dns.RcodeNotImplemented
		return reply
	}
	question, settings := query.Question[0], resolverSettings()
	name := plainName(question.Name)
	typed := withoutSearchDomain(name, settings.Search)
	if !n.gate.MayLookUp(name) {
		listed := n.gate.MayLookUp(typed)
		if !listed && question.Qtype != dns.TypePTR { // programs ask those of their own accord
			n.refused(typed, proxy.NotListed)
		}
		isAskedNext := strings.Contains(typed, ".") // by the program's resolver
		if !listed || isAskedNext {
			reply.Rcode = dns.RcodeNameError
			return reply
		}
		name = typed
	}
	wantsAddress := question.Qtype == dns.TypeA || question.Qtype == dns.TypeAAAA
	// The host's name servers may know no outside name. A name that may be only a guess of the
	// program's resolver is left to them, since a stand-in would end its search.
	maybeGuessed := typed != plainName(question.Name)
	if wantsAddress && !maybeGuessed && n.gate.GoesUpstream(proxy.Target{Names: []string{name}}) {
		if question.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: standInSeconds}
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: n.names.standIn(name).AsSlice()}}
		}
		return reply
	}
	found, err := askHost(n.ctx, settings.Servers, strings.ToLower(question.Name), question.Qtype)
	if err != nil {
		reply.Rcode = dns.RcodeServerFailure
		return reply
	}
	reply.Rcode, reply.Answer, reply.Ns = found.Rcode, found.Answer, found.Ns
	n.rememberAddresses(found.Answer, name)
	return reply
}

func (n *Network) rememberAddresses(records []dns.RR, name string) {
	for _, record := range records {
		var ip net.IP
		switch record := record.(type) {
		case *dns.A:
			ip = record.A
		case *dns.AAAA:
			ip = record.AAAA
		}
		if address, ok := netip.AddrFromSlice(ip); ok {
			n.names.remember(address.Unmap(), name)
		}
	}
}

// withoutSearchDomain returns the name that a program's resolver may have made this one of.
func withoutSearchDomain(name string, domains []string) string {
	shortest := name
	for _, domain := range domains {
		if typed, cut := strings.CutSuffix(name, "."+plainName(domain)); cut && len(typed) < len(shortest) {
			shortest = typed
		}
	}
	return shortest
}

// askHost asks the host's name servers in turn, until one knows.
func askHost(ctx context.Context, servers []string, name string, kind uint16) (*dns.Msg, error) {
	query := new(dns.Msg).SetQuestion(name, kind).SetEdns0(datagramSize, false)
	for _, server := range servers {
		address := net.JoinHostPort(server, strconv.Itoa(dnsPort))
		found, _, err := (&dns.Client{Timeout: queryTimeout}).ExchangeContext(ctx, query, address)
		if found != nil && found.Truncated {
			found, _, err = (&dns.Client{Timeout: queryTimeout, Net: "tcp"}).ExchangeContext(ctx, query, address)
		}
		if err == nil && (found.Rcode == dns.RcodeSuccess || found.Rcode == dns.RcodeNameError) {
			return found, nil
		}
	}
	return nil, errors.New("no name server knows")
}
