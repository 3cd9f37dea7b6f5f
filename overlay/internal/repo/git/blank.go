package git

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

var longNames = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*"?sha256`)

// Blank makes an empty repository with the object format and the shallow boundary of another, whose files like reads.
func Blank(dir string, like ReadFile) (Repo, error) {
	files := map[string]string{"HEAD": "ref: refs/heads/main\n"}
	if config, _ := like("config"); longNames.Match(config) {
		files["config"] = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	if shallow, err := like("shallow"); err == nil {
		files["shallow"] = string(shallow)
	}
	err := errors.Join(os.MkdirAll(dir+"/objects", 0o700), os.MkdirAll(dir+"/refs", 0o700))
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return Repo{Dir: dir, Common: dir}, err
}
