package mcp

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func TestWhichCallsWaitForWhich(t *testing.T) {
	// Calls that run at once are joined by +.
	for _, want := range []string{"edit edit", "edit read+read", "read+read edit read", "model+edit", "edit model+read"} {
		synctest.Test(t, func(t *testing.T) {
			var in strings.Builder
			for id, tool := range strings.Fields(strings.ReplaceAll(want, "+", " ")) {
				fmt.Fprintf(&in, `{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": %q}}`+"\n", id, tool)
			}
			p := newPipe(strings.NewReader(in.String()), io.Discard, map[string]bool{"edit": true, "read": false})
			passed := make(chan *jsonrpc.Request, 8)
			go func() {
				for message := range p.messages {
					passed <- message.(*jsonrpc.Request)
				}
			}()
			var rounds []string
			for synctest.Wait(); len(passed) > 0; synctest.Wait() {
				var tools []string
				for range len(passed) {
					request := <-passed
					tools = append(tools, toolOf(request))
					if err := p.Write(t.Context(), &jsonrpc.Response{ID: request.ID}); err != nil {
						t.Error(err)
					}
				}
				rounds = append(rounds, strings.Join(tools, "+"))
			}
			if got := strings.Join(rounds, " "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
