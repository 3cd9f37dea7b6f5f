package daemon

import (
	"cmp"
	"fmt"
	"net/url"
	"os"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// giveWay stops a daemon of another build than the caller's, so that the command starts its own.
// One that is in use serves the caller all the same: an upgrade must not keep the owner from the
// work of an agent that is still running.
// Preconditions: the call has not been admitted.
func (d *daemon) giveWay(c *call) error {
	c.w.Header().Set(header.Build, layout.Build())
	// A caller that names no build is not a command, and could not start another daemon.
	if build := c.request.Header.Get(header.Build); build == "" || build == layout.Build() {
		return nil
	}
	if d.life.stopIfSoonIdle() {
		return errStopping
	}
	c.warn("the overlay's daemon (pid %d) runs another version of agentfs, and answers as that one does; "+
		"it is replaced once nothing uses it", os.Getpid())
	return nil
}

// heedHeaders takes the policy flags, the model key and the like from an owner's command.
func (d *daemon) heedHeaders(c *call) error {
	headers := c.request.Header
	if query := headers.Get(header.Flags); query != "" {
		flags, err := rules.ParseFlags(query)
		if err == nil {
			err = verbs.SetFlags(&c.Call, flags)
		}
		if err != nil {
			return err
		}
	}
	if key := headers.Get(header.ModelKey); key != "" {
		d.tools.SetModelKey(d.Rules.Now().Config.Model.APIKeyEnv, key)
	}
	if alias, given := c.pathIn(header.Alias); given && alias != "" {
		d.Roots.Workspace().AddAlias(alias)
	}
	if usual, given := c.pathIn(header.UsualConfig); given {
		d.compareConfig(c, usual)
	}
	c.socket.tools.AutoCommit = headers.Get(ctl.HeaderAutoCommit) != ""
	return nil
}

// compareConfig tells a caller whose config is not the one in force. The daemon keeps its own:
// agents may be at work under it, and the caller's may be the laxer.
func (d *daemon) compareConfig(c *call, usual string) {
	now := d.Rules.Now()
	view := d.Roots.Workspace().Mountpoint()
	inView := view != "" && layout.Holds(view, usual) // which this process must not touch
	if inView || now.IgnoresConfig(usual) {
		c.warn("your config (%s) is not in force: the overlay's daemon started under another (%s). "+
			"`agentfs stop` ends that daemon, and --config FILE gives the overlay one config for all commands",
			cmp.Or(usual, "none"), cmp.Or(now.Config.Path, "none"))
	}
}

func (c *call) pathIn(name string) (path string, given bool) {
	path, err := url.PathUnescape(c.request.Header.Get(name))
	return path, err == nil && len(c.request.Header.Values(name)) > 0
}

func (c *call) warnAll(warnings []string) {
	for _, warning := range warnings {
		c.warn("%s", warning)
	}
}

// warn adds a warning to an answer that has not begun.
func (c *call) warn(format string, args ...any) {
	c.w.Header().Add(header.Warning, url.PathEscape(fmt.Sprintf(format, args...)))
}
