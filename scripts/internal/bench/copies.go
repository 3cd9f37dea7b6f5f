package main

import "time"

func copyRuns(b *bench) {
	defer b.remove(b.tree)
	first := b.time(b.tree, "agentfs", "run", "--copy", "--", "true")
	compare("the first run --copy -- true", 1, trial{"agentfs", func() time.Duration { return first }})
	compare("run --copy -- true", 8*b.rounds+1,
		b.trial("git status", b.tree, "git", "status"), b.trial("agentfs", b.tree, "agentfs", "run", "--copy", "--", "true"))

	untar := func(name string, prefix ...string) trial {
		return trial{name, func() time.Duration {
			defer b.sh(b.dir, "agentfs -C empty remove --force default; rm -rf empty; sync")
			b.sh(b.dir, "mkdir empty; agentfs -C empty run --copy -- true; sync")
			return b.time(b.dir+"/empty", append(prefix, "tar", "xf", b.dir+"/tree.tar")...)
		}}
	}
	compare("untar, and taking it in", b.rounds, untar("real disk"),
		untar("agentfs -q", "agentfs", "run", "--copy", "-q", "--"), untar("with the summary", "agentfs", "run", "--copy", "--"))
}
