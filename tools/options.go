package tools

import (
	"cmp"
	"time"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools/internal/index"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Options configures a [Set]. The zero value is ready to use.
type Options struct {
	// Paths are the absolute paths that name the workspace: its real path
	// first, then others such as a mount point. With none, the workspace is
	// reached by relative paths only.
	Paths []string
	// Roots are further folders that the tools may reach.
	Roots  []Root
	Limits Limits
	// Disable names tools that are not listed, and answer "unavailable".
	Disable []string
	// StrictPaths refuses ".." and absolute paths, except for /slug/....
	StrictPaths bool
	Model       Model
	// NoNetwork makes a tool that would call a model answer "unavailable".
	NoNetwork bool
	// CacheDir keeps the compiled PDF engine, which takes seconds to compile.
	// It holds machine code, so no agent may be able to write there. The
	// default is agentfs/pdf under [os.UserCacheDir].
	CacheDir string
	// Index, if not nil, makes a repeated grep faster.
	Index *Index
}

// Index keeps up to 32 MiB about the files that grep has read, by which later searches pass most of them over. It changes
// no result. Give the same one to every Set over one overlay. The zero value is ready, and safe for concurrent use.
type Index struct{ digests index.Index }

// Wait returns when the index has stopped reading files, which it goes on doing for a moment after a grep.
func (x *Index) Wait() { x.digests.Wait() }

// Root is a folder besides the workspace. Callers reach it by one of its Paths or as /Slug/....
type Root struct {
	Slug  string
	Paths []string // as in [Options]
	Fs    afero.Fs
}

// Model says which models the observe tools call. With the zero value, nothing is sent anywhere.
type Model struct {
	Provider    string // "openai" (the default) for any compatible server, or "anthropic"
	BaseURL     string // the default is the provider's own
	VisionModel string
	ImageModel  string
	APIKey      string        // never part of a result
	Timeout     time.Duration // for one request; the default is 3 minutes
}

// Limits bounds what one call may ask for. A zero field takes its default.
type Limits struct {
	RequestBytes   int64         // the JSON arguments: 16 MiB, or twice WriteBytes or PatchBytes if that is more
	WriteBytes     int64         // the content of write_file: 1 MiB
	EditBytes      int64         // a file that update_file or apply_patch changes: 16 MiB
	PatchBytes     int64         // a patch: 8 MiB
	PatternBytes   int64         // a regular expression or glob: 8 KiB
	SearchBytes    int64         // a file that grep comes across in a folder: 256 MiB
	DocumentBytes  int64         // a PDF or an image: 128 MiB
	Timeout        time.Duration // a call: 1 minute
	ObserveTimeout time.Duration // a call that reads a PDF or asks a model: 10 minutes
}

// withDefaults returns l with each zero field set to its default.
func (l Limits) withDefaults() Limits {
	return Limits{
		RequestBytes:   cmp.Or(l.RequestBytes, max(16<<20, 2*l.WriteBytes, 2*l.PatchBytes)),
		WriteBytes:     cmp.Or(l.WriteBytes, 1<<20),
		EditBytes:      cmp.Or(l.EditBytes, 16<<20),
		PatchBytes:     cmp.Or(l.PatchBytes, 8<<20),
		PatternBytes:   cmp.Or(l.PatternBytes, 8<<10),
		SearchBytes:    cmp.Or(l.SearchBytes, 256<<20),
		DocumentBytes:  cmp.Or(l.DocumentBytes, 128<<20),
		Timeout:        cmp.Or(l.Timeout, time.Minute),
		ObserveTimeout: cmp.Or(l.ObserveTimeout, 10*time.Minute),
	}
}

func within(what string, size int, limit int64) *toolerr.Error {
	if int64(size) > limit {
		return toolerr.TooLarge.New("%s has %d bytes, and the limit is %d", what, size, limit)
	}
	return nil
}
