package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// credentialStores are the usual places of keys, tokens, cookies and typed
// passwords. Policy's built-in secret names, such as .netrc, hold in home too.
const credentialStores = `
~/.ssh ${GNUPGHOME:-~/.gnupg} ${PASSWORD_STORE_DIR:-~/.password-store} ~/.pki ~/.Xauthority
${XDG_DATA_HOME:-~/.local/share}/keyrings ${XDG_DATA_HOME:-~/.local/share}/kwalletd
~/.aws ${AZURE_CONFIG_DIR:-~/.azure} ${CLOUDSDK_CONFIG:-~/.config/gcloud} ~/.oci ~/.kube ~/.minikube
${DOCKER_CONFIG:-~/.docker}/config.json ${XDG_CONFIG_HOME:-~/.config}/containers/auth.json
~/.terraform.d/credentials.tfrc.json ~/.terraformrc ~/.pulumi/credentials.json ~/.databrickscfg ~/.boto ~/.fly/config.yml
${XDG_CONFIG_HOME:-~/.config}/gh ${XDG_CONFIG_HOME:-~/.config}/hub ${XDG_CONFIG_HOME:-~/.config}/glab-cli
${XDG_CONFIG_HOME:-~/.config}/git/credentials ~/.git-credential-cache ${XDG_CONFIG_HOME:-~/.config}/github-copilot
${XDG_CONFIG_HOME:-~/.config}/op ${XDG_CONFIG_HOME:-~/.config}/1Password ${XDG_CONFIG_HOME:-~/.config}/sops
${XDG_CONFIG_HOME:-~/.config}/rclone ${XDG_CONFIG_HOME:-~/.config}/doctl ${XDG_CONFIG_HOME:-~/.config}/.wrangler
${CARGO_HOME:-~/.cargo}/credentials ${CARGO_HOME:-~/.cargo}/credentials.toml ~/.gem/credentials
${XDG_CONFIG_HOME:-~/.config}/composer/auth.json ${XDG_CONFIG_HOME:-~/.config}/pypoetry/auth.toml
${HF_HOME:-~/.cache/huggingface}/token ${HF_HOME:-~/.cache/huggingface}/stored_tokens
~/.mozilla ${XDG_CONFIG_HOME:-~/.config}/mozilla ~/.thunderbird ~/snap/firefox ~/snap/chromium ~/.var/app
${XDG_CONFIG_HOME:-~/.config}/google-chrome ${XDG_CONFIG_HOME:-~/.config}/chromium ${XDG_CONFIG_HOME:-~/.config}/Slack
${XDG_CONFIG_HOME:-~/.config}/BraveSoftware ${XDG_CONFIG_HOME:-~/.config}/microsoft-edge
~/.bash_history ~/.zsh_history $HISTFILE ${XDG_DATA_HOME:-~/.local/share}/fish/fish_history
~/.netrc ~/.git-credentials ~/.pgpass ~/.pypirc ~/.vault-token`

// editorKeys holds the tokens of servers that the owner's editors run on loopback
// for Claude Code. They work on the real files, so no profile sees them.
const editorKeys = `${CLAUDE_CONFIG_DIR:-~/.claude}/ide`

// credentialPointers are variables that name files of credentials. An owner who
// passes one with --env means its files to be used.
const credentialPointers = `GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE
KUBECONFIG GH_CONFIG_DIR NETRC PGPASSFILE SOPS_AGE_KEY_FILE REGISTRY_AUTH_FILE`

// systemSecrets can be read by root without any capability.
const systemSecrets = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/krb5.keytab /etc/wireguard
/etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key /etc/NetworkManager/system-connections`

// credentials returns the paths in these homes, and elsewhere, that a sandbox hides by default.
func (p *plan) credentials(homes []string) []string {
	templates := strings.Fields(credentialStores + " " + editorKeys)
	for _, profile := range p.profiles {
		templates = slices.Concat(templates, profile.Keep, profile.Reveal)
	}
	if os.Geteuid() == 0 {
		templates = append(templates, strings.Fields(systemSecrets)...)
	}
	return p.everyPlace(templates, homes)
}

// pointedAt returns the files that credentialPointers name: by the variables that the owner passes, and by the rest.
func (p *plan) pointedAt(passed []string) (wanted, others []string) {
	for name := range strings.FieldsSeq(credentialPointers) {
		paths := slices.DeleteFunc(filepath.SplitList(p.environ[name]), func(path string) bool { return !filepath.IsAbs(path) })
		if lists(passed, name) {
			wanted = append(wanted, paths...)
		} else {
			others = append(others, paths...)
		}
	}
	return wanted, others
}

// everyPlace expands paths both as the environment says and as if it said
// nothing, for each home: a variable that moves a store leaves the old one behind.
func (p *plan) everyPlace(templates, homes []string) (paths []string) {
	for _, template := range templates {
		usual := template
		if rest, ok := strings.CutPrefix(template, "${"); ok {
			_, fallback, _ := strings.Cut(rest, ":-")
			usual = strings.Replace(fallback, "}", "", 1)
		}
		if rest, ok := strings.CutPrefix(usual, "~/"); ok {
			for _, home := range homes {
				paths = append(paths, matches(home+"/"+rest)...)
			}
		}
		paths = append(paths, p.expandAll([]string{template})...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// homes returns HOME, and the account's own home folder if that is another.
func (p *plan) homes() []string {
	homes := []string{p.request.Home}
	accounts, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(accounts)) {
		if fields := strings.Split(line, ":"); len(fields) > 5 && fields[2] == strconv.Itoa(os.Geteuid()) {
			if home, err := filepath.EvalSymlinks(fields[5]); err == nil && !slices.Contains(homes, home) {
				homes = append(homes, home)
			}
		}
	}
	return homes
}
