package conn

// From enum fuse_opcode.
const (
	opRead      = 15
	opWrite     = 16
	opFsync     = 20
	opInit      = 26
	opFsyncDir  = 30
	opInterrupt = 36
)

var opcodes = [...]string{
	1: "LOOKUP", 2: "FORGET", 3: "GETATTR", 4: "SETATTR", 5: "READLINK", 6: "SYMLINK", 8: "MKNOD", 9: "MKDIR",
	10: "UNLINK", 11: "RMDIR", 12: "RENAME", 13: "LINK", 14: "OPEN", opRead: "READ", opWrite: "WRITE", 17: "STATFS",
	18: "RELEASE", opFsync: "FSYNC", 21: "SETXATTR", 22: "GETXATTR", 23: "LISTXATTR", 24: "REMOVEXATTR", 25: "FLUSH",
	opInit: "INIT", 27: "OPENDIR", 28: "READDIR", 29: "RELEASEDIR", opFsyncDir: "FSYNCDIR", 35: "CREATE",
	opInterrupt: "INTERRUPT", 39: "IOCTL", 40: "POLL", 42: "BATCH_FORGET", 43: "FALLOCATE", 44: "READDIRPLUS",
	45: "RENAME2", 46: "LSEEK", 47: "COPY_FILE_RANGE", 51: "TMPFILE", 52: "STATX", 53: "",
}

// Requests counts the requests so far by kind.
func (c *Conn) Requests() map[string]uint64 {
	counts := map[string]uint64{}
	for opcode, name := range opcodes {
		if name == "" {
			name = "OTHER"
		}
		if count := c.counts[opcode].Load(); count > 0 {
			counts[name] += count
		}
	}
	return counts
}
