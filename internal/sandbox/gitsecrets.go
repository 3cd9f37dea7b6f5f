package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
		locate := func(parts []string, from string) string {
			return filepath.Clean(absolute(strings.Trim(strings.TrimSpace(parts[1]), `"`), from, p.request.Home))
		}
		for _, parts := range gitInclude().FindAllStringSubmatch(text, -1) {
			if path := locate(parts, filepath.Dir(configs[i])); !slices.Contains(configs, path) {
				configs = append(configs, path)
			}
		}
		for _, parts := range gitStore().FindAllStringSubmatch(text, -1) {
			path := locate(parts, p.at.Workspace)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				stores = append(stores, path)
			}
		}
		if gitSigns().MatchString(text) {
			p.notices.add(noticeUnsigned, "commit.gpgSign", "tag.gpgSign")
		}
	}
	return configs, stores
}

// siblingConfigs returns the configs of the repositories in home that lie beside the workspace.
func (p *plan) siblingConfigs() (configs []string) {
	if parent := filepath.Dir(p.at.Workspace); p.inHome(parent) {
		for _, project := range matches(parent + "/*") {
			configs = append(configs, project+"/.git/config")
		}
	}
	return configs
}

// listFiles runs git ls-files in the workspace.
func (p *plan) listFiles(args ...string) ([]string, error) {
	git := []string{"-C", p.at.Workspace, "-c", "core.fsmonitor=false", "-c", "safe.directory=" + p.at.Workspace, "ls-files", "-z"}
	names, err := exec.Command("git", append(git, args...)...).Output()
	return strings.FieldsFunc(string(names), func(r rune) bool { return r == 0 }), err
}

// tracks reports whether git tracks a file, which the history then gives away.
func (p *plan) tracks(path string) bool {
	names, _ := p.listFiles("--", ":(literal)"+path) // it fails for what is not in the work tree
	return len(names) > 0
}

// concealInWorkspace settles which of git's configs and git-crypt's files have a stand-in while the command runs.
func (p *plan) concealInWorkspace() error {
	configs, decrypted := p.request.GitConfigs, p.findDecrypted()
	p.request.GitConfigs, p.request.Decrypted = p.spare(configs), p.spare(decrypted)
	for _, path := range p.request.GitConfigs {
		p.notices.add(noticeRedacted, p.short(path))
	}
	for _, path := range p.request.Decrypted {
		p.notices.add(noticeDecrypted, strings.TrimPrefix(path, p.at.Workspace+"/"))
	}
	return p.checkSpared(slices.Concat(configs, decrypted))
}
