package docs

import (
	"testing"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/preview"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/service"
)

func TestDesignsInPages(t *testing.T) {
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.isDesign() {
				t.Run(p.path, func(t *testing.T) { checkDesign(t, []byte(b.text)) })
			}
		}
	}
}

func TestExamples(t *testing.T) {
	for _, path := range find(t, "examples/*.yaml", "examples/*/*.yaml") {
		t.Run(path, func(t *testing.T) { checkDesign(t, readFile(t, path)) })
	}
}

// checkDesign allows no warning either: what people copy should be right.
func checkDesign(t *testing.T, source []byte) {
	d, problems := design.Parse(source)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	facts := plan.Facts{HasRegistry: true}
	for _, node := range d.Nodes {
		if name, asks := record.Member(node.Fields, "service"); asks {
			facts.Services = append(facts.Services, service.Declare(string(record.AppendText(nil, name)), "http://127.0.0.1:9"))
		}
	}
	for _, p := range plan.Check(d, facts).Problems {
		t.Errorf("%s: %s", d.Name, p)
	}
	result, err := preview.Run(t.Context(), d, preview.Options{Services: facts.Services})
	if err != nil {
		t.Fatalf("%s: %v", d.Name, err)
	}
	if result.Failure != nil {
		t.Errorf("%s: its samples stop it: %v", d.Name, result.Failure)
	}
	for _, test := range preview.RunTests(t.Context(), d, facts.Services) {
		if !test.Passed {
			t.Errorf("%s: %s: %v", d.Name, test.Name, test.Failures)
		}
	}
}
