// Package docs tests the manual: its designs, its commands and its links.
//
// A yaml block that starts with "version: 1" is a whole design, and is the file
// <name>.yaml to the page's commands. So is a block whose fence names a file, as
// in "```csv devices.csv". A console block is run against a playground: "$ "
// starts a command, the lines under it are its standard output, and "..." stands
// for any lines. Any other garnish command must at least have known flags.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/garnish/garnish/internal/cli"
)

const repository = "../.."

// TestMain puts this binary on the PATH as garnish.
func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){"garnish": func() { os.Exit(cli.Main("")) }})
}

type page struct {
	path   string // from the repository's root
	prose  string // without the blocks
	blocks []block
}

type block struct{ language, file, text string }

func (b block) isDesign() bool {
	return b.language == "yaml" && strings.HasPrefix(b.text, "version: 1\n")
}

var fencedBlock = regexp.MustCompile("(?ms)^```(\\S*) ?([^\\n]*)\\n(.*?)^```$")

var inlineCode = regexp.MustCompile("`([^`\n]+)`")

func readPage(t *testing.T, path string) page {
	t.Helper()
	text := string(readFile(t, path))
	p := page{path: path, prose: fencedBlock.ReplaceAllString(text, "")}
	for _, match := range fencedBlock.FindAllStringSubmatch(text, -1) {
		p.blocks = append(p.blocks, block{match[1], match[2], match[3]})
	}
	return p
}

func readPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, path := range find(t, "*.md", "docs/*.md", "examples/*.md", "examples/*/*.md", "deploy/*.md") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func find(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(repository, pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range matches {
			paths = append(paths, strings.TrimPrefix(filepath.ToSlash(match), repository+"/"))
		}
	}
	if len(paths) == 0 {
		t.Fatalf("nothing matches %v", patterns)
	}
	return paths
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repository, path))
	if err != nil {
		t.Fatal(err)
	}
	return content
}
