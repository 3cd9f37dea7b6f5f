package tools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// editArgs are the arguments that every edit takes.
type editArgs struct {
	Expected string `arg:"expected_sha256" doc:"The sha256 that a read gave. If the file has changed since, nothing is done and the code is stale."`
	DryRun   bool   `arg:"dry_run" doc:"Report what would happen, and change nothing."`
}

// edited is what every edit reports of a file.
type edited struct {
	SHA256 string `json:"sha256,omitempty" doc:"Of the file after the edit."`
	Diff   string `json:"diff" doc:"The start of a unified diff of the edit."`
	DryRun bool   `json:"dry_run,omitempty" doc:"Nothing was changed."`
}

func (a editArgs) report(name string, charset text.Charset, before, after []byte) edited {
	diff := text.ShortDiff(name, name, charset.Legible(before), charset.Legible(after))
	return edited{SHA256: digest(after), Diff: diff, DryRun: a.DryRun}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// check fails if the caller expects the file at p to hold other content than it does.
func (a editArgs) check(p fileview.Place, content []byte) error {
	if a.Expected != "" && (p.Info == nil || !strings.EqualFold(a.Expected, digest(content))) {
		return toolerr.Stale.New("%q has changed since it was read: it does not have the expected sha256", p).
			Hintf("read it again, and redo the edit on what it holds now")
	}
	return nil
}

// store writes a file, or in a dry run asks whether policy would allow that.
func (a editArgs) store(e *fileview.Edit, p fileview.Place, content []byte) error {
	if a.DryRun {
		return mayWrite(p)
	}
	return e.Write(p, bytes.NewReader(content))
}

func mayWrite(p fileview.Place) error {
	if _, write, _ := p.Rights(); !write {
		return p.Forbidden("write", "")
	}
	return nil
}

// edit runs change all or nothing. It returns the paths that it changed, which count unless this is a dry run.
func (c *call) edit(ctx context.Context, dryRun bool, change func(*fileview.Edit) ([]string, error)) error {
	var changed []string
	err := c.view.Edit(func(e *fileview.Edit) (err error) {
		if err = ctx.Err(); err == nil { // the wait for other writers may have been long
			changed, err = change(e)
		}
		return err
	})
	if err == nil && !dryRun {
		c.changed = append(c.changed, changed...)
	}
	return err
}

// destination resolves the path of a file that is to be written, and may not exist yet.
func destination(v *fileview.View, name string) (fileview.Place, error) {
	p, err := v.Resolve(name)
	switch {
	case err != nil:
		return p, err
	case p.Info != nil:
		return p, p.NeedFile()
	case strings.HasSuffix(name, "/"):
		return p, toolerr.IsADirectory.New("%q names a folder", name).Hintf("name a file, or make the folder with manage_path")
	}
	return p, p.NeedRoom()
}
