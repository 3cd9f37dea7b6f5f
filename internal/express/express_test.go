package express

import (
	"fmt"
	"net"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestOnlyAPlainCallOfAReadingToolTakesTheShortCut(t *testing.T) {
	place, _ := testkit.Place(t, nil)
	t.Chdir(place.Workspace)
	t.Setenv("AGENTFS_SOCKET", "")
	for line, want := range map[string]string{
		"tool grep {}": place.Socket(), "-C . -n other tool glob": place.Named("other").Socket(),
		"tool write_file {}": "", "tool grep --help": "", "--blacklist a tool grep {}": "", "-C gone tool grep {}": "",
	} {
		if socket, _, _ := recognise(strings.Fields(line)); socket != want {
			t.Errorf("%s goes to %q, want %q", line, socket, want)
		}
	}

	t.Setenv("AGENTFS_SOCKET", "agents")
	for line, want := range map[string]string{"tool grep {}": "agents", "-n other tool grep {}": ""} {
		if socket, headers, _ := recognise(strings.Fields(line)); socket != want || headers != "" {
			t.Errorf("in a sandbox, %s goes to %q with %q", line, socket, headers)
		}
	}
}

func TestOnlyAWholeAnswerWithNoWarningIsTaken(t *testing.T) {
	socket := testkit.Dir(t) + "/socket"
	listener, err := net.Listen("unix", socket)
	testkit.Must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := "{}\n"
		switch path.Base(r.URL.Path) {
		case "warned":
			w.Header().Set(header.Warning, "mind")
		case "refused":
			w.WriteHeader(http.StatusConflict)
		case "cut":
			answer = "{"
		}
		fmt.Fprint(w, answer)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	for route, want := range map[string]bool{"/whole": true, "/warned": false, "/refused": false, "/cut": false} {
		if result, ok := post(socket, route, "", "{}"); ok != want || ok && result != "{}\n" {
			t.Errorf("%s: got %q, %t", route, result, ok)
		}
	}
}
