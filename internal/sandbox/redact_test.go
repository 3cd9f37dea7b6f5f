package sandbox

import (
	"os/exec"
	"strings"
	"testing"
)

func savedForms(text string) []string {
	return []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")}
}

func TestSettingsLoseTheirSecretsAlone(t *testing.T) {
	for text, want := range map[string]string{
		"//r:80/x/:_authToken=hush\n@a:registry=https://u:hush@auth.r:80/\nalways-auth=true\n; _auth = hush\n//s/:_authToken=${T}\n": "" +
			"@a:registry=https://auth.r:80/\nalways-auth=true\n//s/:_authToken=${T}\n",
		"a:\n  npmAuthIdent: \"u:hush\"\n  npmAuthToken: >\n    hush\n  npmAlwaysAuth: true\n": "a:\n  npmAlwaysAuth: true\n",
		"\"//r/:_authToken\" \"hush\"\nregistry \"https://r\"\n":                               "registry \"https://r\"\n",
		"a = { token = \"hush\", url = \"https://r\" }\n":                                      "a = { token = \"\", url = \"https://r\" }\n",
		"<server><id>a</id><password>\nhush</password></server>\n":                             "<server><id>a</id><password></password></server>\n",
		"repo.password=hu\\\n  hush\norg.gradle.jvmargs=-Xmx1g\n":                              "org.gradle.jvmargs=-Xmx1g\n",
		"[http]\n\textraheader = AUTHORIZATION: basic hush\n[user]\n\tsigningKey = AB\n":       "[http]\n[user]\n\tsigningKey = AB\n",
		"[credential]\n\thelper = !echo password=hush\n\thelper = !gh auth git-credential\n":   "[credential]\n\thelper = !gh auth git-credential\n",
	} {
		for _, saved := range savedForms(text) {
			if got := string(RedactSettings("", []byte(saved))); got != want {
				t.Errorf("%q shows as %q", saved, got)
			}
		}
	}
}

func TestATokenThatIsRedactedInAFileIsASecretInAVariable(t *testing.T) {
	for _, prefix := range []string{"ghp_", "ghu_", "ghr_", "npm_"} {
		token := prefix + strings.Repeat("a1", 18)
		if !knownToken().MatchString(token) || !looksSecret(token) {
			t.Errorf("%s passes", token)
		}
	}
	if looksSecret("npm_config_registry_mirror") {
		t.Error("a setting of npm's is taken for a token")
	}
}

func TestScriptsLoseTheirSecretsAndStillRun(t *testing.T) {
	const text = `export A_TOKEN=hush B=kept # it's
# OLD_TOKEN="hush"
if true; then
  DB_PASSWORD='hush
hush'; export DB_PASSWORD
fi
case x in x) declare -x API_KEY="${API_KEY:-hush}";; esac
alias a='GH_TOKEN=hush gh' b='curl -H "Authorization: Bearer hushhush"'
export X=ghp_hushhushhushhushhush URL=pg://u:hush@db AUTH_ENABLED=false
key=i
echo $B $URL $AUTH_ENABLED $key $A_TOKEN
`
	for _, saved := range savedForms(text) {
		shown := string(RedactScript("", []byte(saved+"# set -gx A_TOKEN hush")))
		cmd := exec.Command("bash", "--norc", "-ec", shown)
		cmd.Env = []string{"A_TOKEN=given"}
		if out, err := cmd.CombinedOutput(); strings.Contains(shown, "hush") || string(out) != "kept pg://db false i given\n" {
			t.Errorf("%s\nprinted %q, %v", shown, out, err)
		}
	}
	found := new(script)
	const harmless = "export GH_TOKEN=$(gh auth token) SSH_AUTH_SOCK=$XDG_RUNTIME_DIR/s\n"
	if got := found.redact(harmless); got != harmless || len(found.computed) != 1 {
		t.Errorf("got %q, and warns of %q", got, found.computed)
	}
}
