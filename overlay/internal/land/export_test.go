package land

import (
	"strings"

	"golang.org/x/sys/unix"
)

// The flaws of a filesystem that tests can ask for, joined by "+".
const (
	NoFlags          = "no-flags"
	PlainExchange    = "plain-exchange"
	IgnoredNoReplace = "ignored-noreplace"
	NoLinks          = "no-links"
)

// SetFlaws gives every filesystem these flaws, and no others.
func SetFlaws(flaws string) {
	renameat2 = func(fromDir int, from string, toDir int, to string, flags uint) error {
		switch {
		case strings.Contains(flaws, NoFlags):
			return unix.EINVAL
		case strings.Contains(flaws, PlainExchange) && flags == unix.RENAME_EXCHANGE,
			strings.Contains(flaws, IgnoredNoReplace) && flags == unix.RENAME_NOREPLACE:
			flags = 0
		}
		return unix.Renameat2(fromDir, from, toDir, to, flags)
	}
	linkat = unix.Linkat
	if strings.Contains(flaws, NoLinks) {
		linkat = func(int, string, int, string, int) error { return unix.EPERM }
	}
}
