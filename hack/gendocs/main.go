// Command gendocs writes the parts of the manual that come from the code. Run it in the repository's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// section is the text between the lines "<!-- generated: NAME -->" and "<!-- end generated -->" of a page.
type section struct {
	page, name string
	render     func() string
}

var sections = []section{
	{"docs/reference/commands.md", "commands", commands},
	{"docs/reference/steps.md", "cluster steps", clusterSteps},
	{"docs/reference/steps.md", "removal steps", removalSteps},
	{"docs/reference/steps.md", "cancel steps", cancelSteps},
	{"docs/reference/limits.md", "limits", limits},
	{"docs/troubleshooting/README.md", "waits", waits},
}

func main() {
	check := flag.Bool("check", false, "write nothing, and fail if a page is out of date")

	flag.Parse()

	if err := generate(".", *check); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func generate(root string, check bool) error {
	var errs []error

	for _, s := range sections {
		if err := s.update(root, check); err != nil {
			errs = append(errs, fmt.Errorf("%s, section %q: %w", s.page, s.name, err))
		}
	}

	return errors.Join(errs...)
}

func (s section) update(root string, check bool) error {
	path, start, end := filepath.Join(root, s.page), "<!-- generated: "+s.name+" -->\n", "<!-- end generated -->"

	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}

	before, rest, _ := strings.Cut(string(page), start)

	old, after, found := strings.Cut(rest, end)
	if !found {
		return errors.New("its markers are missing")
	}

	switch fresh := "\n" + strings.TrimSpace(s.render()) + "\n\n"; {
	case fresh == old:
		return nil
	case check:
		return errors.New("it is out of date; run make generate")
	default:
		return os.WriteFile(path, []byte(before+start+fresh+end+after), 0o644)
	}
}

// table takes the header as its first row.
func table(rows ...[]string) string {
	var text strings.Builder

	for i, row := range rows {
		for _, cell := range row {
			text.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}

		text.WriteString("|\n")

		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}

	return text.String()
}

func code(text string) string { return "`" + text + "`" }

func capitalize(text string) string {
	if text == "" {
		return ""
	}

	return strings.ToUpper(text[:1]) + text[1:]
}
