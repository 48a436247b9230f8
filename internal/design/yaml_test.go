package design_test

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/record"
)

var awkwardText = rapid.OneOf(rapid.String(), rapid.Custom(func(t *rapid.T) string {
	pieces := []string{
		"a", "y", "null", "1", "2s", ".5", " ", "\n", "\n  ", "\t", "\r", ": ", " #", "- ", "'", `"`, `\`, "{", "]", ",", "?", "! ", "&", "*", "<<",
		"---", "|", "%", "\u2028", "\u0085", "\u00a0", "\uFEFF", "\x7f", "é", strings.Repeat("long", 300),
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
}))

func drawJSON(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	var parts []string
	switch {
	case kind == 0:
		return rapid.SampledFrom([]string{"null", "true", "1.10", "-0", "9007199254740993", "1E+400"}).Draw(t, "literal")
	case kind == 1 || depth == 0:
		return string(record.Quote(awkwardText.Draw(t, "text")))
	case kind == 2:
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			parts = append(parts, drawJSON(t, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		for _, name := range rapid.SliceOfNDistinct(awkwardText, 0, 3, rapid.ID).Draw(t, "names") {
			parts = append(parts, string(record.Quote(name))+":"+drawJSON(t, depth-1))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
}

func TestToYAMLRoundTrips(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // -rapid.seed tries others
	}
	rapid.Check(t, func(t *rapid.T) {
		document := record.JSON(`{"a":` + drawJSON(t, 4) + `,"nodes":[{"b":` + drawJSON(t, 4) + `}]}`)
		yaml, err := design.ToYAML(document)
		if err != nil {
			t.Fatal(err)
		}
		d, problems := design.Parse(yaml)
		if d == nil || !bytes.Equal(d.JSON(), document) {
			t.Fatalf("%s became\n%s\n%v", document, yaml, problems)
		}
	})
}

func TestToYAMLReadsAsIfTyped(t *testing.T) {
	const typed = `version: 1
name: named
properties:
  max.poll.records: 75
nodes:
  - id: a
    type: source
    from: [b, c.default]
    position: {x: 0, y: 40}
    timeout: 400ms
    request: '{"text": value.description}'
    where: |-
      value.a &&
        value.b
    samples:
      - value: {id: '007', total: 1.10}
`
	got, err := design.ToYAML(mustParse(t, typed).JSON())
	if err != nil || string(got) != typed {
		t.Errorf("got %v\n%s", err, got)
	}
}

func FuzzParse(f *testing.F) {
	fixture, err := os.ReadFile("testdata/format-1/design.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(fixture)
	f.Add([]byte(`{"properties": {"a": [1, {}]}, "nodes": []}`))
	f.Add([]byte("a: &a {b: 1}\nproperties: {<<: *a, c: !!str 2}\nd: >-\n  e\n"))
	f.Fuzz(func(t *testing.T, source []byte) {
		d, _ := design.Parse(source)
		if d == nil {
			return
		}
		if err := record.Validate(d.JSON()); err != nil {
			t.Fatal(err)
		}
		yaml, err := design.ToYAML(d.JSON())
		if again, _ := design.Parse(yaml); err != nil || again == nil || !bytes.Equal(again.JSON(), d.JSON()) {
			t.Fatalf("%s became %v\n%s", d.JSON(), err, yaml)
		}
		if fixed, err := design.ApplyPatch(source, d.SetPropertyPatch("max.poll.records", 75)); err == nil {
			if after, _ := design.Parse(fixed); after.Properties.MaxPollRecords != 75 {
				t.Fatalf("the patch gave\n%s", fixed)
			}
		}
	})
}
