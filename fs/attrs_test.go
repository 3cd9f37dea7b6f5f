package fs_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
	// In an ACL, the offset of the rights of its second entry.
	namedRights = 4 + 8 + 2
)

// acl returns an ACL that names this user with some rights, and gives the file's group none; see acl(5).
func acl(rights uint16) string {
	const self, user, group, mask, other, nobody = 1, 2, 4, 0x10, 0x20, 1<<32 - 1
	data := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range []struct {
		Tag, Rights uint16
		ID          uint32
	}{{self, 7, nobody}, {user, rights, uint32(os.Getuid())}, {group, 0, nobody}, {mask, 7, nobody}, {other, 0, nobody}} {
		data, _ = binary.Append(data, binary.LittleEndian, entry)
	}
	return string(data)
}

func (r *rig) setAttr(path, name, value string) {
	r.Helper()
	r.onPurpose(func() { r.must(unix.Setxattr(r.ws+"/"+path, name, []byte(value), 0)) })
}

// attrs prints, for some workspace files, the rights that each ACL names and the attribute user.tag.
func (r *rig) attrs(paths ...string) string {
	r.Helper()
	var words []string
	for _, path := range paths {
		_, err := os.Lstat(r.ws + "/" + path)
		r.must(err)
		words = append(words, path+":")
		buffer := make([]byte, 256)
		for _, name := range []string{accessACL, defaultACL, "user.tag"} {
			if size, err := unix.Getxattr(r.ws+"/"+path, name, buffer); err == nil && name == "user.tag" {
				words = append(words, string(buffer[:size]))
			} else if err == nil {
				words = append(words, fmt.Sprint(strings.TrimPrefix(name, "system.posix_acl_"), "=", buffer[namedRights]))
			}
		}
	}
	return strings.Join(words, " ")
}

func stateOnAnotherFilesystem(r *rig) {
	state, err := os.MkdirTemp("/dev/shm", "afs")
	r.must(err)
	r.Cleanup(func() { r.must(os.RemoveAll(state)) })
	r.options.StateDir = state
}

func TestACLsAndAttributesOutliveCommitAndUndo(t *testing.T) {
	for _, state := range []func(*rig){func(*rig) {}, stateOnAnotherFilesystem} {
		r := newRig(t, "mkdir dir gone; for f in edited saved old plain gone/f dir/f; do seq 9 > $f; done", state)
		all := []string{"edited", "saved", "old", "gone", "gone/f", "dir"}
		for _, path := range all {
			r.setAttr(path, accessACL, acl(4))
			r.setAttr(path, "user.tag", "mine")
		}
		r.setAttr("dir", defaultACL, acl(5))
		r.setAttr("gone", defaultACL, acl(5))
		r.setAttr(".", defaultACL, acl(6))
		before := r.attrs(append(all, "plain")...)
		r.agent(`echo 2 | tee -a edited plain old; echo 2 > tmp; mv tmp saved; mv old renamed; rm -r gone; mv dir moved
			mkdir moved/sub; echo n | tee new moved/sub/new`)
		r.commit(overlay.CommitOptions{})
		r.want("what was replaced", r.attrs("edited", "saved", "renamed", "moved", "plain"),
			"edited: access=4 mine saved: access=4 mine renamed: access=4 mine moved: access=4 default=5 mine plain:")
		r.want("what is new", r.attrs("new", "moved/sub", "moved/sub/new"), "new: access=6 moved/sub: access=5 default=5 moved/sub/new: access=5")
		r.owner("printf x | dd of=edited conv=notrunc status=none") // so that undo merges
		r.undo()
		r.want("after the undo", r.attrs(append(all, "plain")...), before)
	}
}

// otherGroup returns a group that this user may give a file: its own only if there is no other.
func otherGroup() int {
	groups, _ := os.Getgroups()
	if os.Geteuid() == 0 {
		groups = append(groups, 1)
	}
	return append(slices.DeleteFunc(groups, func(id int) bool { return id == os.Getegid() }), os.Getegid())[0]
}

func TestTheOwnersLaterAttributesAreKept(t *testing.T) {
	r := newRig(t, "echo 1 | tee early late")
	change := func(path string) {
		r.setAttr(path, "user.tag", "later")
		r.setAttr(path, accessACL, acl(6))
		r.owner(fmt.Sprint("chgrp ", otherGroup(), " ", path))
	}
	r.setAttr("early", "user.tag", "first")
	r.agent("echo 2 | tee -a early late")
	change("early")
	r.commit(overlay.CommitOptions{})
	change("late")
	for _, next := range []func(){r.undo, func() {}} {
		r.want("the attributes", r.attrs("early", "late"), "early: access=6 later late: access=6 later")
		r.want("the groups", r.owner("stat -c %g early late | uniq"), fmt.Sprint(otherGroup()))
		next()
	}
}
