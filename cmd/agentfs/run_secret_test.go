package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

const (
	secretValue = "dummy-value-4711"
	bearer      = get + `-H "Authorization: Bearer $TOKEN" `
)

var (
	placeholder = secrets.Placeholder("TOKEN")
	forAPI      = []string{"--secret", "TOKEN@api.test"}
)

// api is a server that notes the Authorization of each request.
type api struct {
	mu   sync.Mutex
	seen []string
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	a.mu.Lock()
	a.seen = append(a.seen, strings.TrimSpace(r.Header.Get("Authorization")+" "+r.URL.Query().Get("key")+string(body)))
	a.mu.Unlock()
	switch {
	case r.URL.Path == "/proto":
		fmt.Fprintln(w, r.Proto)
	case r.URL.Path == "/away":
		http.Redirect(w, r, "https://other.test/", http.StatusFound)
	case r.URL.Path == "/echo":
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		fmt.Fprintln(w, r.Header.Get("Authorization"))
	case r.URL.Path == "/stream":
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case r.URL.Path == "/socket":
		conn, stream, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := stream.ReadString('\n')
		fmt.Fprint(conn, "heard ", line)
	case strings.HasPrefix(r.URL.Path, "/repo") && r.Header.Get("Authorization") == "":
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// got fails the test unless the requests since its last call were these.
func (a *api) got(t *testing.T, want ...string) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if got := slices.Compact(a.seen); !slices.Equal(got, want) {
		t.Errorf("the server got %q, want %q", got, want)
	}
	a.seen = nil
}

func certificateFor(t *testing.T, names ...string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{
		DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = names[0]
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testkit.Must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func (a *api) serve(listener net.Listener, certificate tls.Certificate) {
	server := &http.Server{Handler: a, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}, ErrorLog: proxy.Quiet}
	go func() { _ = server.ServeTLS(listener, "", "") }()
}

// withSecret gives the owner a secret, and a server on port 443 of every other host, whose certificate they trust.
func (w *world) withSecret() (*api, tls.Certificate) {
	certificate := certificateFor(w.t, "api.test", "twin.test", "other.test", "behind.test", "a.wild.test", "localhost")
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	testkit.Put(w.t, w.Dir, map[string]string{"root.pem": string(root)})
	w.Env = append(w.Env, "TOKEN="+secretValue, "SSL_CERT_FILE="+w.Dir+"/root.pem")
	server := new(api)
	server.serve(w.listen(":443"), certificate)
	return server, certificate
}

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func TestSecretIsSwappedForEveryClient(t *testing.T) {
	testkit.Need(t, "git", "node", "python3")
	w := newWorld(t, map[string]string{"client.py": `import os, socket, ssl
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13
stream = context.wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test").makefile("rw", 1)
stream.write(f"GET /socket HTTP/1.1\nHost: api.test\nConnection: Upgrade\nUpgrade: websocket\nAuthorization: {os.environ['TOKEN']}\n\n")
while stream.readline().strip():
    pass
stream.write("hello\n")
print(stream.readline())
`})
	if w == nil {
		return
	}
	server, _ := w.withSecret()
	for _, flags := range [][]string{forAPI, append(forAPI, "--allow-host", "api.test")} {
		w.prints(bearer+"https://api.test/proto; "+bearer+"--http1.1 https://API.test.:443/proto", "HTTP/2.0\nHTTP/2.0", flags...)
		w.prints(bearer+"-N https://api.test/stream > /tmp/out & until test -s /tmp/out; do sleep 0.01; done; cat /tmp/out", "first", flags...)
		w.prints(`node -e 'fetch("https://api.test", {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => console.log(r.status))'`, "200", flags...)
		server.got(t, "Bearer "+secretValue)
		w.prints("python3 $D/client.py", "heard hello", flags...)
		server.got(t, secretValue)
		w.prints(get+`-u "me:$TOKEN" https://api.test`, "", flags...)
		server.got(t, basic("me:"+secretValue))
		w.prints("git ls-remote https://git:$TOKEN@api.test/repo", "", flags...)
		server.got(t, "", basic("git:"+secretValue))
	}
	w.logs("use api.test:443: TOKEN")

	testkit.Must(t, unix.Mount("tmpfs", "/dev/net", "tmpfs", 0, ""))
	w.prints(bearer+"https://a.wild.test", "", "--secret", "TOKEN@*.wild.test")
	server.got(t, "Bearer "+secretValue)
}

func TestSecretGoesNowhereElse(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	server, _ := w.withSecret()
	plain := w.listen(":80")
	go func() { _ = http.Serve(plain, server) }()
	for _, request := range []string{
		"https://other.test", "https://twin.test", "http://api.test", "-X TRACE https://api.test", "-k https://" + serverIP,
		"-H 'Host: twin.test' https://api.test", "--http1.1 -H 'Host: api.test:444' https://api.test", "-H 'Host: api.test' https://twin.test",
		"--http1.1 --request-target https://twin.test/ https://api.test",
	} {
		w.prints(bearer+request, "", forAPI...)
		server.got(t, "Bearer "+placeholder)
		w.prints(bearer+request, "", "--env", "TOKEN", "--net", "private")
		server.got(t, "Bearer "+secretValue)
	}
	w.prints(bearer+"https://api.test", "", "--secret", "TOKEN@api.test:444")
	w.prints(bearer+"https://twin.test", "", "--secret", "TOKEN@"+serverIP)
	server.got(t, "Bearer "+placeholder)
	w.prints(bearer+"--location-trusted https://api.test/away", "", forAPI...)
	server.got(t, "Bearer "+secretValue, "Bearer "+placeholder)
	w.prints(get+"-d $TOKEN https://api.test/?key=$TOKEN", "", forAPI...)
	server.got(t, placeholder+placeholder)
	const echo = "-w '%header{x-echo}' https://api.test/echo"
	w.prints(bearer+echo, "Bearer ****************\nBearer "+placeholder, forAPI...)
	w.prints(get+"-u me:$TOKEN "+echo, "Basic ****************************\n"+basic("me:"+placeholder), forAPI...)
	w.prints(bearer+echo, "Bearer "+secretValue+"\nBearer "+secretValue, "--env", "TOKEN")
	w.logs("shown as stars", "TOKEN was not sent: the request names another host")

	impostor := new(api)
	impostor.serve(w.listen(":8443"), certificateFor(t, "api.test"))
	w.guards(bearer+"-k https://api.test:8443", forAPI...)
	impostor.got(t, "Bearer "+secretValue) // that is the request from outside
	w.prints(bearer+"-k https://api.test:8443 2> /dev/null || echo refused", "refused", forAPI...)
	impostor.got(t)
	w.logs("unknown authority")

	// Other protocols pass as they are, also where the server speaks first.
	mail := w.listen(":25")
	go func() {
		conn, _ := mail.Accept()
		defer conn.Close()
		fmt.Fprintln(conn, "ready")
		line, _ := bufio.NewReader(conn).ReadString('\n')
		fmt.Fprint(conn, line)
	}()
	w.prints("exec 3<> /dev/tcp/api.test/25; head -1 <&3; echo $TOKEN >&3; cat <&3", "ready\n"+placeholder, forAPI...)
}

func TestSecretIsNowhereToBeRead(t *testing.T) {
	w := newWorld(t, map[string]string{"home/key": secretValue + "\r\n", "beside": "\ufeff" + secretValue, "ws/key": secretValue})
	if w == nil {
		return
	}
	server, _ := w.withSecret()
	w.Env = append(w.Env, "COPY=a "+secretValue, "PLAIN="+secretValue)
	const search = "cat /proc/[0-9]*/{environ,cmdline} /run/agentfs/tls/* 2> /dev/null | grep -ac 'dummy-value-471[1]' || true"
	w.prints("echo $COPY "+secretValue+"; "+search, "a "+placeholder+" "+placeholder+"\n0", append(forAPI, "--env", "TOKEN")...)
	if w.Run(runArgs(search, []string{"--env", "TOKEN"})...) == "0\n" {
		t.Error("even a variable that is passed is not found")
	}
	const table = "[[secret]]\nname = 'TOKEN'\nhosts = ['api.test']\n"
	w.Config(table + "file = '$D/ws/key'")
	w.says(2, runArgs("true", nil), "the agent could read")
	for _, source := range []string{"file = '~/key'", "file = '$D/beside'", "command = 'cat key'", "env = 'PLAIN'"} {
		w.Config(table + source)
		w.prints(bearer+"https://api.test; "+search, "0")
		server.got(t, "Bearer "+secretValue)
		if path, isFile := strings.CutPrefix(source, "file = "); isFile {
			w.guards("grep -q dummy "+strings.Trim(path, "'"), "--secret", "none")
		}
	}
	w.guards("test $PLAIN", "--secret", "none", "--net", "none")
	w.Run("stop")
	if found := w.Sh(w.Dir, "grep -rlsD skip "+secretValue+" state run cache || true"); found != "" {
		t.Errorf("the value is stored in %s", found)
	}
}

func TestASecretIsNotCalledDropped(t *testing.T) {
	b := newRunBox(t, nil)
	b.Env = append(b.Env, "TOKEN="+secretValue, "OTHER_TOKEN=abcdef")
	secret := []string{"run", "--secret", "TOKEN@api.test"}
	const told = "are dropped: OTHER_TOKEN;"
	b.says(0, append(secret, "--", "true"), told)
	if explained := b.Run(append(secret, "--explain")...); !strings.Contains(explained, told) {
		t.Errorf("--explain says:\n%s", explained)
	}
}

func TestSecretNeverWidensANetwork(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	server, certificate := w.withSecret()
	local, err := net.Listen("tcp", "127.0.0.1:8443")
	testkit.Must(t, err)
	server.serve(local, certificate)
	w.serveOnMachine(":8000", "near")
	forLocal := []string{"--secret", "TOKEN@127.0.0.1:8443"}
	w.prints(bearer+"https://127.0.0.1:8443 https://localhost:8443", "", append(forLocal, "--allow-host", "127.0.0.1:8443")...)
	w.prints(bearer+"https://127.0.0.1:8443", "", forLocal...)
	server.got(t, "Bearer "+secretValue)
	w.guards(get+"localhost:8000", append(forAPI, "--net", "host")...)
	w.guards(get+"https://127.0.0.1:8443", append(forLocal, private...)...)
	w.guards(get+"https://api.test", append(forAPI, "--allow-host", "other.test")...)
	w.says(0, runArgs("true", append(forAPI, "--allow-host", "other.test")), "cannot reach api.test, a host of the secret TOKEN")
	w.says(2, runArgs("true", append(forAPI, "--net", "none")), "needs a network")
	server.got(t, "")

	_, tunnelled := w.behindProxy()
	server.serve(tunnelled, certificate)
	w.prints(bearer+"https://behind.test", "", "--secret", "TOKEN@behind.test")
	server.got(t, "Bearer "+secretValue)
}

func TestSecretWorksInAKeptSandbox(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	server, _ := w.withSecret()
	withoutSecret := slices.Clone(w.Env[:len(w.Env)-2])
	w.Sh(w.Workspace, "env -u TOKEN -u SSL_CERT_FILE agentfs status") // the daemon's environment is not the owner's
	const use = bearer + "https://api.test; echo $TOKEN"
	w.Exits(2, "exec", "--secret", "TOKEN="+secretValue+"@api.test", "--", "true")
	w.Run("-n", "default", "start", "--secret", "TOKEN@api.test", "--", "bash", "-ec", use, secretValue)
	w.Run("wait")
	server.got(t, "Bearer "+secretValue)
	for _, verb := range []string{"exec", "try", "exec"} {
		if got := w.Run(verb, "--", "bash", "-ec", use+" $0", secretValue); got != placeholder+" "+placeholder+"\n" {
			t.Errorf("%s printed %q", verb, got)
		}
		server.got(t, "Bearer "+secretValue)
		w.Run("stop")
	}
	w.logs("use api.test:443: TOKEN")
	if found := w.Sh(w.Dir, "grep -rlsD skip --exclude-dir=mounts "+secretValue+" state run cache || true"); found != "" {
		t.Errorf("the value is stored in %s", found)
	}
	w.Env = withoutSecret
	w.says(2, []string{"exec", "true"}, "cannot take the secret TOKEN")
}

func TestTheOverlaysLogHasWhatATryDidOnTheNetwork(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	server, _ := w.withSecret()
	w.Run(tryArgs(bearer+"https://api.test; ! "+get+"https://other.test", append(forAPI, "--allow-host", "api.test")...)...)
	server.got(t, "Bearer "+secretValue)
	w.logs("use api.test:443: TOKEN", "other.test:443")
}
