package journal_test

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"golang.org/x/sys/unix"
)

// settled reads a payload that is a number as an offset.
func settled(payload []byte) int64 {
	offset, _ := strconv.ParseInt(string(payload), 10, 64)
	return offset
}

// build returns a journal, and the offset at which each frame ends.
func build(payloads ...string) (image []byte, ends []int) {
	image = journal.Header()
	for _, payload := range payloads {
		image = journal.AppendFrame(image, []byte(payload))
		ends = append(ends, len(image))
	}
	return image, ends
}

func read(image []byte) (payloads []string, err error) {
	frames, err := journal.Parse(image, settled)
	for _, frame := range frames {
		payloads = append(payloads, string(frame.Payload))
	}
	return payloads, err
}

func TestATornEndIsDropped(t *testing.T) {
	payloads := []string{"one", "s", strings.Repeat("long", 200), "four"}
	image, ends := build(payloads...)
	for size := len(journal.Header()); size <= len(image); size++ {
		whole, _ := slices.BinarySearch(ends, size+1)
		for _, junk := range []string{"", "\xff\xfejunk", strings.Repeat("\x01", 600)} {
			got, err := read(append(image[:size:size], junk...))
			if err != nil || !slices.Equal(got, payloads[:whole]) {
				t.Fatalf("cut at %d, with %d bytes of junk: %d frames, want %d; %v", size, len(junk), len(got), whole, err)
			}
		}
	}
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	image, ends := build("one", "two", "three")
	for bit := range 8 * len(image) {
		flipped := bytes.Clone(image)
		flipped[bit/8] ^= 1 << (bit % 8)
		got, err := read(flipped)
		if inLast := bit/8 >= ends[1]; inLast && (err != nil || len(got) != 2) {
			t.Fatalf("byte %d, in the last frame: %q, %v", bit/8, got, err)
		} else if !inLast && !errors.Is(err, journal.ErrDamaged) && !errors.Is(err, journal.ErrNewerFormat) {
			t.Fatalf("byte %d: %q, %v", bit/8, got, err)
		}
	}
}

// A disk may take a later sector of the journal and lose an earlier one, or keep that as it was at the last sync.
func TestAHoleIsDamageOnlyBeforeASync(t *testing.T) {
	filler := strings.Repeat("x", 440)
	for name, hole := range map[string]func(image []byte, from int){
		"a whole sector":       func(image []byte, _ int) { clear(image[512:1024]) },
		"the rest of a sector": func(image []byte, from int) { clear(image[from:512]) },
	} {
		image, ends := build(filler, "s", filler, filler, filler, "last")
		hole(image, ends[1])
		if got, err := read(image); err != nil || len(got) != 2 {
			t.Errorf("%s: %d frames, %v", name, len(got), err)
		}
		if got, err := read(journal.AppendFrame(image, []byte(strconv.Itoa(ends[1])))); err != nil || len(got) != 2 {
			t.Errorf("%s, just after what was synced: %d frames, %v", name, len(got), err)
		}
		if _, err := read(journal.AppendFrame(image, []byte(strconv.Itoa(ends[2])))); !errors.Is(err, journal.ErrDamaged) {
			t.Errorf("%s, in what was synced: %v", name, err)
		}
		if _, err := journal.Parse(image, nil); !errors.Is(err, journal.ErrDamaged) {
			t.Errorf("%s, in a file that was written whole: %v", name, err)
		}
	}
}

// The disk may fill while the overlay is idle, so the reserve cannot wait for the next frame.
func TestAJournalHasItsReserveFromTheStart(t *testing.T) {
	path := t.TempDir() + "/journal"
	image, ends := build("one", "torn")
	check := func(w *journal.Writer, err error) {
		t.Helper()
		var st unix.Stat_t
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(w.Close(), unix.Stat(path, &st)); err != nil || st.Size != w.Size() || st.Blocks*512 < 256<<10 {
			t.Fatalf("%d bytes in %d blocks, %v", st.Size, st.Blocks, err)
		}
	}
	check(journal.Create(path, image))
	check(journal.Open(path, int64(ends[0])))
}

func FuzzParse(f *testing.F) {
	image, _ := build("one", "s", "three")
	f.Add(image)
	f.Add(image[:len(image)-2])
	f.Add(slices.Concat(image, make([]byte, 1024), journal.AppendFrame(nil, []byte("late"))))
	f.Fuzz(func(t *testing.T, image []byte) {
		payloads, err := read(image)
		if err != nil {
			if !errors.Is(err, journal.ErrDamaged) && !errors.Is(err, journal.ErrNewerFormat) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return
		}
		if again, _ := build(payloads...); !bytes.HasPrefix(image, again) {
			t.Fatalf("the frames %q are not the start of the file", payloads)
		}
	})
}
