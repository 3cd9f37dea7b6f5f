package view

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/policy"
)

// A masked file is a hidden one to all that judges, copies or lands. Only the agent's own view has a stand-in for it,
// which cannot be changed, and so never has an override.

// maskMax is how much of a masked file is read. Its lines beyond that are left out.
const maskMax = 1 << 20

// isMasked reports whether a mask covers a workspace file of this type.
func (v *View) isMasked(path string, kind uint32) bool {
	if kind != unix.S_IFREG {
		return false
	}
	why, _ := v.Policy.Masked(path)
	return why != nil
}

// hasStandIn reports whether the agent is shown something in the place of a workspace file.
func (v *View) hasStandIn(path string, kind uint32) bool {
	if kind != unix.S_IFREG || !v.Joins || path == "" {
		return false
	}
	_, show := v.Policy.Masked(path)
	return show != nil && !v.Policy.Hidden(path, false)
}

// IsStandIn reports whether a place shows a masked file.
func (v *View) IsStandIn(place *Place) bool {
	return place.Inode == nil && v.hasStandIn(place.Origin, place.Host.Type())
}

// standInSize is 0 for a file that cannot be read.
func (v *View) standInSize(origin string) int64 {
	content, err := v.OpenOrigin(origin)
	if err != nil {
		return 0
	}
	defer content.Close()
	return content.Size
}

// mask closes a file of the workspace, and returns its stand-in.
func mask(path string, hidden *Content, show policy.Show) (*Content, error) {
	defer hidden.Close()
	data, err := host.ReadAll(hidden, min(hidden.Size, maskMax))
	if err != nil {
		return nil, err
	}
	data = show(path, data)
	if hidden.Size > maskMax {
		data = append(data, "\n# agentfs shows only the first 1 MiB of this file.\n"...)
	}
	fd, err := unix.MemfdCreate("masked", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	standIn := &Content{File: host.File(fd), Size: int64(len(data)), Host: hidden.Host}
	if _, err := standIn.File.WriteAt(data, 0); err != nil {
		standIn.Close()
		return nil, err
	}
	return standIn, nil
}
