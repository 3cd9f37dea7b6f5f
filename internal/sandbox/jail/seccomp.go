package jail

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's is that of its low half, which
// is all that the kernel reads of an ioctl's request or a socket's family.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArg0   = 16
	offsetArg1   = 24
)

// x32Bit marks the calls of x86's x32 ABI, which have numbers of their own.
const x32Bit = 0x40000000

type filter []unix.SockFilter

func (f *filter) load(offset uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
}

// skip jumps over some instructions, depending on how the loaded word compares with a value.
func (f *filter) skip(test uint16, value uint32, ifTrue, ifFalse int) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)})
}

func (f *filter) answer(action uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action})
}

// refuse fails the call if the loaded word is one of values.
func (f *filter) refuse(errno unix.Errno, values ...uint32) {
	for _, value := range values {
		f.skip(unix.BPF_JEQ, value, 0, 1)
		f.answer(unix.SECCOMP_RET_ERRNO | uint32(errno))
	}
}

// refuseArgument fails one call if an argument is one of values, and else allows it.
func (f *filter) refuseArgument(call, offset uint32, errno unix.Errno, values ...uint32) {
	f.skip(unix.BPF_JEQ, call, 0, 2*len(values)+2)
	f.load(offset)
	f.refuse(errno, values...)
	f.answer(unix.SECCOMP_RET_ALLOW)
}

func chownCalls() []uint32 {
	calls := []uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}
	if runtime.GOARCH == "amd64" {
		const chown, lchown = 92, 94 // the others have neither
		calls = append(calls, chown, lchown)
	}
	return calls
}

// applySeccomp refuses the calls that reach past namespaces and need no capability.
func applySeccomp() error {
	arch, known := map[string]uint32{
		"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64,
	}[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	var f filter
	f.load(offsetArch)
	f.skip(unix.BPF_JEQ, arch, 1, 0)
	f.answer(unix.SECCOMP_RET_KILL_PROCESS)
	f.load(offsetNumber)
	f.skip(unix.BPF_JGE, x32Bit, 0, 1)
	f.answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
	// These two put bytes into a terminal's input.
	f.refuseArgument(unix.SYS_IOCTL, offsetArg1, unix.EPERM, unix.TIOCSTI, unix.TIOCLINUX)
	// A virtual machine's host is reachable from any network namespace.
	f.refuseArgument(unix.SYS_SOCKET, offsetArg0, unix.EAFNOSUPPORT, unix.AF_VSOCK)
	// Keyrings hold the owner's credentials, and io_uring makes sockets unseen by
	// this filter. ENOSYS sends programs to their fallbacks.
	f.refuse(unix.ENOSYS, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP)
	f.refuse(unix.EPERM, unix.SYS_BPF, unix.SYS_SYSLOG, unix.SYS_USERFAULTFD, unix.SYS_OPEN_BY_HANDLE_AT)
	if os.Geteuid() == 0 {
		// tar, cp -p and installers take root for one who can give files away, and fail if it cannot.
		f.refuse(0, chownCalls()...)
	}
	f.answer(unix.SECCOMP_RET_ALLOW)
	return f.install()
}

func (f filter) install() error {
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	// Before Linux 5.16, a filter without this flag slows every process under it.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
