package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestOnlyThePageWithItsTokenIsServed(t *testing.T) {
	place, _ := testkit.Place(t, nil)
	server, err := Listen(place, 0, nil)
	testkit.Must(t, err)
	defer server.listener.Close()
	origin, code, _ := strings.Cut(server.NewAddress(), "/#code=")
	send := func(route, body string, headers ...string) *httptest.ResponseRecorder {
		request := httptest.NewRequest(http.MethodPost, origin+"/api/"+route, strings.NewReader(body))
		request.Header.Set("Origin", origin)
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Set(name, value)
			if name == "Host" {
				request.Host = value
			}
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, request)
		return answer
	}
	greeting := fmt.Sprintf(`{"code": %q}`, code)
	var session struct{ Token string }
	first := send("session", greeting)
	testkit.Must(t, json.NewDecoder(first.Body).Decode(&session))
	bearer := "Authorization: Bearer " + session.Token
	if !strings.HasPrefix(origin, "http://127.0.0.1:") || first.Header().Get("Set-Cookie") != "" {
		t.Errorf("%s answers with %v", origin, first.Header())
	}
	if answer := send("overview", "{}", bearer); answer.Code != http.StatusOK {
		t.Fatalf("with the token: %s", answer.Body)
	}
	for name, answer := range map[string]*httptest.ResponseRecorder{
		"the code again":        send("session", greeting),
		"no code":               send("session", "{}"),
		"no token":              send("overview", "{}"),
		"the code as a token":   send("overview", "{}", "Authorization: Bearer "+code),
		"the token in a cookie": send("overview", "{}", "Cookie: token="+session.Token),
		"another port's page":   send("overview", "{}", bearer, "Origin: http://127.0.0.1:1"),
		"no origin":             send("overview", "{}", bearer, "Origin: "),
		"another name":          send("overview", "{}", bearer, "Host: site.invalid", "Origin: http://site.invalid"),
	} {
		if answer.Code != http.StatusForbidden || answer.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s: %d %s", name, answer.Code, answer.Body)
		}
	}
	if answer := send("review", `{"overlay": "../x"}`, bearer); answer.Code != http.StatusBadRequest {
		t.Errorf("a wrong name: %d %s", answer.Code, answer.Body)
	}
}

func TestALineEndIsShownOnlyWhereItIsTheChange(t *testing.T) {
	for before, want := range map[string]string{"b\r\n": `a`, "a\n": `a\r`} {
		shown := fileOf(ctl.FileDiff{
			Before: ctl.Side{Type: "file", Content: []byte(before)}, After: ctl.Side{Type: "file", Content: []byte("a\r\n")},
			Patch: []byte("diff --git a/f b/f\n@@ -1,1 +1,1 @@\n-" + before + "+a\r\n"),
		}, true)
		var got string
		for i, span := range strings.Split(string(shown.Hunks[0].Lines[1]), "\n") {
			got += map[int]string{1: span}[i%2]
		}
		if got != want {
			t.Errorf("after %q, the line is %q, want %q", before, got, want)
		}
	}
}
