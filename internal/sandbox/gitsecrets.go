package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/policy"
)

const gitConfigs = `~/.gitconfig ${XDG_CONFIG_HOME:-~/.config}/git/config $GIT_CONFIG_GLOBAL ${GIT_CONFIG_SYSTEM:-/etc/gitconfig}`

// maxGitConfigs bounds the includes that are followed.
const maxGitConfigs = 100

var (
	// Git would list only the includes whose condition holds here, and the others are as readable.
	gitInclude = pattern(`(?im)^(?:\s*\[include[^\n]*\])?\s*path\s*=\s*("[^"\n]*"|[^#;\n]*)`)
	gitStore   = pattern(`(?im)^[^#;\n]*(?:\bstore\s+--file[= ]|cookiefile\s*=|sslkey\s*=)\s*("[^"\n]*"|[^\s#;"]*)`)
	gitSigns   = pattern(`(?im)^\s*gpgsign\s*(?:=\s*(?:true|yes|on|1)\s*)?$`)
)

// gitDir returns where the workspace's repository keeps its config.
func (p *plan) gitDir() string { return cmp.Or(p.request.GitDir, p.at.Workspace+"/.git") }

// findGitSecrets returns git's config files with all that they include, and the files of credentials that they name.
func (p *plan) findGitSecrets(homes []string) (configs, stores []string) {
	configs = p.everyPlace(strings.Fields(gitConfigs), homes)
	for _, inner := range []string{"config", "config.worktree"} {
		configs = append(configs, filepath.Join(p.gitDir(), inner))
		for _, dir := range slices.Concat(matches(p.gitDir()+"/modules/*"), matches(p.gitDir()+"/worktrees/*")) {
			configs = append(configs, filepath.Join(dir, inner))
		}
	}
	for i := 0; i < min(len(configs), maxGitConfigs); i++ {
		text := readSettings(configs[i])
		if text == "" {
			continue
		}
		locate := func(parts []string) string {
			return absolute(strings.Trim(strings.TrimSpace(parts[1]), `"`), filepath.Dir(configs[i]), p.request.Home)
		}
		for _, parts := range gitInclude().FindAllStringSubmatch(text, -1) {
			if path := filepath.Clean(locate(parts)); !slices.Contains(configs, path) {
				configs = append(configs, path)
			}
		}
		for _, parts := range gitStore().FindAllStringSubmatch(text, -1) {
			if info, err := os.Stat(locate(parts)); err == nil && info.Mode().IsRegular() {
				stores = append(stores, filepath.Clean(locate(parts)))
			}
		}
		if gitSigns().MatchString(text) {
			p.notices.add(noticeUnsigned, "commit.gpgSign", "tag.gpgSign")
		}
	}
	return configs, stores
}

// noteGitCrypt names the files that git-crypt has decrypted. Policy hides its key as a secret.
func (p *plan) noteGitCrypt() {
	if len(matches(p.gitDir()+"/git-crypt/keys/*")) == 0 {
		return
	}
	p.notices.add(noticeCryptKey, ".git/git-crypt/keys")
	list := exec.Command("git", "-C", p.at.Workspace, "-c", "core.fsmonitor=false", "-c", "safe.directory="+p.at.Workspace,
		"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":(attr:filter=git-crypt)")
	names, err := list.Output()
	if err != nil {
		p.notices.add(noticeDecrypted, "all that .gitattributes gives to git-crypt")
	}
	own, _ := config.WorkspacePolicy(p.at.Workspace) // the daemon refuses a wrong one
	rules := policy.New(own, p.config.Policy, p.config.Masks)
	for name := range strings.FieldsFuncSeq(string(names), func(r rune) bool { return r == 0 }) {
		if masked, _ := rules.Masked(name); masked == nil && !rules.Hidden(name, false) {
			p.notices.add(noticeDecrypted, name)
		}
	}
}
