package layout_test

import (
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/garnish/garnish/"

// rows reads the table of packages in docs/architecture.md, so the page cannot drift from the code.
func rows(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Under `internal/` |")
	table, _, _ = strings.Cut(table, "\n\n")
	rowOf := map[string]int{}
	for row, line := range strings.Split(table, "\n")[1:] {
		for _, name := range regexp.MustCompile(`\w+`).FindAllString(strings.Split(line, "|")[1], -1) {
			rowOf[name] = row
		}
	}
	return rowOf
}

func TestAPackageImportsOnlyFromTheRowsAboveIt(t *testing.T) {
	rowOf := rows(t)
	folders, err := os.ReadDir("../../internal")
	if err != nil {
		t.Fatal(err)
	}
	if len(rowOf) != len(folders) {
		t.Errorf("docs/architecture.md lists %d packages, and internal/ holds %d", len(rowOf), len(folders))
	}
	for _, folder := range folders {
		name := folder.Name()
		row, listed := rowOf[name]
		if !listed {
			t.Errorf("docs/architecture.md has no row for %s", name)
			continue
		}
		pkg, err := build.ImportDir(filepath.Join("../../internal", name), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			inner, internal := strings.CutPrefix(path, module+"internal/")
			inner, _, _ = strings.Cut(inner, "/")
			if internal && inner != name && rowOf[inner] >= row {
				t.Errorf("%s imports %s, which is not in a row above it", name, inner)
			}
			if strings.HasPrefix(path, module+"test/") {
				t.Errorf("%s imports %s, which is for tests", name, path)
			}
		}
	}
}
