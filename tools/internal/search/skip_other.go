//go:build !amd64

package search

func (f *finder) skip(data []byte) int { return f.skipBytewise(data) }
