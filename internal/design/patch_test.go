package design_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/record"
)

func step(op, path string, value any) []problem.Operation {
	return []problem.Operation{{Op: op, Path: path, Value: value}}
}

func TestApplyPatchChangesNothingElse(t *testing.T) {
	properties := step("add", "/properties", map[string]int{"max.poll.records": 75})
	for name, c := range map[string]struct {
		before string
		patch  []problem.Operation
		after  string
	}{
		"settings go above the nodes": {
			"# top\nname: n  # why\n\n# the nodes\nnodes: []\n", properties,
			"# top\nname: n  # why\nproperties:\n  max.poll.records: 75\n\n# the nodes\nnodes: []\n",
		},
		"Windows":          {"\uFEFFname: n\r\nnodes: []", properties, "\uFEFFname: n\r\nproperties:\r\n  max.poll.records: 75\r\nnodes: []"},
		"an empty field":   {"properties: # later\nx: 1", properties, "properties: {max.poll.records: 75} # later\nx: 1"},
		"version is first": {"# top\nname: n\n", step("add", "/version", 1), "# top\nversion: 1\nname: n\n"},
		"block scalar":     {"é: 'it''s'   # why\nb: 2\n", step("replace", "/é", "json"), "é: json   # why\nb: 2\n"},
		"after a literal":  {"a:\n- b: |\n    x # y\n\n    z\n# end\n", step("add", "/a/0/c", 1), "a:\n- b: |\n    x # y\n\n    z\n  c: 1\n# end\n"},
		"flow":             {"- {a: [1,  2], b: \"}\" } # why\n", step("add", "/0/c", "x, y"), "- {a: [1,  2], b: \"}\", c: 'x, y' } # why\n"},
		"empty flow":       {"a: {}\n", step("add", "/a/b", 1), "a: {b: 1}\n"},
		"list item":        {"a:\n  - x # one\n  - z\n", step("add", "/a/1", "w"), "a:\n  - x # one\n  - w\n  - z\n"},
		"append":           {"a: [x]\n", step("add", "/a/-", "w"), "a: [x, w]\n"},
		"remove a line":    {"a: 1 # one\nb:\n  c: 2\nd: 3\n", step("remove", "/b", nil), "a: 1 # one\nd: 3\n"},
		"remove the first": {"- a: 1\n  b: 2\n", step("remove", "/0/a", nil), "- b: 2\n"},
		"remove the last":  {"{a: 1, b: 2}", step("remove", "/b", nil), "{a: 1}"},
		"rename":           {"wher: >- # why\n  a\nb: 1\n", append(step("remove", "/wher", nil), step("add", "/where", "a")...), "where: >- # why\n  a\nb: 1\n"},
		"over a merge":     {"a: &a {x: 1}\nb:\n  <<: *a\n", step("replace", "/b/x", 2), "a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\n"},
		"through an alias": {"a: &a {x: 1, z: 1.10}\nb: *a\n", step("replace", "/b/x", 2), "a: &a {x: 1, z: 1.10}\nb: {x: 2, z: 1.10}\n"},
		"JSON on a line":   {`{"name": "n", "nodes": []}`, properties, `{"name": "n", "properties": {"max.poll.records":75}, "nodes": []}`},
		"indented JSON":    {"{\n\t\"a\": 1.10\n}\n", step("add", "/b", "<"), "{\n\t\"a\": 1.10,\n\t\"b\": \"<\"\n}\n"},
	} {
		if got, err := design.ApplyPatch([]byte(c.before), c.patch); err != nil || string(got) != c.after {
			t.Errorf("%s: got %v\n%s\nwant\n%s", name, err, got, c.after)
		}
	}
}

func TestApplyPatchRefuses(t *testing.T) {
	shared := []byte("a: &a {x: 1}\nb: *a\n")
	if _, err := design.ApplyPatch(shared, step("replace", "/a/x", 2)); !errors.Is(err, design.ErrNotInPlace) {
		t.Errorf("changing a shared anchor: %v", err)
	}
	if _, err := design.ApplyPatch(shared, step("replace", "/c/x", 2)); err == nil || !strings.Contains(err.Error(), "does not fit") {
		t.Errorf("changing what is absent: %v", err)
	}
}

func pointersIn(value record.JSON, prefix string) (pointers []string) {
	if record.KindOf(value) == record.Object {
		for name, member := range record.Members(value) {
			pointers = append(pointers, pointersIn(member, prefix+"/"+string(name))...)
		}
	}
	if record.KindOf(value) == record.Array {
		i := 0
		for item := range record.Elements(value) {
			pointers = append(pointers, pointersIn(item, prefix+"/"+strconv.Itoa(i))...)
			i++
		}
	}
	return append(pointers, prefix)
}

// ApplyPatch verifies its own result, so it is enough that it never gives up.
func TestEveryPlaceCanBeEdited(t *testing.T) {
	fixture, err := os.ReadFile("testdata/format-1/design.yaml")
	if err != nil {
		t.Fatal(err)
	}
	document := mustParse(t, string(fixture)).JSON()
	pointers := pointersIn(document, "")
	for _, source := range [][]byte{fixture, document} {
		for _, pointer := range pointers[:len(pointers)-1] {
			for _, op := range []string{"add", "replace", "remove"} {
				if _, err := design.ApplyPatch(source, step(op, pointer, map[string]any{"a": []int{1}})); err != nil {
					t.Errorf("%s %s: %v", op, pointer, err)
				}
			}
		}
	}
}
