package sandbox

import (
	"slices"
	"strings"
)

// isCredential reports whether a variable's name or value looks like one.
func isCredential(name, value string) bool {
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") || name == "PWD" || name == "OLDPWD" {
		return false
	}
	words := wordsOf(name)
	return slices.ContainsFunc(words, isCredentialWord) || looksSecret(value)
}

// wordsOf returns the runs of letters in a name, in upper case.
func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r < 'A' || r > 'Z' })
}

// isCredentialWord goes by whole words and endings, to take PGPASSWORD but not
// MAX_TOKENS, GIT_AUTHOR_NAME or XKB_KEYMAP.
func isCredentialWord(word string) bool {
	switch word {
	case "KEY", "KEYS", "PASS", "PWD", "PW", "AUTH", "AUTHORIZATION", "BEARER", "PAT", "JWT", "DSN", "COOKIE", "WEBHOOK", "CREDS", "SECRETS":
		return true
	}
	return slices.ContainsFunc([]string{
		"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY",
	}, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

// isHarmless reports whether a setting with a credential's name only says how one is used, as AUTH_ENABLED does.
func isHarmless(name, value string) bool {
	words := wordsOf(name)
	describes := len(words) > 1 && slices.Contains(strings.Fields(describingWords), words[len(words)-1])
	isSwitch := slices.Contains(strings.Fields("true false yes no on off 0 1 none"), strings.ToLower(strings.Trim(value, `"'`)))
	return isSwitch || describes && len(value) <= 16 && !looksSecret(value)
}

const describingWords = "ENABLED DISABLED REQUIRED TYPE MODE METHOD PROVIDER SCHEME STRATEGY ALGORITHM TTL TIMEOUT LENGTH SIZE LIMIT"

// tokenPrefixes are how common keys begin. npm's prefix is not among them, since its settings have it too.
var tokenPrefixes = []string{"sk-", "sk_live_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ"}

// looksSecret knows the shapes of common keys.
func looksSecret(value string) bool {
	if len(value) >= 20 && slices.ContainsFunc(tokenPrefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
		return true
	}
	if strings.HasPrefix(value, "npm_") && knownToken().MatchString(value) {
		return true
	}
	if embeddedSecret().MatchString(value) {
		return true
	}
	lower := strings.ToLower(value)
	return hasPasswordURL(value) || strings.Contains(value, "PRIVATE KEY-----") || strings.Contains(lower, "authorization:") || strings.Contains(lower, "password=")
}

// embeddedSecret finds one among a program's options, or in the query of a URL.
var embeddedSecret = pattern(`(?i)(?:token|secret|api[_-]?key)=[^\s&$]{8,}`)

// hasPasswordURL finds scheme://user:password@host and scheme://token@host.
func hasPasswordURL(text string) bool {
	if !strings.Contains(text, "@") {
		return false
	}
	if withoutLogins(text) != text {
		return true
	}
	for _, rest := range strings.Split(text, "://")[1:] {
		authority, _, _ := strings.Cut(rest, "/")
		if user, _, found := strings.Cut(authority, "@"); found && strings.Contains(user, ":") {
			return true
		}
	}
	return false
}

// Describe returns a command line for the log, which holds neither keys
// nor contents: a script, a prompt or what may be a credential becomes "...".
func Describe(command []string) string {
	const maxWords, maxWord = 12, 80
	var words []string
	for i, word := range command[:min(len(command), maxWords)] {
		name, value, assigns := strings.Cut(word, "=")
		afterFlag := i > 0 && strings.HasPrefix(command[i-1], "-") && isCredential(command[i-1], "")
		if i > 0 && (len(word) > maxWord || strings.ContainsAny(word, " \t\n") || afterFlag || looksSecret(word) || assigns && isCredential(name, value)) {
			word = "..."
		}
		words = append(words, word)
	}
	if len(command) > maxWords {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}
