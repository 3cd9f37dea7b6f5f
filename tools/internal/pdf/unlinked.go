//go:build agentfs_nopdf

package pdf

// Linked reports whether this program has the engine.
const Linked = false
