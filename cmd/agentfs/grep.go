package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/tooltext"
)

func init() { register("grep", groupTools, grepCommand) }

func grepCommand(a *app) *cobra.Command {
	var literal, sensitive, noIgnore, namesOnly bool
	var encoding string
	var globs []string
	var context, perFile, most int
	cmd := &cobra.Command{
		Use:   "grep PATTERN [PATH]",
		Short: "Search the files of the overlay",
		Long: `Print the lines that match a regular expression (RE2), in either case, in PATH or the
current folder. It searches dotfiles, and leaves out .git, binary files and what git
ignores. The exit status is 1 if nothing matches. This is the grep tool.
Lines are always numbered: as in every command, -n names the overlay and -C the workspace.`,
		Example: `  agentfs grep 'func \w+Handler' internal
  agentfs grep -F -g '*.md' -- --dry-run`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.position()
			if err != nil {
				return err
			}
			if namesOnly {
				perFile, context = 1, 0
			}
			r, err := a.call(cmd, "grep", tooltext.Arguments{
				"pattern": args[0], "path": at.Path(append(args, ".")[1]), "literal": literal, "case_sensitive": sensitive,
				"file_pattern": globs, "respect_git_ignore": !noIgnore, "context_lines": context, "max_per_file": perFile, "max_matches": most,
				"encoding": unlessZero(encoding),
			})
			if err == nil && !a.json {
				err = printMatches(r, at.Here, namesOnly)
			}
			if err == nil && len(r.Matches) == 0 {
				// In "grep -n word file", as fingers type it, the word names an overlay and the file is the pattern.
				if _, missing := os.Lstat(args[0]); missing == nil && len(args) == 1 && cmd.Flags().Changed("name") {
					fmt.Fprintf(os.Stderr, "agentfs: no match for %q in the overlay %q\nhint: -n names the overlay; lines are always numbered\n", args[0], a.name)
				}
				return exitError{status: exitFailed}
			}
			return err
		},
	}
	cmd.SetFlagErrorFunc(dashesMayBeText)
	flags := cmd.Flags()
	flags.BoolVarP(&literal, "fixed-strings", "F", false, "take PATTERN as plain text")
	flags.BoolVarP(&sensitive, "case-sensitive", "s", false, "tell upper case from lower")
	flags.BoolP("ignore-case", "i", false, "match either case, which is the default")
	flags.StringArrayVarP(&globs, "glob", "g", nil, "search only files that match `GLOB`; with a leading !, leave them out")
	flags.BoolVar(&noIgnore, "no-ignore", false, "search what git ignores too")
	flags.BoolVarP(&namesOnly, "files-with-matches", "l", false, "print only the names of the files")
	flags.IntVar(&context, "context", 0, "show `N` lines before and after each match")
	flags.IntVarP(&perFile, "max-per-file", "m", 50, "show at most `N` matches in a file")
	flags.IntVar(&most, "max-matches", 500, "show at most `N` matches in all")
	cmd.MarkFlagsMutuallyExclusive("case-sensitive", "ignore-case")
	encodingFlag(cmd, &encoding)
	a.jsonFlag(cmd)
	return cmd
}

// printMatches names files from the folder here, so that the names can be typed back.
func printMatches(r *tooltext.Result, here string, namesOnly bool) error {
	name := func(file string) string {
		if relative, err := filepath.Rel(here, file); err == nil {
			file = relative
		}
		return display.Escape(file)
	}
	// As with any grep, binary files go without saying.
	if slices.ContainsFunc(r.Skipped, func(s tooltext.Skipped) bool { return s.Reason != "binary" }) {
		fmt.Fprintln(os.Stderr, "agentfs:", r.SkippedFiles())
	}
	if r.Note != "" {
		display.Warn(os.Stderr, r.Note)
	}
	text, cut := r.Grep(name), r.Truncated
	if namesOnly {
		var names strings.Builder
		for _, m := range r.Matches {
			names.WriteString(name(m.File) + "\n")
		}
		text, cut = names.String(), len(r.Matches) < r.FilesMatched
	}
	if cut && len(r.Matches) < r.TotalMatches {
		text += fmt.Sprintf("%d of %d matches are shown: for the rest, raise --max-matches and --max-per-file\n", len(r.Matches), r.TotalMatches)
	} else if cut {
		text += "hint: " + r.Hint + "\n"
	}
	if cut {
		text += tooltext.Truncated
	}
	return printText(text)
}
