package dotenv

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestMaskShowsNamesAndPlainValuesAlone(t *testing.T) {
	const text = `# OLD=hush
PORT=80 # hush
export KEY = "hush
hush="
EMPTY=
curl -H hush
PEM=-----BEGIN PRIVATE KEY-----
hush+hush
HUSH==
-----END PRIVATE KEY-----
APP_NAME='a b'
APP_OPEN="unclosed
NEXT=hush"
`
	want := "PORT=80\nexport KEY=" + Placeholder("KEY") + "\nEMPTY=\nPEM=" + Placeholder("PEM") +
		"\nAPP_NAME='a b'\nAPP_OPEN=" + Placeholder("APP_OPEN") + "\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{
		text, "\ufeff" + text, wide, strings.TrimSpace(text),
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
	} {
		if got := string(Mask([]byte(saved), []string{"PORT", "APP_*"})); got != want {
			t.Errorf("%q shows as\n%s", saved, got)
		}
	}
}
