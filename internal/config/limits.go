package config

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/agentfs-go/agentfs/policy"
)

// Limits is the [limits] table. Every field is a whole number, and 0 means the default.
type Limits struct {
	OverlaySize    Size `toml:"overlay_size"` // the content that an overlay may hold
	WriteSize      Size `toml:"write_size"`   // one write_file call
	EditSize       Size `toml:"edit_size"`    // a file that update_file or apply_patch changes
	PatchSize      Size `toml:"patch_size"`
	PatternSize    Size `toml:"pattern_size"`  // a regular expression or glob
	SearchSize     Size `toml:"search_size"`   // the largest file that grep searches
	DocumentSize   Size `toml:"document_size"` // a PDF or an image
	RequestSize    Size `toml:"request_size"`  // a tool call's JSON
	CallSeconds    int  `toml:"call_seconds"`
	ObserveSeconds int  `toml:"observe_seconds"` // a call that reads a PDF or asks a model
}

func (l Limits) check(doc *policy.Document, table string) error {
	for field, value := range reflect.ValueOf(l).Fields() {
		if key := field.Tag.Get("toml"); value.Int() < 0 {
			return doc.Fault(table+key, key+" is negative", "leave it out for the default")
		}
	}
	return nil
}

// Size is a number of bytes. The file may give it as a number, or as in "512 MiB" and "1.5GB".
type Size int64

// UnmarshalText reads a number and a unit. kB, MB, GB and TB count in
// thousands; KiB and K, MiB and M and so on count in 1024s.
func (s *Size) UnmarshalText(text []byte) error {
	whole := strings.ToUpper(strings.TrimSpace(string(text)))
	digits := strings.TrimRightFunc(whole, unicode.IsLetter)
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	unit := whole[len(digits):]
	known := unit == "" || unit == "B"
	for i, prefix := range []string{"K", "M", "G", "T"} {
		switch unit {
		case prefix, prefix + "IB":
			number, known = number*math.Pow(1024, float64(i+1)), true
		case prefix + "B":
			number, known = number*math.Pow(1000, float64(i+1)), true
		}
	}
	if err != nil || !known || math.Abs(number) >= math.MaxInt64 || number > 0 && number < 1 {
		return fmt.Errorf(`%.40q is not a size such as "512 MiB" or "1.5 GB"`, text)
	}
	*s = Size(number)
	return nil
}
