package tooltext

// RunCommand is the tool that a socket made with --exec adds.
const RunCommand = "run_command"

func (r *Result) ran(out *lines) {
	out.add(r.Stdout)
	if r.Stderr != "" {
		out.add("stderr:\n" + r.Stderr)
	}
	switch {
	case r.TimedOut:
		out.add("timed out, and was ended with all that it started")
	case r.ExitCode != nil:
		out.addf("exit code: %d", *r.ExitCode)
	default:
		out.addf("running in the background, with the id %s", r.ID)
	}
}
