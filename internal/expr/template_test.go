package expr_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/record"
)

func render(t *testing.T, path, value string) (string, error) {
	t.Helper()
	template, err := expr.ParseTemplate(path)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return template.Render(input(value))
}

func TestTemplateRenders(t *testing.T) {
	for _, c := range [][3]string{
		{``, `1`, ``},
		{`/fixed?a=b`, `1`, `/fixed?a=b`},
		{`/items/{value.sku}?lang={value.lang}`, `{"sku":"a/b c?é","lang":"en&x=1+"}`, `/items/a%2Fb%20c%3F%C3%A9?lang=en%26x%3D1%2B`},
		{`/{value[0]}/{value[1]}/{value[2]}`, `[9007199254740993,1.10,true]`, `/9007199254740993/1.10/true`},
		{`/{ {"a": "}"}[value] }`, `"a"`, `/%7D`},
		{`/v{value}?q={value}&dots={value + ".."}`, `""`, `/v?q=&dots=..`},
	} {
		if got, err := render(t, c[0], c[1]); err != nil || got != c[2] {
			t.Errorf("%s: got %q, %v; want %q", c[0], got, err, c[2])
		}
	}
}

func TestTemplateRefusesRecords(t *testing.T) {
	for _, c := range [][3]string{
		{`/items/{value}`, `null`, "null"},
		{`/items?q={value}`, `null`, "null"},
		{`/items/{value}`, `[1]`, "not a map or a list"},
		{`/items/{value}`, `""`, "empty"},
		{`/items/{value}?a=b`, `""`, "empty"},
		{`{value}/a`, `""`, "empty"},
		{`/items/{value}/x`, `".."`, `".."`},
		{`/items/{value}{value}`, `"."`, `".."`},
		{`/items/%2e{value}`, `"."`, `".."`},
		{`/items/{value.sku}`, `{}`, `{value.sku}: no field "sku"`},
	} {
		if got, err := render(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s on %s: got %q, %v; want an error with %q", c[0], c[1], got, err, c[2])
		}
	}
}

func TestTemplateFaultsHaveColumns(t *testing.T) {
	for path, column := range map[string]int{`/é/{value`: 4, `/a}`: 3, `/a/{}`: 5, `/a/{key}/{sku}`: 11, `/a#b`: 3, `/%2{value}`: 2} {
		_, err := expr.ParseTemplate(path)
		if fault, ok := errors.AsType[*expr.Error](err); !ok || fault.Column != column {
			t.Errorf("%s: got %v; want a fault at column %d", path, err, column)
		}
	}
}

// FuzzTemplate holds that no record changes the shape of a path.
func FuzzTemplate(f *testing.F) {
	f.Add(`/items/{value}?lang={value}&a=b`, "../x?y=#z")
	f.Add(`/{value}{key}/.{value}`, ".")
	f.Add(`/{"}" + value}%2F`, "%2e%2e")
	f.Fuzz(func(t *testing.T, path, text string) {
		template, err := expr.ParseTemplate(path)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		got, err := template.Render(input(string(record.Quote(text))))
		if err != nil {
			return
		}
		example := template.Example()
		for _, mark := range []string{"/", "?", "&", "=", "#", "\\", " "} {
			if strings.Count(got, mark) != strings.Count(example, mark) {
				t.Fatalf("%q and %q differ in %q", got, example, mark)
			}
		}
		gotPath, _, _ := strings.Cut(got, "?")
		examplePath, _, _ := strings.Cut(example, "?")
		spelled := strings.Split(examplePath, "/")
		for i, segment := range strings.Split(gotPath, "/") {
			decoded, err := url.PathUnescape(segment)
			if err != nil || segment != spelled[i] && (decoded == "" || decoded == "." || decoded == "..") {
				t.Fatalf("%q has the segment %q (%v)", got, segment, err)
			}
		}
	})
}
