package logins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// maxLogin is the size of the largest login file that is kept. Real ones hold a few tokens.
const maxLogin = 1 << 20

// save replaces a login file of the host, at once and for good, and
// reports whether it differed. refuse is as in config.Profile.
func save(path string, content []byte, refuse []string) (changed bool, err error) {
	old, _ := os.ReadFile(path)
	if bytes.Equal(old, content) {
		return false, nil
	} else if len(content) > maxLogin {
		return false, errors.New("it is larger than 1 MiB")
	}
	for _, word := range refuse {
		had := placesOf(word, old)
		if slices.ContainsFunc(placesOf(word, content), func(place string) bool { return !slices.Contains(had, place) }) {
			return false, fmt.Errorf("its new %q entry could name a command; log in that way outside the sandbox", word)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	// Its name is that of a built-in secret, so no view shows it meanwhile.
	file, err := os.CreateTemp(filepath.Dir(path), ".env.agentfs-*")
	if err != nil {
		return false, err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err == nil, err
}

// placesOf returns each entry of a JSON text that has word as a value: its keys, and all that it holds.
// A text that only a more lenient parser would take is one entry, if it may hold the word at all.
func placesOf(word string, text []byte) (places []string) {
	var top any
	if json.Unmarshal(text, &top) != nil {
		if bytes.Contains(text, []byte(word)) || bytes.ContainsRune(text, '\\') {
			return []string{string(text)}
		}
		return nil
	}
	var walk func(keys string, value any)
	walk = func(keys string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				if inner == word {
					places = append(places, fmt.Sprint(keys, value))
				}
				walk(fmt.Sprintf("%s%q", keys, key), inner)
			}
		case []any:
			for _, inner := range value {
				walk(keys, inner)
			}
		}
	}
	walk("", top)
	return places
}
