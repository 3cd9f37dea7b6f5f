package tools

import (
	"context"
	"fmt"
	"io/fs"
	"time"
)

func fileInfoTool() declaration {
	return declare("file_info", "Describe a path", readOnly, fileInfo,
		"Tell whether a path exists, and give its normal form, type, size, mode, time and the rights that policy gives on it.")
}

type infoArgs struct {
	Path string `arg:"path,required" doc:"A file, folder or link, which need not exist."`
}

type infoResult struct {
	Exists   bool     `json:"exists" doc:"Whether anything is there."`
	Path     string   `json:"path" doc:"From the workspace, with .. and links among its folders resolved."`
	Absolute string   `json:"absolute_path" doc:"Empty if the files have no real path."`
	Type     string   `json:"type,omitempty" doc:"file, dir, symlink or other."`
	Target   string   `json:"target,omitempty" doc:"What a link holds."`
	Size     *int64   `json:"size,omitempty" doc:"In bytes; 0 for a folder."`
	Mode     string   `json:"mode,omitempty" doc:"In octal, such as 0644."`
	Modified string   `json:"modified,omitempty" doc:"In RFC 3339, UTC."`
	Rights   []string `json:"rights" doc:"Those of read, write and delete that policy allows."`
}

func fileInfo(_ context.Context, c *call, a infoArgs) (*infoResult, error) {
	p, err := c.view.ResolveName(a.Path)
	if err != nil {
		return nil, err
	}
	r := &infoResult{Exists: p.Info != nil, Path: p.String(), Absolute: p.Absolute(), Rights: []string{}}
	read, write, remove := p.Rights()
	for i, allowed := range []bool{read, write, remove} {
		if allowed {
			r.Rights = append(r.Rights, []string{"read", "write", "delete"}[i])
		}
	}
	if !r.Exists {
		return r, nil
	}
	r.Type, r.Mode, r.Size = typeName(p.Info.Mode()), octal(p.Info.Mode()), new(p.Info.Size())
	r.Modified = p.Info.ModTime().UTC().Format(time.RFC3339)
	if p.IsDir() {
		*r.Size = 0
	}
	if p.IsLink() {
		if r.Target, err = p.Readlink(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func octal(mode fs.FileMode) string {
	special := 0
	for i, bit := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&bit != 0 {
			special |= 1 << i
		}
	}
	return fmt.Sprintf("%o%03o", special, uint32(mode.Perm()))
}
