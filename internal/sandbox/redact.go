package sandbox

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The patterns are compiled on first use, which most commands never make.
var (
	// A password may have a slash, as base64 does. After a port, though, an @ starts a scope or a version.
	urlLogin    = pattern(`(://)(?:[^\s/@"'$]*:[^\s/"'$][^\s/"']*|[\w.%-]*:\d*[^\d\s/@"'$][^\s/@"']*/[^\s@"']*|[\w-]{20,})@`)
	privateKey  = pattern(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\z)`)
	knownToken  = pattern(`\b(?:` + strings.Join(tokenPrefixes, "|") + `|npm_[A-Za-z0-9]{16})[\w.-]{16,}`)
	headerValue = pattern(`(?i)((?:authorization|private-token|x-api-key):[ \t]*(?:(?:basic|bearer|token)[ \t]+)?)[^\s"'$]{7,}`)
	xmlSecret   = pattern(`(?is)(<(?:[\w.-]*(?:password|passphrase|token|secret)|name>[^<]*(?:token|authorization)[^<]*</name>\s*<value)>)\s*(?:<!\[CDATA\[.*?\]\]>|[^<$\s][^<]*)`)
	// A key may follow a comment's sign, or npm's //host/path/: .
	setting       = pattern(`^[\s#;-]*["']?(?://\S*?:)?([A-Za-z_][\w.-]*)["']?(?:\s*=|:|["']\s)\s*(.*)`)
	inlineSetting = pattern(`(?i)\b((?:token|password)["']?\s*[=:]\s*)("[^"$][^"]*"|'[^'$][^']*')`)
	camelHump     = pattern(`([a-z])([A-Z])`)
)

// asText decodes a file that has a byte-order mark, and gives its lines one ending.
func asText(content []byte) string {
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // it replaces what it cannot decode
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
}

// withoutLogins takes the user and password out of every URL.
func withoutLogins(text string) string { return urlLogin().ReplaceAllString(text, "$1") }

// withoutKnownShapes removes what is a secret wherever it stands.
func withoutKnownShapes(text string) string {
	text = privateKey().ReplaceAllString(withoutLogins(text), "hidden")
	return headerValue().ReplaceAllString(knownToken().ReplaceAllString(text, "hidden"), "${1}hidden")
}

// RedactSettings is a policy.Show for the settings of git and of package managers: INI, TOML, YAML, properties and XML.
func RedactSettings(_ string, content []byte) []byte {
	var shown strings.Builder
	lines := slices.Collect(strings.Lines(xmlSecret().ReplaceAllString(asText(content), "$1")))
	for len(lines) > 0 {
		if size := secretLines(lines); size > 0 {
			lines = lines[size:]
			continue
		}
		shown.WriteString(inlineSetting().ReplaceAllString(lines[0], `$1""`))
		lines = lines[1:]
	}
	return []byte(withoutKnownShapes(shown.String()))
}

// secretLines returns how many lines the first setting takes, or 0 if it is no secret.
func secretLines(lines []string) int {
	parts := setting().FindStringSubmatch(strings.TrimRight(lines[0], "\n"))
	if parts == nil {
		return 0
	}
	name, value := camelHump().ReplaceAllString(parts[1], "${1}_$2"), strings.TrimSpace(parts[2])
	size := settingSize(lines, value)
	if size > 1 {
		value = strings.Join(lines[:size], "")
	}
	lower := strings.ToLower(value)
	inHelper := strings.Contains(lower, "password=") && !strings.Contains(lower, "password=$")
	isHeader := strings.HasSuffix(strings.ToLower(parts[1]), "extraheader")
	namesKey := strings.EqualFold(parts[1], "signingkey") && len(value) < 200 // git's is an id or a public key
	hasSecretName := isCredential(name, "") && !namesKey
	holdsSecret := hasSecretName && isLiteral(value) && !isHarmless(name, value)
	if inHelper || isHeader || holdsSecret {
		return size
	}
	return 0
}

// settingSize counts the lines of a setting: those after a backslash, in triple quotes, or indented below no value.
func settingSize(lines []string, value string) (size int) {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	for size = 1; size < len(lines); size++ {
		sofar := strings.Join(lines[:min(size, 200)], "")
		quoted := strings.HasPrefix(value, `"""`) && strings.Count(sofar, `"""`) < 2
		block := strings.Trim(value, "|>-+") == "" && indent(lines[size]) > indent(lines[0])
		if !quoted && !block && !strings.HasSuffix(lines[size-1], "\\\n") {
			break
		}
	}
	return size
}

// isLiteral reports whether a value is spelt out, and not empty, the name of a file, or taken from elsewhere.
func isLiteral(value string) bool {
	bare := strings.Trim(value, `"'`)
	if strings.HasPrefix(bare, "/") {
		_, err := os.Stat(bare)
		return err != nil
	}
	computed := strings.HasPrefix(bare, "${") || value != "" && value[0] != '\'' && strings.IndexAny(bare, "$`") == 0
	hasDefault := strings.HasPrefix(bare, "${") && strings.Contains(bare, ":-") && !strings.Contains(bare, ":-}")
	return bare != "" && !strings.HasPrefix(bare, "~/") && (!computed || hasDefault)
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}
