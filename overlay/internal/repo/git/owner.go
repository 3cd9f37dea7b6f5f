package git

import (
	"io/fs"
	"os"
	"syscall"
)

// giveBack leaves another user's repository that user's, after root has landed history in it.
func (r Repo) giveBack() {
	if os.Geteuid() != 0 {
		return
	}
	giveToOwner(r.Common, "objects", "refs", "packed-refs", "reftable", "logs", "lfs")
	giveToOwner(r.Dir, "HEAD", "index", "logs")
}

// giveToOwner gives root's files at and below some names to the folder's owner. The history stands if that fails.
func giveToOwner(dir string, names ...string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	top, err := root.Stat(".")
	if err != nil || top.Sys().(*syscall.Stat_t).Uid == 0 {
		return
	}
	owner := top.Sys().(*syscall.Stat_t)
	for _, name := range names {
		_ = fs.WalkDir(root.FS(), name, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := root.Lstat(path); err == nil {
				// A file with other names may be none of the repository's.
				if st := info.Sys().(*syscall.Stat_t); st.Uid == 0 && (info.IsDir() || st.Nlink == 1) {
					_ = root.Lchown(path, int(owner.Uid), int(owner.Gid))
				}
			}
			return nil
		})
	}
}
