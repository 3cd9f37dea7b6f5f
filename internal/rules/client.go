package rules

import (
	"path/filepath"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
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
