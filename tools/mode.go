package tools

import (
	"io/fs"
	"strconv"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const modeHint = "a mode is +x, -x, or octal digits from 000 to 777, such as 755"

// modeChange gives a file's new permission bits from its old ones.
type modeChange func(fs.FileMode) fs.FileMode

// executable lets whoever may read a file run it.
func executable(old fs.FileMode) fs.FileMode { return old | 0o100 | old&0o044>>2 }

func parseMode(mode string) (modeChange, error) {
	switch mode {
	case "+x":
		return executable, nil
	case "-x":
		return func(old fs.FileMode) fs.FileMode { return old &^ 0o111 }, nil
	}
	bits, err := strconv.ParseUint(mode, 8, 9)
	if err != nil || len(mode) < 3 {
		return nil, toolerr.Invalid.New("%.40q is not a mode", mode).Hintf(modeHint)
	}
	return func(fs.FileMode) fs.FileMode { return fs.FileMode(bits) }, nil
}

func setMode(e *fileview.Edit, p fileview.Place, change modeChange) error {
	if err := p.Refresh(); err != nil {
		return toolerr.At(p.String(), err)
	}
	if err := p.Need(); err != nil {
		return err
	}
	return e.Chmod(p, change(p.Info.Mode()&fileview.PermissionBits))
}

func (a manageArgs) chmod(e *fileview.Edit, p fileview.Place) ([]string, error) {
	change, err := parseMode(string(a.Mode))
	if err == nil {
		err = p.Need()
	}
	switch {
	case err != nil:
		return nil, err
	case a.Recursive:
		return nil, toolerr.Invalid.New("chmod is not recursive").Hintf("name each file")
	case a.DryRun:
		return nil, mayWrite(p)
	}
	return []string{p.String()}, setMode(e, p, change)
}
