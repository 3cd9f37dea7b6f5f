package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/tooltext"
)

func init() { register("observe", groupTools, observeCommand) }

type observeFlags struct {
	question, password, output string
	pages                      pageList
	dpi, maxChars              int
}

// pageList is a flag of numbers and ranges, which is how the tools' hints name pages.
type pageList []int

func (p *pageList) Type() string   { return "LIST" }
func (p *pageList) String() string { return strings.Trim(fmt.Sprint([]int(*p)), "[]") }

func (p *pageList) Set(list string) error {
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, err := strconv.ParseUint(from, 10, 16)
		last, failed := strconv.ParseUint(to, 10, 16)
		if err != nil || failed != nil || first == 0 || last < first {
			return errors.New("write pages from 1, as in 1,3-5")
		}
		for page := first; page <= last; page++ {
			*p = append(*p, int(page))
		}
	}
	return nil
}

func observeCommand(a *app) *cobra.Command {
	var f observeFlags
	cmd := &cobra.Command{
		Use:   "observe PATH... [-q QUESTION]",
		Short: "Read a PDF's text, or ask a model about images and pages",
		Long: `Print the text of PDFs, or ask the model in the owner's config about images, or with -q
about the pages of PDFs. A name that ends in .pdf is taken for a PDF. With no model
configured nothing is sent anywhere: the images are listed, and --output saves them.`,
		Example: `  agentfs observe report.pdf --pages 1,3-5
  agentfs observe before.png after.png -q 'What changed?'
  agentfs observe report.pdf --output /tmp/pages`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.position()
			if err != nil {
				return err
			}
			for i := range args {
				args[i] = at.Path(args[i])
			}
			isPDF := func(name string) bool { return strings.EqualFold(filepath.Ext(name), ".pdf") }
			if images := slices.DeleteFunc(slices.Clone(args), isPDF); len(images) > 0 {
				err = f.observe(cmd, a, "observe_images", tooltext.Arguments{"image_paths": images, "question": f.question})
			}
			for _, name := range args {
				if err != nil || !isPDF(name) {
					continue
				}
				tool, arguments := "read_pdf", tooltext.Arguments{"pdf_path": name, "page_numbers": []int(f.pages), "password": f.password}
				if f.question == "" && f.output == "" {
					arguments["max_chars"] = unlessZero(f.maxChars)
				} else {
					tool, arguments["question"], arguments["dpi"] = "observe_pdf_screenshots", f.question, unlessZero(f.dpi)
				}
				err = f.observe(cmd, a, tool, arguments)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.question, "question", "q", "", "what to ask the model")
	flags.Var(&f.pages, "pages", "only these pages of a PDF, such as 1,3-5")
	flags.StringVar(&f.password, "password", "", "the PDF's password")
	flags.IntVar(&f.dpi, "dpi", 0, "render pages at `N` dots an inch (default 300)")
	flags.IntVar(&f.maxChars, "max-chars", 0, "print at most `N` characters of a PDF's text (default 45000)")
	flags.StringVarP(&f.output, "output", "o", "", "with no model, save the images and rendered pages in the folder `DIR`")
	a.jsonFlag(cmd)
	return cmd
}

func (f observeFlags) observe(cmd *cobra.Command, a *app, tool string, arguments tooltext.Arguments) error {
	r, err := a.call(cmd, tool, arguments)
	if err == nil && f.output != "" {
		err = saveImages(f.output, r.Images)
	}
	if err != nil || a.json {
		return err
	}
	if len(r.Images) > 0 && f.output == "" {
		display.Warn(os.Stderr, "no model is configured: set vision_model under [model] in the owner's config, or save the images with --output DIR")
	} else if len(r.Images) == 0 && f.output != "" {
		display.Warn(os.Stderr, "a model answered, so there are no images to save")
	}
	return printText(r.Text(tool))
}

// saveImages replaces no file: dir is a real folder, and may be the workspace.
func saveImages(dir string, images []tooltext.Image) error {
	for _, image := range images {
		name := strings.TrimSuffix(filepath.Base(image.Path), filepath.Ext(image.Path))
		if image.Page > 0 {
			name += fmt.Sprint("-", image.Page)
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		file, err := os.OpenFile(filepath.Join(dir, name+"."+filepath.Base(image.MIMEType)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, os.ErrExist) {
			return usage(err.Error(), "no file is replaced: give --output another folder")
		} else if err != nil {
			return err
		}
		_, err = file.Write(image.Data)
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
