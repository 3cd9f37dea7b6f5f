package tooltext

import "testing"

func TestTextLeavesOutNothingThatOnlyTheResultHas(t *testing.T) {
	for _, c := range []struct{ tool, fields, want string }{
		{"read_pdf", `"content": "--- Page 1 ---\nHi\n", "metadata": {"total_pages": 3, "title": "A"}`, "[title: A; total_pages: 3]\n--- Page 1 ---\nHi"},
		{"changes", `"changes": [], "ignored": 2`, "not listed: 2 changes that git ignores"},
		{"changes", `"changes": [], "ignored": 0`, "no changes"},
	} {
		r, err := Parse([]byte(`{"success": true, `+c.fields+`}`), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Text(c.tool); got != c.want {
			t.Errorf("%s gave %q, want %q", c.tool, got, c.want)
		}
	}
}
