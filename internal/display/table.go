package display

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Table prints rows of cells in columns, escaped.
func (p *Page) Table(rows [][]string) {
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Escape(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = table.Flush() // the page's own Flush reports a failed write
}
