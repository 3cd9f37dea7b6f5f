package sandbox

import (
	"bufio"
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/layout"
)

// veilAgents keeps from the command the files of other agents, and its own agent's record of other projects.
// It returns those that lie outside home, to be hidden whole.
func (p *plan) veilAgents(homes, shown []string) (hidden []string) {
	var folders, history []string
	for _, profile := range p.profiles {
		folders, history = append(folders, profile.Folders...), append(history, profile.History...)
	}
	existing := func(templates []string) []string {
		return slices.DeleteFunc(p.realPaths(p.everyPlace(templates, homes)), func(path string) bool {
			return !p.links.follow(path).exists || holds(p.at.Workspace, path) || holds(path, p.request.Home)
		})
	}
	unveil := slices.Concat(existing(p.profile.Folders), shown)
	for _, dir := range existing(p.profile.History) {
		unveil = append(unveil, p.ofThisProject(dir)...)
		if !slices.Contains(shown, dir) {
			p.notePath(noticeHistory, dir)
		}
	}
	others := slices.DeleteFunc(existing(folders), func(dir string) bool { return slices.Contains(unveil, dir) })
	for _, dir := range others {
		p.notePath(noticeAgents, dir)
	}
	// Some agents install themselves in their folders.
	for _, dir := range filepath.SplitList(p.environ["PATH"]) {
		if filepath.IsAbs(dir) && anyHolds(others, filepath.Dir(dir)) {
			unveil = append(unveil, filepath.Clean(dir))
		}
	}
	p.request.Veil, p.request.Unveil = nil, nil
	for _, path := range slices.Concat(others, existing(history)) {
		if p.inHome(path) {
			p.request.Veil = append(p.request.Veil, path)
		} else {
			hidden = append(hidden, path)
		}
	}
	if len(p.request.Veil)+len(existing(p.profile.Folders)) > 0 { // another run may veil this agent's
		p.request.Unveil = unveil
	}
	return Except(hidden, unveil)
}

// ofThisProject returns the entries of an agent's history that belong to the workspace.
func (p *plan) ofThisProject(dir string) (own []string) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	for _, project := range []string{p.at.Workspace, filepath.Join(p.at.Workspace, p.at.Here)} {
		dashed := notAlphanumeric().ReplaceAllString(project, "-")  // Claude Code's name for it
		hashed := fmt.Sprintf("%x", sha256.Sum256([]byte(project))) // Gemini's
		slashless := strings.ReplaceAll(project, "/", "-")          // Factory's, and with more dashes pi's
		summed := fmt.Sprintf("%x", md5.Sum([]byte(project)))       // Cursor's for chats. Its other lacks the first dash
		for _, name := range []string{dashed, hashed, slashless, "-" + slashless + "--", summed, dashed[1:]} {
			own = append(own, filepath.Join(dir, name))
		}
	}
	return append(own, p.markedAsOwn(dir)...)
}

var notAlphanumeric = pattern(`[^A-Za-z0-9]`)

// markedAsOwn finds the entries that say which project they are of: Gemini's folders, and Codex's sessions by date.
func (p *plan) markedAsOwn(dir string) (own []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed stays hidden
	for _, entry := range entries {
		path, project := filepath.Join(dir, entry.Name()), ""
		switch {
		case entry.IsDir() && strings.Trim(entry.Name(), "0123456789") == "":
			own = append(own, p.markedAsOwn(path)...)
		case entry.IsDir():
			project = strings.TrimSpace(layout.Head(path + "/.project_root"))
		case entry.Type().IsRegular() && filepath.Ext(path) == ".jsonl":
			project = folderOfSession(path)
		}
		if filepath.IsAbs(project) && holds(p.at.Workspace, filepath.Clean(project)) {
			own = append(own, path)
		}
	}
	return own
}

// folderOfSession reads the cwd at the start of a transcript's first line, which goes on for many pages.
func folderOfSession(path string) (folder string) {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 4096)).ReadString('\n')
	_, rest, _ := strings.Cut(line, `"cwd":`)
	_ = json.NewDecoder(strings.NewReader(rest)).Decode(&folder) // without one, it is nobody's
	return folder
}
