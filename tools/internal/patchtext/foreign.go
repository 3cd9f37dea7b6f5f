package patchtext

import (
	"regexp"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// refuseForeign names what else diff and git print, if the patch is that.
// Such a line can be in no sound patch, but for the prose before its first header.
func (p *parser) refuseForeign(firstHeader int) error {
	const again = "make it again with `git diff` or `diff -u`"
	for i, line := range p.lines {
		next := p.peek(i + 1)
		switch {
		case strings.HasPrefix(line.Text, "\x1b[") && isColouredHeader(line.Text):
			return toolerr.Invalid.New("the patch is coloured: it holds a terminal's ANSI escape codes").
				Hintf("make it again with --color=never")
		case strings.HasPrefix(line.Text, "***************") && strings.HasPrefix(next, "*** ") && strings.HasSuffix(next, " ****"):
			return toolerr.Invalid.New("the patch is a context diff, as `diff -c` prints, and not a unified one").Hintf(again)
		case firstHeader < 0 && (strings.HasPrefix(next, "<") || strings.HasPrefix(next, ">")) && isEdCommand(line.Text):
			return toolerr.Invalid.New("the patch is a normal diff, as `diff` prints without -u, and not a unified one").Hintf(again)
		}
	}
	return nil
}

// isColouredHeader and isEdCommand compile as they are called, which is seldom, and not at every start.
func isColouredHeader(line string) bool {
	return regexp.MustCompile(`^(\x1b\[[0-9;]*m)+(diff |--- |\+\+\+ |@@|\d+(,\d+)?[acd]\d)`).MatchString(line)
}

func isEdCommand(line string) bool {
	digitFirst := line != "" && line[0] >= '0' && line[0] <= '9'
	return digitFirst && regexp.MustCompile(`^\d+(,\d+)?[acd]\d+(,\d+)?$`).MatchString(line)
}
