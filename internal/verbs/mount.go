package verbs

import "github.com/agentfs-go/agentfs/ctl"

// Mount answers once the view is ready. With ?stream, the view lasts only as long as the call.
func Mount(c *Call, request ctl.MountRequest) (any, error) {
	greeted := c.Settings.Get().Greeted
	if _, err := c.soundRules(); err != nil {
		return nil, err
	}
	m, fresh, err := c.Mounts.ForOwner(request)
	if err != nil {
		return nil, err
	}
	if fresh {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "mount", Detail: m.Dir})
	}
	warnings, _ := c.Begin() // a file that broke this instant leaves the last good rules in force
	if greeted {
		warnings = append(warnings, c.trackedWarning()...)
	}
	mounted := ctl.Mounted{Mountpoint: m.Dir, Warnings: warnings}
	if !c.Flag("stream") {
		return mounted, nil
	}
	_ = c.Stream.Send(mounted) // a client that has gone ends Ctx
	select {
	case <-m.Done():
	case <-c.Ctx.Done():
	}
	if !fresh {
		return nil, nil
	}
	return nil, c.Mounts.GiveUp(m)
}

// Unmount unmounts every root.
func Unmount(c *Call, request ctl.UnmountRequest) (ctl.Mounted, error) {
	was, err := c.Mounts.UnmountAll(request.Force)
	if err == nil && was != "" {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "unmount", Detail: was})
	}
	return ctl.Mounted{Mountpoint: was}, err
}

// Requests counts what the kernel has asked of the workspace's mount, by opcode.
func Requests(c *Call, _ struct{}) (any, error) {
	return map[string]any{"requests": c.Roots.Workspace().Requests()}, nil
}
