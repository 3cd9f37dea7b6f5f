package secrets

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// concealAnswer hides what a server repeats of a secret, as many do in the message for a wrong key.
// It is a best effort: it sees through no compression or other encoding. blanked is called for each find in the body.
//
// The request is as the sandbox wrote it, and sent is as the server got it.
func (set Set) concealAnswer(answer *http.Response, request, sent http.Header, blanked func()) {
	var forms []string // each that must not come back, and then its stand-in
	for name, values := range sent {
		for i, value := range values {
			encoded, isBasic := basicLogin(value)
			if original, _ := basicLogin(request[name][i]); isBasic && encoded != original {
				forms = append(forms, encoded, original)
			}
		}
	}
	for _, secret := range set {
		if len(secret.value) >= minConcealed {
			forms = append(forms, secret.value, Placeholder(secret.Name))
		}
	}
	for i := 0; i < len(forms); i += 2 {
		for _, values := range answer.Header {
			for j, value := range values {
				values[j] = strings.ReplaceAll(value, forms[i], forms[i+1]) // as when a WebSocket's protocol carries it
			}
		}
		if answer.StatusCode != http.StatusSwitchingProtocols {
			answer.Body = &blanker{ReadCloser: answer.Body, text: []byte(forms[i]), found: blanked}
		}
	}
}

// blanker turns a text in a stream to stars, which keeps every length right. It holds nothing back,
// or a stream could stall. So of a text that comes in pieces, it blanks only the last.
type blanker struct {
	io.ReadCloser
	text  []byte
	found func()
	seen  []byte // the end of what was read, too short to hold the text
}

func (b *blanker) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	earlier := len(b.seen)
	b.seen = append(b.seen, p[:n]...)
	for end := 0; ; {
		at := bytes.Index(b.seen[end:], b.text)
		if at < 0 {
			break
		}
		start := end + at
		end = start + len(b.text)
		for i := max(start, earlier); i < end; i++ {
			p[i-earlier] = '*'
		}
		b.found()
	}
	b.seen = append(b.seen[:0], b.seen[max(0, len(b.seen)-len(b.text)+1):]...)
	return n, err
}
