package expr_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "With the value `")
	value, section, _ := strings.Cut(section, "`")
	section, _, _ = strings.Cut(section, "\n## ")
	examples := regexp.MustCompile("(?m)^\\| `(.*)` \\| `(.*)` \\|$").FindAllStringSubmatch(section, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		if got, err := compile(t, example[1]).JSON(input(value)); err != nil || string(got) != example[2] {
			t.Errorf("%s: got %s, %v; the page says %s", example[1], got, err, example[2])
		}
	}
}
