package screen

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can still replace.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func drawn(t interface{ Cleanup(func()) }, columns, rows int, output string) *Screen {
	s := New(columns, rows, func([]byte) {})
	t.Cleanup(s.Close)
	s.Write([]byte(output))
	return s
}

func TestARedrawnScreenIsTheSameScreen(t *testing.T) {
	pieces := []string{
		"text", "wide 世界", "\r\n", "\r\n\r\n\r\n", "\x1b[31;1m", "\x1b[m", "\x1b[2;3H", "\x1b[K", "\x1b[2J", "\x1b[A", "\t",
		"\x1b[?1049h", "\x1b[?1049l", "\x1b[?25l", "\x1b[?2004h", "\x1b[?1000;1006h", "\x1b[?1000l", "\x1b[>1u", "\x1b[<u", "\x1b[>4;2m",
	}
	rapid.Check(t, func(t *rapid.T) {
		output := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "output"), "")
		s := drawn(t, 120, 5, output)
		again := drawn(t, 120, 5, s.Redraw())
		if got, want := again.Redraw(), s.Redraw(); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestARedrawRestoresWhatTheProgramExpectsOfItsInput(t *testing.T) {
	redraw := drawn(t, 20, 5, "\x1b[?2004h\x1b[?1000h\x1b[?1000l\x1b[>1u\x1b[>4;2m\x1b[2;4r").Redraw()
	for sequence, want := range map[string]bool{"[?2004h": true, "[?1000h": false, "[>1u": true, "[>4;2m": true, "[2;4r": true} {
		if strings.Contains(redraw, sequence) != want {
			t.Errorf("%s in %q is not %t", sequence, redraw, want)
		}
	}
}

func TestASmallerScreenKeepsTheCursorsLine(t *testing.T) {
	s := drawn(t, 20, 5, "1\r\n2\r\n3\r\n4\r\n$ ")
	s.Resize(20, 2)
	s.Write([]byte("ls"))
	if text, redraw := s.Text(), s.Redraw(); text != "4\n$ ls\n" || !strings.Contains(redraw, "3") {
		t.Errorf("it shows %q, and is drawn by %q", text, redraw)
	}
}

func TestAQuestionIsAnswered(t *testing.T) {
	answers := make(chan []byte, 1)
	s := New(20, 5, func(answer []byte) { answers <- answer })
	defer s.Close()
	s.Write([]byte("abc\x1b[6n"))
	if answer := string(<-answers); answer != "\x1b[1;4R" {
		t.Errorf("got %q", answer)
	}
}

func TestAnyOutputLeavesAScreenThatWorks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t, 10, 4, "")
		number := rapid.SampledFrom([]int{0, 1, 2, 5, 6, 69, 1000, 1 << 30})
		for range 20 {
			prefix, final := rapid.SampledFrom([]string{"", "?"}).Draw(t, "prefix"), rapid.ByteRange('@', '~').Draw(t, "final")
			s.Write(fmt.Appendf(nil, "x\x1b[%s%d;%d%c", prefix, number.Draw(t, "first"), number.Draw(t, "second"), final))
			s.Resize(rapid.IntRange(9, 10).Draw(t, "columns"), rapid.IntRange(3, 4).Draw(t, "rows"))
		}
		s.Redraw()
		s.Write([]byte("\x1bcsound"))
		if text := s.Text(); text != "sound\n" {
			t.Fatalf("it shows %q", text)
		}
	})
}

func TestPlainText(t *testing.T) {
	for output, want := range map[string]string{
		"one\r\n\r\n\x1b[31mtwo €\x1b[m\r\n":       "one\n\ntwo €\n",
		"10%\r20%\r\x1b[Kdone\r\n":                 "10%\n20%\ndone\n",
		"a\x1b[1Cb\x1b[9Gc\x1b[5;1Hd":              "a b c\nd",
		"\x1b]52;c;ZXZpbA==\a\x1b[6n\a\u009bok\tx": "ok\tx",
	} {
		plain, got := NewPlain(), ""
		for i := range len(output) {
			got += plain.Text(output[i : i+1])
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", output, got, want)
		}
	}
}

func TestLeavingEndsTheAlternateScreenOnlyIfItIsOn(t *testing.T) {
	for output, want := range map[string]bool{"": false, "\x1b[?25;1049h": true, "\x1b[?1049h\x1b[?1049l": false} {
		shown := NewShown()
		shown.Follow(output)
		if strings.Contains(shown.Leave(true), "[?1049l") != want {
			t.Errorf("after %q, it is not %t", output, want)
		}
	}
}
