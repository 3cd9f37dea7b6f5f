package daemon

func init() { route(forOwner, "POST /v1/requests", takes((*Daemon).requests)) }

// requests counts what the kernel has asked of the workspace's mount, by opcode.
func (d *Daemon) requests(*call, struct{}) (any, error) {
	counts := map[string]uint64{}
	if m := d.workspace.mount.Load(); m != nil {
		counts = m.server.Requests()
	}
	return map[string]any{"requests": counts}, nil
}
