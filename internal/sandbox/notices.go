package sandbox

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/layout"
)

// A notice is a way in which the sandbox differs from the host. Its text takes a list of names.
type notice string

const (
	noticeDropped     notice = "these variables look like credentials, and are dropped: %s; --env NAME passes one, and --secret lets it be used unseen"
	noticeNoLogin     notice = "these variables are passed without the login in their URLs: %s; --env NAME passes one whole"
	noticeSwitched    notice = "these credentials are passed, since a switch of the agent's needs them: %s; --profile none drops them"
	noticeScratch     notice = "these variables name folders that are read-only inside, and are dropped: %s; --allow-write DIR keeps one"
	noticeProxy       notice = "the sandbox has a network of its own, so these variables are replaced or dropped: %s; --net host keeps them"
	noticeSession     notice = "your desktop session is out of reach, so these variables are dropped: %s; --allow-socket and --env open a part of it"
	noticeHidden      notice = "these are hidden: %s; --allow-read PATH shows one"
	noticeRedacted    notice = "these files are read-only, and shown without their secrets: %s; --allow-read PATH shows one whole"
	noticeAgents      notice = "the files in other agents' folders are hidden: %s; --profile NAME or --allow-read PATH shows them"
	noticeHistory     notice = "the agent sees only this project's part of %s; --allow-read PATH shows all of one"
	noticeUnsigned    notice = "your signing keys are hidden, so git's %s are off; --allow-socket, --env SSH_AUTH_SOCK and `git commit -S` can sign"
	noticeUnlinked    notice = "home links to these folders, which are read-only inside: %s; --allow-write DIR opens one"
	noticeGit         notice = "git's %s are off inside; `git -c` sets them for one command"
	noticeOtherHome   notice = "in your account's own home, these are hidden too: %s; --allow-read PATH shows one"
	noticeUsualFolder notice = "programs use their usual folders in home, since %s is read-only inside; --allow-write DIR keeps it"
	noticeRoot        notice = "root has no capabilities inside, so %s succeeds and changes nothing"

	noticeInWorkspace notice = "the agent can read a credential in %s; move it to a file outside the workspace, and have git include that"
	noticeComputed    notice = "your shell's start-up files get these from a command, which may work inside too: %s; [sandbox] hide can hide what it reads"
	noticeCryptKey    notice = "without git-crypt's key, git inside cannot add or change an encrypted file; --reveal '%s/*' shows the key and those files"
	noticeDecrypted   notice = "while git-crypt's key is hidden, what it has decrypted is blank and read-only: %s; --allow-read PATH shows one"
)

// routine are the notices that hold for nearly everyone and seldom matter. Only --explain prints them.
var routine = [...]notice{noticeProxy, noticeSession, noticeGit, noticeOtherHome, noticeUsualFolder, noticeRoot}

// toldFile, in an overlay's folder, has a line for each thing that a notice has named.
const toldFile = "told"

// notices has the names for each notice.
type notices map[notice][]string

func (n notices) add(kind notice, names ...string) {
	if len(names) > 0 {
		n[kind] = append(n[kind], names...)
	}
}

// ofSandbox returns a copy without those that each command of a kept sandbox has anew.
func (n notices) ofSandbox() notices {
	copied := notices{}
	for kind, names := range n {
		if !slices.Contains([]notice{noticeDropped, noticeNoLogin, noticeSwitched, noticeScratch}, kind) {
			copied.add(kind, names...)
		}
	}
	return copied
}

// lines returns the texts, with at most so many names each.
func (n notices) lines(most int) (lines []string) {
	for _, kind := range slices.Sorted(maps.Keys(n)) {
		names := slices.Compact(slices.Sorted(slices.Values(n[kind])))
		if len(names) > most {
			names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
		}
		lines = append(lines, fmt.Sprintf(string(kind), strings.Join(names, ", ")))
	}
	return lines
}

// tellOnce returns the lines for what the overlay's owner has not been told, and remembers that they now have been.
func (n notices) tellOnce(place layout.Place) []string {
	const most = 30
	path := filepath.Join(place.OverlayDir(), toldFile)
	told, _ := os.ReadFile(path) // without it, all is new
	fresh, marks := notices{}, ""
	for kind, names := range n {
		for _, name := range names {
			sum := sha256.Sum256([]byte(string(kind) + name))
			if mark := fmt.Sprintf("%x\n", sum[:8]); !slices.Contains(routine[:], kind) && !strings.Contains(string(told), mark) {
				fresh.add(kind, name)
				marks += mark
			}
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	_ = os.WriteFile(path, append(told, marks...), 0o600) // else they are told again
	return append(fresh.lines(most), "that is said once for an overlay; `agentfs run --explain` prints all of it again")
}

// notePath adds a path to a notice. No program looks in a home that HOME does not name.
func (p *plan) notePath(kind notice, path string) {
	if anyHolds(p.otherHomes, path) && !holds(p.request.Home, path) {
		kind = noticeOtherHome
	}
	p.notices.add(kind, p.short(path))
}

// short writes a path in home as a shell would.
func (p *plan) short(path string) string {
	if inside, ok := layout.Within(p.request.Home, path); ok && inside != "." {
		return "~/" + inside
	}
	return path
}
