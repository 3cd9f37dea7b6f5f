package land

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

// guards are the extended attributes that say who may use a file. The view does not show them.
// A file's capabilities are not among them: the kernel too drops those at a write.
var guards = []string{accessACL, defaultACL, "security.selinux"}

// Xattrs returns the user attributes and the guards of a workspace file, or nil.
func (p *Plan) Xattrs(path string) (attrs map[string]string, err error) {
	fd, st, err := p.root.OpenPath(path)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if !st.IsRegular() && !st.IsDir() {
		return nil, nil
	}
	// By way of /proc, since an ACL can be read where its file cannot.
	file := "/proc/self/fd/" + strconv.Itoa(fd)
	if size, err := unix.Listxattr(file, nil); errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil, nil
	}
	buffer := make([]byte, 64<<10) // XATTR_LIST_MAX and XATTR_SIZE_MAX
	size, err := unix.Listxattr(file, buffer)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if !strings.HasPrefix(name, host.XattrPrefix) && !slices.Contains(guards, name) {
			continue
		}
		if size, err := unix.Getxattr(file, name, buffer); err == nil {
			attrs = with(attrs, name, string(buffer[:size]))
		}
	}
	return attrs, nil
}

// with returns a copy of some attributes that has one more.
func with(attrs map[string]string, name, value string) map[string]string {
	more := map[string]string{}
	maps.Copy(more, attrs)
	more[name] = value
	return more
}

// Inherit gives a file the guards of a workspace file and, if all is set, its user attributes too.
func (p *Plan) Inherit(file *File, path string, all bool) error {
	attrs, err := p.Xattrs(path)
	for name, value := range attrs {
		if all || slices.Contains(guards, name) {
			file.Xattrs = with(file.Xattrs, name, value)
		}
	}
	return err
}

// passDefaults gives each new file the default ACL of its folder, as the kernel does for one that is made in place.
func (p *Plan) passDefaults(paths []string) error {
	defaults := map[string]string{} // by directory
	for _, path := range paths {
		file, dir := p.puts[path], host.Parent(path)
		if file == nil || !file.New {
			continue
		}
		acl, known := defaults[dir]
		if !known {
			st, err := p.root.Stat(dir)
			var attrs map[string]string
			if st.IsDir() {
				attrs, err = p.Xattrs(dir)
			} else if made := p.puts[dir]; made != nil {
				attrs = made.Xattrs
			}
			if err != nil {
				return err
			}
			acl = attrs[defaultACL]
			defaults[dir] = acl
		}
		if acl == "" {
			continue
		}
		if file.Xattrs = with(file.Xattrs, accessACL, acl); file.IsDir() {
			file.Xattrs[defaultACL] = acl
		}
	}
	return nil
}

// setXattrs leaves out a guard that this user may not set, or that names someone unknown here.
func setXattrs(fd int, attrs map[string]string) error {
	// Backward, so that the user attributes are set before an ACL takes the right to.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(attrs))) {
		err := unix.Fsetxattr(fd, name, []byte(attrs[name]), 0)
		refused := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EINVAL)
		if err != nil && !errors.Is(err, unix.ENOTSUP) && (!refused || !slices.Contains(guards, name)) {
			return err
		}
	}
	return nil
}
