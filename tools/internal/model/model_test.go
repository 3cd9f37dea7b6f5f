package model

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAKeyThatTheServerEchoesIsInNoError(t *testing.T) {
	const key = "sk-0123456789abcdef"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": {"message": "refused: %s"}}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	client := Client{BaseURL: server.URL, VisionModel: "model", APIKey: key, Timeout: time.Minute}
	_, _, err := client.Ask(t.Context(), "What is it?", nil)
	if err == nil || !strings.Contains(err.Error(), "refused: Bearer") || strings.Contains(err.Error(), key) {
		t.Errorf("got %v", err)
	}
}
