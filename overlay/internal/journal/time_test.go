package journal_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

func TestOpenKeepsTheTimeOfTheLastWrite(t *testing.T) {
	path, image := filepath.Join(t.TempDir(), "journal"), journal.Header()
	written := time.Now().AddDate(0, 0, -40).Truncate(time.Second)
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, written, written); err != nil {
		t.Fatal(err)
	}
	w, err := journal.Open(path, int64(len(image)))
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if !info.ModTime().Equal(written) {
		t.Errorf("the journal's time is %v, want %v", info.ModTime(), written)
	}
}
