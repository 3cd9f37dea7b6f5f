package rules

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/policy"
)

// ChoosePolicy turns the FILE of --policy into the path that the daemon reads. It may be a link.
func ChoosePolicy(typed string) (string, error) { return absolute(typed) }

// ForClient returns the further rules of a client with --read-only, or with a --policy file, as that is now.
func (r *Rules) ForClient(place layout.Place, readOnly bool, file string) ([]*policy.Source, error) {
	var ceiling *policy.Source
	if readOnly {
		ceiling = policy.Ceiling(policy.Read, policy.Reason{Kind: "rule", Pattern: "*", File: "--read-only"})
	}
	if file == "" {
		return []*policy.Source{ceiling}, nil
	}
	if !filepath.IsAbs(file) {
		return nil, problem.Usage("", "the policy file's path is not absolute")
	}
	if err := checkOutOfReach(place, "--policy", file, r.Config.Roots); err != nil {
		return nil, err
	}
	source, err := config.ClientPolicy(file)
	return []*policy.Source{ceiling, source}, err
}

// Guard has the overlay's sandboxes mask the FILE of a --policy from now on.
func (s *Store) Guard(file string) error {
	if slices.Contains(s.Settings.Get().ClientPolicies, file) {
		return nil
	}
	return s.Settings.Save(func(saved *settings.Settings) {
		saved.ClientPolicies = append(slices.Clip(saved.ClientPolicies), file)
	})
}

// ClientPolicies returns those files that a --policy of one of the workspace's overlays has named, and that still exist.
func ClientPolicies(place layout.Place) (files []string) {
	for _, overlay := range append(siblings(place), place) {
		saved, _ := settings.Read(overlay) // whoever opens the overlay reports what is wrong with them
		for _, file := range saved.ClientPolicies {
			if _, err := os.Stat(file); err == nil {
				files = append(files, file)
			}
		}
	}
	return files
}
