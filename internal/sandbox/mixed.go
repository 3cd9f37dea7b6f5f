package sandbox

import (
	"slices"
	"strings"
)

// mixedSettings hold a package manager's settings, which builds need, and sometimes its token.
const mixedSettings = `~/.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml
${XDG_CONFIG_HOME:-~/.config}/pnpm/rc ${XDG_CONFIG_HOME:-~/.config}/pnpm/auth.ini ~/.m2/settings.xml ~/.condarc ~/.gemrc
${GRADLE_USER_HOME:-~/.gradle}/gradle.properties ${CARGO_HOME:-~/.cargo}/config.toml ~/.bundle/config ~/.pip/pip.conf
${XDG_CONFIG_HOME:-~/.config}/pip/pip.conf $PIP_CONFIG_FILE ${XDG_CONFIG_HOME:-~/.config}/uv/uv.toml
${XDG_CONFIG_HOME:-~/.config}/go/env`

// redactMixed finds the files that hold both settings and secrets. Those in home are shown without their secrets.
// It returns the ones to hide whole, since the sandbox shows them as the host has them.
func (p *plan) redactMixed(homes, shown []string) (hidden []string) {
	configs, stores := p.findGitSecrets(homes)
	settings := p.realPaths(slices.Concat(p.everyPlace(strings.Fields(mixedSettings), homes), configs, p.siblingConfigs()))
	settings = slices.DeleteFunc(settings, func(path string) bool { return !hasSecretSetting(path) })
	gits := p.realPaths(slices.Concat(configs, stores))
	p.request.GitConfigs = nil
	place := func(paths []string, redact bool) (inHome []string) {
		for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
			switch {
			case slices.Contains(shown, path):
			case holds(p.at.Workspace, path) || holds(p.gitDir(), path):
				if slices.Contains(gits, path) && hasSecretSetting(path) && !p.tracks(path) {
					p.request.GitConfigs = append(p.request.GitConfigs, path)
				} else {
					p.notices.add(noticeInWorkspace, p.short(path))
				}
			case redact && p.inHome(path):
				inHome = append(inHome, path)
				p.notices.add(noticeRedacted, p.short(path))
			default:
				hidden = append(hidden, path)
			}
		}
		return inHome
	}
	place(p.realPaths(stores), false)
	p.request.RedactSettings = place(settings, true)
	scripts, keyFiles := p.findStartupSecrets(homes)
	p.request.RedactScripts = place(scripts, true)
	place(keyFiles, false)
	return hidden
}

func hasSecretSetting(path string) bool {
	text := readSettings(path)
	return text != "" && string(RedactSettings(path, []byte(text))) != text
}

// maskLinked masks the files outside the workspace that masked ones link to. It returns those outside home, to be hidden.
func (p *plan) maskLinked(shown []string) (hidden []string) {
	p.request.Dotenvs = nil
	for _, path := range p.config.MaskedElsewhere {
		switch {
		case slices.Contains(shown, path):
		case p.inHome(path):
			p.request.Dotenvs = append(p.request.Dotenvs, path)
		default:
			hidden = append(hidden, path)
		}
	}
	return hidden
}

// inHome reports whether the sandbox finds a real path in the view of home, or of a folder that home links to.
func (p *plan) inHome(path string) bool {
	innermost := ""
	for _, dir := range slices.Concat(p.roots(), p.request.AllowWrite) {
		if holds(dir, path) && len(dir) > len(innermost) {
			innermost = dir
		}
	}
	return slices.Contains(p.request.Homes(), innermost)
}
