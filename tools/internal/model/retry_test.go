package model

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestABrokenConnectionIsTriedAgain(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, `"answer"`)
	}))
	defer server.Close()
	var reply string
	if err := (Client{BaseURL: server.URL}).postJSON(t.Context(), "chat", nil, &reply); err != nil || reply != "answer" {
		t.Errorf("after %d calls: %q, %v", calls.Load(), reply, err)
	}
}
