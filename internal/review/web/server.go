// Package web serves the page of `agentfs ui`: static files, and an API that speaks to each overlay's daemon as its owner.
//
// An agent on the host's network can reach this server, so nothing but the static files is served without a token. The
// address that the owner is given holds a code, which works once. The page exchanges it for a token, keeps that in its
// tab, and sends it in a header. A cookie would not do: a browser sends those to every port of a host, the agent's too.
// The server writes neither to a file, and neither is in its arguments or its environment.
package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

//go:embed static/*.html static/*.css static/*.js static/*.svg
var static embed.FS

// contentPolicy lets the page run its own scripts, talk to this server, and turn no string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const (
	// maxBody leaves room for a verdict on every file of a very large change. A request without a token gets maxGreeting.
	maxBody, maxGreeting = 32 << 20, 1 << 10
	readTimeout          = 30 * time.Second
)

// Server is the page of one workspace. It is safe for concurrent use.
type Server struct {
	// Immutable.
	place    layout.Place
	listener net.Listener
	connect  func(layout.Place) *ctl.Client

	// mu guards the secrets. They are kept as hashes, so the time of a look-up says nothing of them.
	mu            sync.Mutex
	codes, tokens map[[sha256.Size]byte]bool

	glances glances
}

// Listen takes a port of the loopback, or with 0 any. connect gives the client of an overlay's owner socket.
func Listen(place layout.Place, port int, connect func(layout.Place) *ctl.Client) (*Server, error) {
	listener, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, problem.New(err, "choose another with --port, or leave that out", "cannot listen on port %d: %v", port, errors.Unwrap(err))
	}
	return &Server{
		place: place, listener: listener, connect: connect,
		codes: map[[sha256.Size]byte]bool{}, tokens: map[[sha256.Size]byte]bool{},
	}, nil
}

// NewAddress returns an address that lets one tab in. The code is in the fragment, which no request carries.
func (s *Server) NewAddress() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	code := rand.Text()
	s.codes[sha256.Sum256([]byte(code))] = true
	return fmt.Sprintf("http://%s/#code=%s", s.listener.Addr(), code)
}

// Serve answers until ctx ends, and then waits for the requests that are under way.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{Handler: s, ReadTimeout: readTimeout, MaxHeaderBytes: 64 << 10}
	stopped := make(chan error)
	defer context.AfterFunc(ctx, func() { stopped <- server.Shutdown(context.WithoutCancel(ctx)) })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-stopped
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	name, isAPI := strings.CutPrefix(r.URL.Path, "/api/")
	origin := r.Header.Get("Origin")
	switch {
	case !s.isOwnHost(r.Host):
		answer(w, nil, problem.Denied.New("", "this server answers only to its own address"))
	case origin != "http://"+r.Host && (isAPI || origin != ""):
		answer(w, nil, problem.Denied.New("", "this server answers only to its own page"))
	case !isAPI:
		files, _ := fs.Sub(static, "static") // the name is valid
		http.FileServerFS(files).ServeHTTP(w, r)
	case name == "session":
		result, err := s.exchange(w, r)
		answer(w, result, err)
	case !s.hasToken(r):
		answer(w, nil, problem.Denied.New(howToGetIn, "this tab has not been let in"))
	case r.Method != http.MethodPost || routes[name] == nil:
		answer(w, nil, problem.NotFound.New("", "there is no such route"))
	default:
		result, err := routes[name](r.Context(), s, json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)))
		answer(w, result, err)
	}
}

const howToGetIn = "press Enter where `agentfs ui` runs, for a new address"

// isOwnHost keeps out a site whose name has been pointed at the loopback.
func (s *Server) isOwnHost(host string) bool {
	_, port, _ := net.SplitHostPort(s.listener.Addr().String())
	if !strings.Contains(host, ":") {
		host += ":80"
	}
	return host == "127.0.0.1:"+port || host == "localhost:"+port
}

func (s *Server) hasToken(r *http.Request) bool {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tokens[sha256.Sum256([]byte(token))]
}

// exchange spends a code on a token.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request) (any, error) {
	var request struct{ Code string }
	_ = json.NewDecoder(http.MaxBytesReader(w, r.Body, maxGreeting)).Decode(&request) // no code is a wrong code
	s.mu.Lock()
	defer s.mu.Unlock()
	code := sha256.Sum256([]byte(request.Code))
	if !s.codes[code] {
		return nil, problem.Denied.New(howToGetIn, "this address is wrong, or has been used")
	}
	delete(s.codes, code)
	token := rand.Text()
	s.tokens[sha256.Sum256([]byte(token))] = true
	return map[string]string{"token": token}, nil
}

// A failure is an error as the page shows it.
type failure struct {
	Code    string   `json:"code"`
	Message string   `json:"error"`
	Hint    string   `json:"hint"`
	Details []string `json:"details"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	shaped := display.AsError(err)
	f := &failure{shaped.Code, display.EscapeText(shaped.Message), display.EscapeText(shaped.Hint), []string{}}
	for _, conflict := range shaped.Conflicts {
		f.Details = append(f.Details, display.Escape(conflict.Raw()+": "+conflict.Why))
	}
	return f
}

func answer(w http.ResponseWriter, result any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if f := failureOf(err); f != nil {
		status := http.StatusBadRequest
		if f.Code == ctl.CodeDenied {
			status = http.StatusForbidden
		}
		w.WriteHeader(status)
		result = f
	}
	_ = json.NewEncoder(w).Encode(result) // the page may have gone
}
