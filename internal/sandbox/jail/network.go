package jail

import (
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// proxyVariables are what programs read to find a proxy. Curl takes only the lower-case http_proxy.
var proxyVariables = [...]string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}

func (p *initProcess) setUpNetwork() error {
	if p.network == NetHost {
		return nil
	}
	if err := raiseLoopback(); err != nil || p.network != NetProxy {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	file, err := listener.File()
	if err != nil {
		return err
	}
	p.control.send(message{kind: msgListener, file: file})
	for _, name := range proxyVariables {
		if lookUp(p.spec.Env, name) == "" {
			p.spec.Env = append(p.spec.Env, name+"=http://"+listener.Addr().String())
		}
	}
	p.spec.Env = append(p.spec.Env, "NODE_USE_ENV_PROXY=1")
	go answerDials(channel{os.NewFile(dialFD, "caller")})
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// answerDials is the other end of [Loopback].
func answerDials(c channel) {
	for m, err := c.receive(); err == nil; m, err = c.receive() {
		answer := message{kind: msgDial}
		for _, address := range []string{"127.0.0.1", "::1"} {
			if conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, m.text), time.Second); err == nil {
				answer.file, _ = conn.(*net.TCPConn).File()
				conn.Close()
				break
			}
		}
		c.send(answer)
	}
}
