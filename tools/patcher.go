package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/patchtext"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// A patch may hold so many times EditBytes in memory, over all its files.
const stagedFiles = 8

// maxAsked is how many files of a denied patch are tried. Each is logged, while other writers wait.
const maxAsked = 100

// patcher stages the files of one patch.
type patcher struct {
	patchArgs
	ctx   context.Context
	limit int64
	held  int64 // bytes in memory
	edit  *fileview.Edit
	stage *fileview.Stage
}

// step stages the files of one commit. It takes all that is deleted, moved or copied first, as git means it.
func (p *patcher) step(files []patchtext.File) ([]patched, error) {
	sources, versions := make([]*fileview.Staged, len(files)), make([]fileview.Version, len(files))
	for i, f := range files {
		if f.Action == patchtext.Create || f.Action == patchtext.Update {
			continue
		}
		var err error
		if sources[i], err = p.source(f); err != nil {
			return nil, err
		}
		versions[i] = sources[i].Version
	}
	for i, f := range files {
		if f.Action == patchtext.Delete || f.Action == patchtext.Move {
			sources[i].Set(fileview.Version{})
			sources[i].Prune = f.Format == patchtext.Git
		}
	}
	results := make([]patched, len(files))
	for i, f := range files {
		var err error
		if results[i], err = p.file(f, sources[i], versions[i]); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// find returns the first of names that exists, or else the first.
func (p *patcher) find(names []string, follow bool) (first *fileview.Staged, err error) {
	resolve := p.edit.ResolveName
	if follow {
		resolve = p.edit.Resolve
	}
	for i, name := range names {
		place, failed := resolve(p.edit.Reslash(name))
		if i == 0 && failed != nil {
			err = failed
		}
		if failed != nil {
			continue
		}
		if f := p.stage.At(place); f.Exists {
			return f, nil
		} else if i == 0 {
			first = f
		}
	}
	return first, err
}

// source returns the file that a delete, move or copy starts from.
func (p *patcher) source(f patchtext.File) (*fileview.Staged, error) {
	names := f.Names
	if f.Action != patchtext.Delete {
		names = []string{f.From}
	}
	source, err := p.find(names, false)
	if err == nil && !source.Exists {
		err = absent(source)
	}
	if err == nil && source.Link && !f.Link && len(f.Hunks) > 0 {
		err = toolerr.Invalid.New("%q is a symbolic link", source.Place).Hintf("change the file that it leads to in one section, and the link in another")
	}
	if err == nil && f.Action == patchtext.Copy && source.Origin != nil {
		err = copier{dryRun: p.DryRun}.permitSource(source.Origin.Place)
	}
	return source, err
}

func absent(f *fileview.Staged) error {
	if err := f.NeedFile(); err != nil {
		return err
	}
	return toolerr.NotFound.New("%q is deleted or moved earlier in the patch", f.Place)
}

// target returns the file that f ends at, and the version that its hunks apply to.
func (p *patcher) target(f *patchtext.File, from fileview.Version) (*fileview.Staged, fileview.Version, error) {
	names := f.Names
	if f.Quoted { // git means each backslash of such a name, and "./" says so
		names = nil
		for _, name := range f.Names {
			names = append(names, "./"+name)
		}
	}
	target, err := p.find(names, !f.Link && f.From == "")
	if err != nil {
		return nil, from, err
	}
	if h := f.Hunks; f.Action == patchtext.Update && !target.Exists && len(h) == 1 && h[0].MakesFile() {
		f.Action = patchtext.Create
	}
	switch {
	case f.Action == patchtext.Update && !target.Exists:
		err = absent(target)
	case f.Action == patchtext.Update:
		from = target.Version
	case target.Exists && f.Format != patchtext.V4A:
		err = toolerr.Exists.New("%q exists, and the patch would make it anew", target.Place).
			Hintf("write the patch as a change to the file, or replace the file with write_file")
	case strings.HasSuffix(f.Names[0], "/"):
		err = toolerr.IsADirectory.New("%q names a folder", f.Names[0]).Hintf("name a file")
	case f.Action == patchtext.Create:
		from = fileview.Version{Exists: true, Link: f.Link, Data: []byte{}}
	}
	return target, from, err
}

func (p *patcher) file(f patchtext.File, source *fileview.Staged, version fileview.Version) (r patched, err error) {
	target := source
	if f.Action != patchtext.Delete {
		if target, version, err = p.target(&f, version); err != nil {
			return r, err
		}
	}
	r = patched{File: target.String(), Action: f.Action, Hunks: len(f.Hunks)}
	if source != nil && source != target {
		r.From = source.String()
	} else if f.Action == patchtext.Move {
		r.Action = patchtext.Update
	}
	if err := p.checkExpected(cmp.Or(source, target)); err != nil {
		return r, err
	}
	if len(f.Hunks) > 0 || f.Binary != nil {
		if err := p.change(&r, f, target.Place, version); err != nil {
			return r, err
		}
		version.Data = r.after
	} else if f.Action == patchtext.Delete && f.NamesBlob() {
		// Git deletes an empty or a binary file with no hunks, so only the blob tells what the patch has seen.
		if err := p.checkBlob(f, target.Place, version); err != nil {
			return r, err
		}
	}
	if f.Action == patchtext.Delete {
		if text.Decode(r.after) != "" {
			return r, toolerr.NoMatch.New("%q holds more than the lines that the patch deletes with it", target.Place).
				Hintf("read it again, or delete it with manage_path")
		}
		r.SHA256, r.after = "", nil
		return r, nil
	}
	// Git knows only 644 and 755, and a new file's usual mode is the first.
	if f.Mode != 0 && (f.Action != patchtext.Create || f.Mode != 0o644) {
		version.Mode = f.Mode
	}
	target.Set(version)
	return r, nil
}

func (p *patcher) checkBlob(f patchtext.File, place fileview.Place, version fileview.Version) error {
	content, err := version.Content(p.limit)
	if err == nil && !f.WasMadeFrom(content) {
		err = toolerr.NoMatch.New("%q is not the version that the patch deletes", place).Hintf("read it again, or delete it with manage_path")
	}
	return err
}

func (p *patcher) checkExpected(subject *fileview.Staged) error {
	if p.Expected == "" || subject.Info == nil {
		return p.check(subject.Place, nil)
	}
	content, err := subject.ReadFile(p.limit)
	if err != nil {
		return err
	}
	return p.check(subject.Place, content)
}

// change works out the new content of a file.
func (p *patcher) change(r *patched, f patchtext.File, place fileview.Place, version fileview.Version) (err error) {
	if r.before, err = version.Content(p.limit); err != nil {
		return err
	}
	charset := p.stated.Of(r.before)
	switch {
	case f.Binary != nil:
		r.after, err = f.Binary.Apply(r.before, p.limit)
	case charset.IsBinary(r.before) && bytes.IndexByte(r.before, 0) >= 0: // git makes hunks for the others
		return notText(place)
	case charset.Converts() && !f.Link:
		r.after, err = p.rewrite(place, r.before, func(s string) (result string, err error) {
			result, r.Matches, err = f.Apply(p.ctx, s, p.Threshold)
			return strings.TrimPrefix(result, text.BOM), err
		})
	default:
		var result string
		result, r.Matches, err = f.Apply(p.ctx, string(r.before), p.Threshold)
		if r.after = []byte(result); err != nil {
			err = p.explainMiss(r.before, err)
		}
	}
	if err != nil {
		return toolerr.Within(fmt.Sprintf("no file was changed: %q", cmp.Or(r.From, r.File)), err)
	}
	if f.Binary == nil {
		if r.Note, err = p.mixing(place, r.before, r.after, f.IsFromGit() || !utf8.ValidString(p.Patch)); err != nil {
			return toolerr.Within("no file was changed", err)
		}
	}
	if r.after == nil {
		r.after = []byte{}
	}
	if p.held += int64(len(r.before) + len(r.after)); p.held > stagedFiles*p.limit {
		return toolerr.TooLarge.New("the files of the patch hold over %d bytes together", stagedFiles*p.limit).Hintf("split it into several patches")
	}
	r.SHA256 = digest(r.after)
	return nil
}

func (p *patcher) finish() (changed []string, err error) {
	if err := p.stage.Check(); err != nil {
		return nil, err
	}
	moved := map[*fileview.Staged]bool{}
	for _, f := range p.stage.Changed() {
		changed, moved[f.Origin] = append(changed, f.String()), true
	}
	if !p.DryRun {
		if err = p.stage.Flush(p.limit); err == nil || toolerr.From(err).Code != toolerr.Denied {
			return changed, err
		}
	}
	var tries []func() error
	for _, f := range p.stage.Changed() {
		if try, denial := p.judge(f, moved[f]); denial != nil && p.DryRun {
			return nil, denial
		} else if denial != nil && len(tries) < maxAsked {
			tries = append(tries, try)
		}
	}
	// The edit is about to be undone. Trying each file queues all for approval, and not one a call.
	for i := 0; i < len(tries) && len(tries) > 1; i++ {
		_ = tries[i]()
	}
	return changed, err
}

// judge returns a way to try a change like a staged one, and policy's denial of it, if any.
func (p *patcher) judge(f *fileview.Staged, movedAway bool) (try func() error, denial error) {
	switch from := f.Origin; {
	case from != nil && !from.Exists:
		return func() error { return p.edit.Rename(from.Place, f.Place) }, mayMove(from.Place, f.Place)
	case f.Exists || movedAway:
		return func() error { return p.edit.Write(f.Place, strings.NewReader("")) }, mayWrite(f.Place)
	}
	return func() error { return p.edit.Remove(f.Place) }, mayDelete(f.Place)
}
