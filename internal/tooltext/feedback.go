package tooltext

import "github.com/agentfs-go/agentfs/internal/display"

func (r *Result) feedback(out *lines) {
	if len(r.Comments) == 0 {
		out.add("no open comments")
		return
	}
	page := display.NewPage(out)
	page.Comments(r.Comments)
	_ = page.Close() // a builder takes all
}
