package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/cli"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

const root = "../.."

var (
	fenced    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan  = regexp.MustCompile("`[^`\n]+`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	title     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
	// A command line starts a line or a code span, and ends where the shell or the prose takes over.
	commandLine = regexp.MustCompile("(?m)(?:^ *(?:\\$ )?|`|\\$\\()cleanslate ([^`|>#)&;\\\\\n]*)")
)

// pages returns the text of each Markdown file, by its path.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}

	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "dist" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}

		text, err := os.ReadFile(path)
		all[path] = string(text)

		return err
	}))

	return all
}

// anchors returns those that GitHub gives to the headings of a page.
func anchors(page string) []string {
	var all []string

	seen := map[string]int{}

	for _, match := range title.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[slug]++; seen[slug] > 1 {
			slug = fmt.Sprint(slug, "-", seen[slug]-1)
		}

		all = append(all, slug)
	}

	return all
}

func TestTheGeneratedSectionsAreUpToDate(t *testing.T) {
	assert.NoError(t, generate(root, true))
}

func TestEveryWaitHasARemedyInTheManual(t *testing.T) {
	for _, reason := range wait.Reasons() {
		assert.NotEmpty(t, remediesOf(reason), "give %s remedies where it is defined, or in waits.go", reason.Name)
	}
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsInTheIndex(t *testing.T) {
	all, index := pages(t), filepath.Join(root, "docs", "README.md")
	indexed := map[string]bool{index: true}

	for path, page := range all {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(fenced.ReplaceAllString(page, ""), "code"), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}

			target := path

			file, anchor, hasAnchor := strings.Cut(match[1], "#")
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}

			if _, err := os.Stat(target); assert.NoError(t, err, "%s links to %s", path, match[1]) && hasAnchor {
				assert.Contains(t, anchors(all[target]), anchor, "%s links to %s", path, match[1])
			}

			indexed[target] = indexed[target] || path == index
		}
	}

	for path := range all {
		assert.True(t, indexed[path] || !strings.HasPrefix(path, filepath.Dir(index)), "%s does not list %s", index, path)
	}
}

func TestEveryCommandAndFlagThatAPageNamesExists(t *testing.T) {
	tree := cli.Tree()

	for path, page := range pages(t) {
		for _, snippet := range append(fenced.FindAllString(page, -1), codeSpan.FindAllString(fenced.ReplaceAllString(page, ""), -1)...) {
			// These have output and diagrams.
			if kind := strings.TrimSpace(snippet); strings.HasPrefix(kind, "```console") || strings.HasPrefix(kind, "```text") {
				continue
			}

			for _, match := range commandLine.FindAllStringSubmatch(snippet, -1) {
				command, rest, err := tree.Find(strings.Fields(match[1]))
				require.NoError(t, err, "%s: %s", path, match[0])

				for _, word := range rest {
					if name, isFlag := strings.CutPrefix(word, "--"); isFlag {
						name, _, _ = strings.Cut(name, "=")
						assert.True(t, name == "help" || command.Flag(name) != nil, "%s: %s has no flag --%s", path, command.CommandPath(), name)
					}
				}

				if command.HasSubCommands() && len(rest) > 0 {
					assert.NotRegexp(t, `^[a-z]`, rest[0], "%s: %s has no such command", path, command.CommandPath())
				}
			}
		}
	}
}
