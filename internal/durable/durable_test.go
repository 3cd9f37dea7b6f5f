package durable_test

import (
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

var ways = map[string]func(string, []byte) error{"synced": durable.Replace, "unsynced": durable.ReplaceUnsynced}

func TestReplaceLeavesOnlyTheNewFile(t *testing.T) {
	for name, replace := range ways {
		dir := t.TempDir()
		testkit.Put(t, dir, map[string]string{"file": "old", "file.new": "a longer text that a kill has left"})
		if err := replace(dir+"/file", []byte("new")); err != nil {
			t.Fatal(name, err)
		}
		if got := testkit.Tree(t, dir); len(got) != 1 || testkit.Read(t, dir, "file") != "new" {
			t.Errorf("%s: the folder holds %v", name, got)
		}
	}
}

func TestAFailedReplaceKeepsTheOldFile(t *testing.T) {
	for name, replace := range ways {
		dir := t.TempDir()
		testkit.Put(t, dir, map[string]string{"file": "old", "file.new/in the way": ""})
		if err := replace(dir+"/file", []byte("new")); err == nil || testkit.Read(t, dir, "file") != "old" {
			t.Errorf("%s: got %v, and the folder holds %v", name, err, testkit.Tree(t, dir))
		}
	}
}

func TestAStagedFileShowsOnlyOncePublished(t *testing.T) {
	dir := t.TempDir()
	if err := durable.Stage(dir+"/file", []byte("new")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir + "/file"); !os.IsNotExist(err) {
		t.Errorf("before it is published: %v", err)
	}
	if err := durable.Publish(dir + "/file"); err != nil || testkit.Read(t, dir, "file") != "new" {
		t.Errorf("got %v, and the folder holds %v", err, testkit.Tree(t, dir))
	}
}
