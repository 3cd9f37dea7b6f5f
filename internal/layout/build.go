package layout

import (
	"io"
	"os"
	"strconv"
	"sync"
)

// Self names this binary, even after an upgrade has replaced its file.
const Self = "/proc/self/exe"

// Build identifies this binary. The first page of an ELF file holds the linker's build ID.
var Build = sync.OnceValue(func() string {
	file, err := os.Open(Self)
	if err != nil {
		return "unknown"
	}
	defer file.Close()
	page := make([]byte, 4096)
	_, _ = file.Read(page)
	size, _ := file.Seek(0, io.SeekEnd)
	return hash(string(page) + strconv.FormatInt(size, 10))
})
