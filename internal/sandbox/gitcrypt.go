package sandbox

import (
	"bytes"
	"path/filepath"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/policy"
)

// Blank is a policy.Show for a file that git-crypt has decrypted. It keeps the size, by which git tells a change.
func Blank(_ string, content []byte) []byte {
	const line = "# hidden by agentfs\n"
	return bytes.Repeat([]byte(line), len(content)/len(line)+1)[:len(content)]
}

// cryptDriver returns the name of a key's filter, and the flag that gives git-crypt that key.
func cryptDriver(key string) (driver, flag string) {
	if name := filepath.Base(key); name != "default" {
		return "git-crypt-" + name, " --key-name=" + name
	}
	return "git-crypt", ""
}

// keyName is what git-crypt allows. Such a name is safe in a shell's command.
var keyName = pattern(`^[\w-]+$`)

// findDecrypted returns the files that git-crypt has decrypted, and policy would show. Policy hides the keys as secrets.
func (p *plan) findDecrypted() (paths []string) {
	p.request.CryptKeys = nil
	args := []string{"--cached", "--others", "--exclude-standard", "--"}
	for _, key := range matches(p.gitDir() + "/git-crypt/keys/*") {
		if keyName().MatchString(filepath.Base(key)) {
			driver, _ := cryptDriver(key)
			args, p.request.CryptKeys = append(args, ":(attr:filter="+driver+")"), append(p.request.CryptKeys, key)
		}
	}
	if len(p.request.CryptKeys) == 0 {
		return nil
	}
	p.notices.add(noticeCryptKey, ".git/git-crypt/keys")
	names, err := p.listFiles(args...)
	if err != nil {
		p.warnings = append(p.warnings, "git cannot list what git-crypt has decrypted, so the agent can read that: "+err.Error())
	}
	own, _ := config.WorkspacePolicy(p.at.Workspace) // the daemon refuses a wrong one
	rules := policy.New(own, p.config.Policy, p.config.Masks)
	for _, name := range names {
		if masked, _ := rules.Masked(name); masked == nil && !rules.Hidden(name, false) {
			paths = append(paths, filepath.Join(p.at.Workspace, name))
		}
	}
	return paths
}

// cryptSettings let git work where git-crypt finds no key. It then takes an encrypted file for unchanged, checks one
// out as it is stored, and still refuses to add a new one.
func (p *plan) cryptSettings() (settings [][2]string) {
	for _, key := range p.request.CryptKeys {
		driver, flag := cryptDriver(key)
		settings = append(settings,
			[2]string{"filter." + driver + ".clean", "git-crypt clean" + flag + " 2>/dev/null || git cat-file blob :0:%f"},
			[2]string{"filter." + driver + ".smudge", "git-crypt smudge" + flag + " 2>/dev/null || cat"},
			[2]string{"filter." + driver + ".required", "true"},
			[2]string{"diff." + driver + ".textconv", "git-crypt diff" + flag + ` "$1" 2>/dev/null || cksum <`})
	}
	return settings
}
