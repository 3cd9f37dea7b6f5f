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
	// A loop may read each file of a folder.
	looped = pattern(`\bfor[ \t]+\w+[ \t]+in[ \t]+([^;\n]+)`)
	// As in export A_KEY="$(cat ~/key)".
	fromFile = pattern(`\b([A-Za-z_]\w*)=("?)\$\((?:cat[ \t]|[ \t]*<)[ \t]*` + shellWord + `[ \t]*\)("?)`)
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
	// keyFiles are the words that name the files which it reads a credential from.
	keyFiles []string
}

func (s *script) redact(text string) string {
	text = fromFile().ReplaceAllStringFunc(text, func(match string) string {
		parts := fromFile().FindStringSubmatch(match)
		if name := parts[1]; name != strings.ToUpper(name) || !isCredential(name, "") {
			return match
		}
		s.keyFiles = append(s.keyFiles, parts[3])
		return "AGENTFS_HIDDEN=" + parts[2] + "1" + parts[4]
	})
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

// findStartupSecrets returns the start-up files that hold a secret, with those that they read by a plain name or
// in a loop, and the files that they take a credential from.
func (p *plan) findStartupSecrets(homes []string) (paths, keyFiles []string) {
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
		keyFiles = append(keyFiles, p.filesNamed(found.keyFiles)...)
		queue = append(queue, slices.DeleteFunc(p.filesNamed(sourcedWords(text)), isProgramsScript)...)
	}
	return paths, keyFiles
}

// sourcedWords returns the words that may name the scripts which a script reads.
func sourcedWords(text string) (words []string) {
	for _, parts := range sourced().FindAllStringSubmatch(text, -1) {
		words = append(words, parts[1])
	}
	if len(words) == 0 {
		return nil
	}
	for _, parts := range looped().FindAllStringSubmatch(text, -1) {
		words = append(words, strings.Fields(parts[1])...)
	}
	return words
}

// filesNamed returns the real paths of the regular files that some words of a shell name.
func (p *plan) filesNamed(words []string) (paths []string) {
	plain := strings.NewReplacer(`"`, "", `'`, "", ":-$HOME", ":-~", ":-${HOME}", ":-~")
	for _, word := range words {
		paths = append(paths, p.realPaths(p.expandAll([]string{plain.Replace(word)}))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	})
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
