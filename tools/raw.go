package tools

import (
	"context"
	"io"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
)

// Open opens a file of any kind and size, by a path as read_file takes it. The file is nil unless the result is a success.
func (s *Set) Open(name string) (afero.File, Result) {
	c := &call{Options: &s.options, view: s.view}
	p, err := s.resolveFor(readFileTool(), name)
	if err == nil {
		err = p.NeedFile()
	}
	var file afero.File
	if err == nil {
		file, err = p.Open()
	}
	return file, c.result(nil, err)
}

type putResult struct {
	Path    string `json:"path"`
	Written int64  `json:"bytes_written"`
	Created bool   `json:"created"`
}

// Put is write_file for bytes of any kind and size. Mode is "", or as manage_path takes it.
//
// Once the path and the mode are found sound, Put calls fetch for the content. Other writers wait while that is read.
func (s *Set) Put(ctx context.Context, name, mode string, fetch func() (io.Reader, error)) Result {
	c := &call{Options: &s.options, view: s.view}
	var change modeChange
	var content io.Reader
	_, err := s.resolveFor(writeFileTool(), name)
	if err == nil && mode != "" {
		change, err = parseMode(mode)
	}
	if err == nil {
		_, err = destination(s.view, name)
	}
	if err == nil {
		content, err = fetch()
	}
	if err != nil {
		return c.result(nil, err)
	}
	var r putResult
	err = c.edit(ctx, false, func(e *fileview.Edit) ([]string, error) {
		p, err := destination(e.View, name)
		if err != nil {
			return nil, err
		}
		r.Path, r.Created = p.String(), p.Info == nil
		if err = e.Write(p, io.TeeReader(cancellable{ctx, content}, counter{&r.Written})); err == nil && change != nil {
			err = setMode(e, p, change)
		}
		return []string{r.Path}, err
	})
	if err != nil {
		return c.result(nil, err)
	}
	return c.result(r, nil)
}

// resolveFor resolves a path, if the set would run this tool.
func (s *Set) resolveFor(d declaration, name string) (fileview.Place, error) {
	if err := s.offers(d); err != nil {
		return fileview.Place{}, err
	}
	if err := s.ready(); err != nil {
		return fileview.Place{}, err
	}
	return s.view.Resolve(name)
}

type counter struct{ total *int64 }

func (c counter) Write(data []byte) (int, error) {
	*c.total += int64(len(data))
	return len(data), nil
}
