package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
)

// colorChoice is the value of --color.
type colorChoice string

func (c *colorChoice) String() string { return string(*c) }
func (c *colorChoice) Type() string   { return "WHEN" }

func (c *colorChoice) Set(value string) error {
	if value != "auto" && value != "always" && value != "never" {
		return errors.New("choose auto, always or never")
	}
	*c = colorChoice(value)
	return nil
}

// pagerFlags gives a verb with long output a pager, --no-pager and --color.
func (a *app) pagerFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.noPager, "no-pager", false, "do not use a pager on a terminal")
	cmd.Flags().Var(&a.color, "color", "use colours: auto, always or never")
	cmd.Flags().Lookup("color").NoOptDefVal = "always"
	completeFlag(cmd, "color", "auto", "always", "never")
}

// page returns stdout as a page that knows where the user stands.
func (a *app) page() *display.Page {
	page := display.Stdout()
	if a.color == "always" || a.color == "never" {
		page.Color = a.color == "always"
	}
	if at, err := a.position(); err == nil && a.root == "" {
		page.Here = at.Here
	}
	page.Flags, page.Root = a.nameFlag(), a.root
	return page
}

// nameFlag is what a suggested command needs to mean this overlay.
func (a *app) nameFlag() string {
	if a.name != "" && a.name != cmp.Or(os.Getenv("AGENTFS_NAME"), layout.DefaultName) {
		return " -n " + a.name
	}
	return ""
}

// show prints value with --json, and else lets write describe it.
func (a *app) show(value any, write func(*display.Page)) error {
	if a.json {
		return printJSON(value)
	}
	page := a.page()
	write(page)
	return page.Close()
}

// paginate sends a page through the pager, unless --no-pager was given.
func (a *app) paginate(page *display.Page) {
	if !a.noPager {
		page.Paginate()
	}
}

// say is show for one line of text.
func (a *app) say(value any, format string, args ...any) error {
	return a.show(value, func(page *display.Page) { page.Line("%s", display.Escape(fmt.Sprintf(format, args...))) })
}
