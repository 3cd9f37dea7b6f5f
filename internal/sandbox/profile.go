package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// launchers start the program that their first plain argument names.
var launchers = [...][]string{
	{"npx"}, {"pnpx"}, {"bunx"}, {"uvx"}, {"npm", "exec"}, {"pnpm", "exec"}, {"pnpm", "dlx"}, {"yarn", "dlx"}, {"pipx", "run"},
	{"uv", "run"}, {"uv", "tool", "run"}, {"python", "-m"}, {"python3", "-m"}, {"env"}, {"nice"}, {"nohup"}, {"time"}, {"timeout"},
}

func (p *plan) chooseProfile(options Options) (err error) {
	if p.profiles, err = p.config.AllProfiles(); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(p.profiles))
	if options.Profile == "" && len(options.Command) > 0 {
		p.profileName = p.profileOf(options.Command)
		p.profile = p.profiles[p.profileName]
		return nil
	}
	var known bool
	p.profileName = options.Profile
	if p.profile, known = p.profiles[options.Profile]; !known && cmp.Or(options.Profile, "none") != "none" {
		return problem.Usage("choose "+strings.Join(names, ", ")+" or none, or add a [profile.NAME] to "+p.config.Path, "there is no profile %q", options.Profile)
	}
	return nil
}

// profileOf returns the name of the profile that a command chooses, or "".
func (p *plan) profileOf(command []string) (chosen string) {
	program := ProgramName(command)
	for _, name := range slices.Sorted(maps.Keys(p.profiles)) {
		if name == program || slices.Contains(p.profiles[name].Commands, program) {
			chosen = name
		}
	}
	return chosen
}

// ProgramName sees through launchers, as in `timeout 1h npx -y @openai/codex@latest`.
func ProgramName(command []string) string {
	name := filepath.Base(command[0])
	for _, launcher := range launchers {
		if name != launcher[0] || len(command) < len(launcher) || !slices.Equal(command[1:len(launcher)], launcher[1:]) {
			continue
		}
		if at := slices.IndexFunc(command[len(launcher):], isProgram); at >= 0 {
			return ProgramName(command[len(launcher)+at:])
		}
	}
	name, _, _ = strings.Cut(name, "@")
	return name
}

// isProgram passes over flags, numbers and NAME=value.
func isProgram(word string) bool {
	return strings.IndexAny(word, "-0123456789") != 0 && !strings.Contains(word, "=")
}

// listProfileFiles tells the daemon which of the agent's files to look after. It can only for those in home.
func (p *plan) listProfileFiles() {
	// A pattern may match what the config's check would refuse.
	keep := slices.DeleteFunc(p.expandAll(p.profile.Keep), func(path string) bool { return config.CanNameCommand(filepath.Base(path)) })
	r := &p.request
	r.Keep, r.Refuse = p.realPaths(keep), p.profile.Refuse
	r.Settings, r.Databases = p.realPaths(p.expandAll(p.profile.Settings)), p.realPaths(p.expandAll(p.profile.Databases))
	slices.Sort(r.Keep)
	r.Keep = slices.Compact(r.Keep)
	for _, path := range r.Keep {
		if _, err := os.Stat(path); err == nil && !p.canWrite(path) {
			p.warnings = append(p.warnings, "the login "+path+" is outside your home, so the agent cannot refresh it; --allow-write its folder to let it")
		}
	}
}

// MissedProfiles returns a warning for each profile whose files the command was denied: that agent was started without it.
func (s *Session) MissedProfiles(denials []ctl.Event) (warnings []string) {
	p := s.plan
	for _, name := range slices.Sorted(maps.Keys(p.profiles)) {
		files := p.realPaths(p.expandAll(slices.Concat(p.profiles[name].Keep, p.profiles[name].Reveal)))
		if slices.ContainsFunc(denials, func(denial ctl.Event) bool {
			path := filepath.Join(p.request.Home, denial.Path)
			return denial.Root == config.HomeSlug && anyHolds(files, path) && anyHolds(p.request.Hide, path)
		}) {
			warnings = append(warnings, "the login of "+name+" is hidden from this command; to start that agent from a shell or a script, pass --profile "+name)
		}
	}
	return warnings
}
