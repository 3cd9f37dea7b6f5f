package change

import (
	"context"
	"errors"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
)

// mergesKept bounds the bytes of merged text that are remembered.
const mergesKept = 64 << 20

// Merges remembers merged texts by their three contents, since each costs a run of git. It is safe for concurrent use.
type Merges struct {
	mu    sync.Mutex
	known map[mergeKey]mergedText
	size  int
}

type mergeKey struct {
	sums [3]string
	how  git.Side
}

type mergedText struct {
	text  []byte
	clean bool
}

// merge takes the base, ours and theirs.
func (m *Merges) merge(versions [3]*Content, how git.Side) (merged mergedText, err error) {
	key := mergeKey{how: how}
	var texts [3][]byte
	for i, version := range versions {
		if texts[i], err = version.Text(); err != nil {
			return merged, err
		}
		key.sums[i] = version.Sum()
	}
	m.mu.Lock()
	merged, known := m.known[key]
	m.mu.Unlock()
	if known {
		return merged, nil
	}
	if merged.text, merged.clean, err = git.Merge(texts[0], texts[1], texts[2], how); err != nil {
		return merged, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.size += len(merged.text)
	if m.known == nil || m.size > mergesKept {
		m.known, m.size = map[mergeKey]mergedText{}, len(merged.text)
	}
	m.known[key] = merged
	return merged, nil
}

// GitSide returns git's name for a side.
func GitSide(side merge.Side) git.Side {
	switch side {
	case merge.Overlay:
		return git.Ours
	case merge.Workspace:
		return git.Theirs
	}
	return git.Neither
}

// texts returns the planner's way to merge the picture's texts, as the owner's attributes say. A union is no way to
// take a change back, so an undo asks for none.
func (p *Picture) texts(ctx context.Context, merges *Merges, unions bool) merge.Texts {
	drivers := sync.OnceValues(func() (map[string]git.Driver, error) {
		var paths []string
		for path, file := range p.Workspace {
			if file.IsRegular() {
				paths = append(paths, path)
			}
		}
		return git.Drivers(p.Overlay.Host.Abs(merge.Top), paths)
	})
	installed := sync.OnceValue(git.Installed)
	return func(path string, base, ours, theirs merge.Content, prefer merge.Side) (merge.Content, bool, error) {
		if ctx.Err() != nil || !installed() {
			return nil, false, ctx.Err()
		}
		byPath, err := drivers()
		if err != nil || byPath[path] == git.NoMerge {
			return nil, false, err
		}
		how := GitSide(prefer)
		if base == nil {
			base = NewText(nil)
		} else if unions && byPath[path] == git.UnionMerge {
			how = git.Union
		}
		merged, err := merges.merge([3]*Content{base.(*Content), ours.(*Content), theirs.(*Content)}, how)
		if errors.Is(err, ErrNoText) {
			return nil, false, nil
		} else if err != nil {
			return nil, false, err
		}
		content := NewText(merged.text)
		if prefer != merge.Workspace {
			content.includes = append(content.includes, ours)
		}
		if prefer != merge.Overlay {
			content.includes = append(content.includes, theirs)
		}
		return content, merged.clean, nil
	}
}
