// Package patch writes differences in the form that git apply takes, and applies some of their hunks.
package patch

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Side is a regular file or a symbolic link, before or after.
type Side struct {
	Path string
	// Mode is zero if there is no file.
	Mode    uint32
	Content []byte
}

// GitMode returns the mode as git knows it.
func GitMode(mode uint32) uint32 {
	switch {
	case mode&unix.S_IFMT != unix.S_IFREG:
		return mode & unix.S_IFMT
	case mode&0o100 != 0:
		return 0o100755
	}
	return 0o100644
}

// Count is what a file's patch does.
type Count struct {
	Added, Removed int
	Binary         bool
}

// Write writes one file's patch. Without binary, it only says that binary files differ.
func Write(w io.Writer, old, now Side, binary bool) (Count, error) {
	if old.Mode != 0 && now.Mode != 0 && (old.Mode^now.Mode)&unix.S_IFMT != 0 {
		removed, err := Write(w, old, Side{}, binary)
		if err != nil {
			return removed, err
		}
		added, err := Write(w, Side{}, now, binary)
		return Count{added.Added, removed.Removed, added.Binary || removed.Binary}, err
	}
	var out bytes.Buffer
	from, to := writeHeader(&out, old, now)
	var count Count
	switch {
	case bytes.Equal(old.Content, now.Content):
	case !isText(old.Content) || !isText(now.Content):
		if count.Binary = true; binary {
			out.WriteString("GIT binary patch\n")
			writeLiteral(&out, now.Content)
			writeLiteral(&out, old.Content)
		} else {
			fmt.Fprintf(&out, "Binary files %s and %s differ\n", from, to)
		}
	default:
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", endName(from), endName(to))
		text := hunks(old.Content, now.Content)
		count.Added, count.Removed = bytes.Count(text, []byte("\n+")), bytes.Count(text, []byte("\n-"))
		out.Write(text)
	}
	_, err := w.Write(out.Bytes())
	return count, err
}

func isText(data []byte) bool { return len(data) <= view.MergeMax && view.IsText(data) }

// endName marks the end of a name with a space in it, as git does.
func endName(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func writeHeader(out *bytes.Buffer, old, now Side) (from, to string) {
	if old.Mode == 0 {
		old.Path = now.Path
	}
	if now.Mode == 0 {
		now.Path = old.Path
	}
	from, to = quote("a/"+old.Path), quote("b/"+now.Path)
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	oldMode, newMode, sameMode := GitMode(old.Mode), GitMode(now.Mode), ""
	switch {
	case oldMode == 0:
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %o\n", newMode)
	case newMode == 0:
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %o\n", oldMode)
	case oldMode != newMode:
		fmt.Fprintf(out, "old mode %o\nnew mode %o\n", oldMode, newMode)
	default:
		sameMode = fmt.Sprintf(" %o", newMode)
	}
	same := oldMode != 0 && newMode != 0 && bytes.Equal(old.Content, now.Content)
	if old.Path != now.Path {
		if same {
			out.WriteString("similarity index 100%\n")
		}
		fmt.Fprintf(out, "rename from %s\nrename to %s\n", quote(old.Path), quote(now.Path))
	}
	if !same {
		// A binary patch needs the whole ids.
		digits := 7
		if !isText(old.Content) || !isText(now.Content) {
			digits = 40
		}
		fmt.Fprintf(out, "index %s..%s%s\n", blobID(old)[:digits], blobID(now)[:digits], sameMode)
	}
	return from, to
}

func blobID(side Side) string {
	if side.Mode == 0 {
		return strings.Repeat("0", 40)
	}
	return git.BlobID(side.Content, 40)
}

// quote writes a name as git does, so that no byte of it can pass for part of the patch.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		switch at := strings.IndexByte("\"\\\t\n\r", b); {
		case at >= 0:
			quoted.WriteString(`\` + `"\tnr`[at:at+1])
		case b < ' ' || b > '~':
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}
