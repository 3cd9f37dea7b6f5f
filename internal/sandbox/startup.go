package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// startupFiles are what shells read as they start, and so can set again a variable that was dropped.
const startupFiles = `~/.profile ~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_aliases ~/.bashrc.d/* ~/.kshrc ~/.cshrc ~/.tcshrc
${ZDOTDIR:-~}/.zshenv ${ZDOTDIR:-~}/.zprofile ${ZDOTDIR:-~}/.zshrc ${ZDOTDIR:-~}/.zlogin ~/.oh-my-zsh/custom/*.zsh ~/.xprofile
${XDG_CONFIG_HOME:-~/.config}/fish/config.fish ${XDG_CONFIG_HOME:-~/.config}/fish/conf.d/* ~/.pam_environment
${XDG_CONFIG_HOME:-~/.config}/environment.d/* $BASH_ENV /etc/environment /etc/profile /etc/profile.d/* /etc/bash.bashrc`

// maxStartupFiles bounds the scripts that are followed.
const maxStartupFiles = 200

const shellWord = `((?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s;&|)"'\\])+)`

var (
	shellAssignment = pattern(`(?s)(\bexport[ \t]+|\b)([A-Za-z_]\w*)=` + shellWord)
	otherAssignment = pattern(`(?s)\b(setenv[ \t]+|set(?:[ \t]+-[\w-]+)+[ \t]+)([A-Za-z_]\w*)[ \t]+` + shellWord)
	sourced         = pattern(`(?m)(?:^|[\s;&{])(?:source|\\?\.)[ \t]+` + shellWord)
)

// RedactScript is a policy.Show for a shell's start-up file. An assignment of a secret becomes that of another
// variable, so that the script still parses, and leaves alone what the sandbox was given.
func RedactScript(_ string, content []byte) []byte {
	return []byte(new(script).redact(asText(content)))
}

// script is what was found in a start-up file.
type script struct {
	// computed are the credentials that it gets from a command, which may work in the sandbox too.
	computed []string
}

func (s *script) redact(text string) string {
	text = otherAssignment().ReplaceAllStringFunc(text, func(match string) string {
		if parts := otherAssignment().FindStringSubmatch(match); s.isSecret(parts[2], parts[3], true) {
			return parts[1] + "AGENTFS_HIDDEN 1"
		}
		return match
	})
	return withoutKnownShapes(s.redactAssignments(text))
}

func (s *script) redactAssignments(text string) string {
	return shellAssignment().ReplaceAllStringFunc(text, func(match string) string {
		parts := shellAssignment().FindStringSubmatch(match)
		if s.isSecret(parts[2], parts[3], parts[1] != "") {
			return parts[1] + "AGENTFS_HIDDEN=1"
		}
		return parts[1] + parts[2] + "=" + s.redactAssignments(parts[3]) // as in an alias
	})
}

func (s *script) isSecret(name, value string, exported bool) bool {
	bare := strings.Trim(value, `"'`)
	if knownToken().FindString(bare) == bare && bare != "" {
		return true
	}
	// Functions have short variables such as key and pass.
	isLocal := !exported && name != strings.ToUpper(name) && len(bare) < 12
	if isLocal || !isCredential(name, "") || isHarmless(name, value) {
		return false
	}
	runs := value[0] != '\'' && (strings.HasPrefix(bare, "$(") || strings.HasPrefix(bare, "`"))
	if runs && exported {
		s.computed = append(s.computed, name)
	}
	return isLiteral(value)
}

// findStartupSecrets returns the start-up files that hold a secret, with those that they read by a plain name.
func (p *plan) findStartupSecrets(homes []string) (paths []string) {
	queue := p.realPaths(p.everyPlace(strings.Fields(startupFiles), homes))
	for i := 0; i < min(len(queue), maxStartupFiles); i++ {
		if slices.Index(queue, queue[i]) < i {
			continue
		}
		text, found := readSettings(queue[i]), new(script)
		if found.redact(text) != text {
			paths = append(paths, queue[i])
		}
		p.notices.add(noticeComputed, found.computed...)
		for _, parts := range sourced().FindAllStringSubmatch(text, -1) {
			named := p.realPaths(p.expandAll([]string{strings.NewReplacer(`"`, "", `'`, "").Replace(parts[1])}))
			queue = append(queue, slices.DeleteFunc(named, isProgramsScript)...)
		}
	}
	return paths
}

// isProgramsScript passes over what a package has installed, such as nvm.sh, which is long and holds nobody's keys.
func isProgramsScript(path string) bool {
	const long = 32 << 10
	info, err := os.Stat(path)
	return err != nil || info.Size() > long || holds("/usr", path) || strings.Contains(filepath.Base(path), "completion")
}

// readSettings returns the text of a small regular file, or "".
func readSettings(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxEnvFile {
		return ""
	}
	content, _ := os.ReadFile(path) // what the owner cannot read, the sandbox cannot either
	return asText(content)
}
