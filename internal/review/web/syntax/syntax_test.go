package syntax

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestClasses(t *testing.T) {
	for _, test := range [][3]string{
		{"a.go", `if f(1) { "\"//" } // if`, `kk.f.n....ssssss...ccccc`},
		{"a.go", "/* a\nb */ x.type", "ccccccccc......."},
		{"a.rs", `&'a str, b: &'a T, 'x'`, `...................sss`},
		{"run", "#!/bin/sh\nif $# #x", "ccccccccc.kk....cc"},
		{"a.json", `{"a": "b"}`, `.ttt..sss.`},
		{"a.yml", `a-b: it's 1`, `ttt.......n`},
		{"a.html", `<a b="c">it's</a>`, `.t.n.sss.......t.`},
		{"a.unknown", `if "x"`, `......`},
	} {
		var got strings.Builder
		for _, class := range Classes(test[0], []byte(test[1])) {
			got.WriteString((class.String() + ".")[:1])
		}
		if got.String() != test[2] {
			t.Errorf("%s:\n%q\n%q, want\n%q", test[0], test[1], got.String(), test[2])
		}
	}
}

func TestNoSpanEndsInsideACharacter(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(1, 1)), strings.Split("é 世 \\ \" ' ` # // /* */ < > - \n a 1 :", " ")
	for name := range languages() {
		var text []byte
		for range 300 {
			text = append(text, parts[random.IntN(len(parts))]...)
		}
		classes := Classes(name, text)
		for i := range text {
			if !utf8.RuneStart(text[i]) && classes[i] != classes[i-1] {
				t.Fatalf("%s: %q is split at %d", name, text, i)
			}
		}
	}
}
