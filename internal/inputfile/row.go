package inputfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/record"
)

func row(line int, key, data record.JSON) Item {
	return Item{Line: line, Key: key, Value: slices.Concat([]byte(`{"key":`), key, []byte(`,"data":`), data, []byte(`}`))}
}

// appendMember extends an object that is not closed yet.
func appendMember(object []byte, name string, value record.JSON) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	return append(append(append(object, record.Quote(name)...), ':'), value...)
}

// keyedRow makes a row of a JSON object. One that is {"key", "data"} already stays so.
func keyedRow(item Item, field string) (Item, error) {
	if record.KindOf(item.Value) != record.Object {
		return item, faultAt(item.Line, "with --key, every value must be an object that has the field '%s'", field)
	}
	var names []string
	var values []record.JSON
	for name, value := range record.Members(item.Value) {
		names, values = append(names, string(name)), append(values, value)
	}
	matches := matchingNames(names, field)
	switch {
	case len(matches) == 0:
		return item, faultAt(item.Line, "there is no field '%s'%s", field, suggestion(field, names))
	case len(matches) > 1:
		return item, faultAt(item.Line, "both '%s' and '%s' could be the key", names[matches[0]], names[matches[1]])
	}
	at := matches[0]
	key := values[at]
	if kind := record.KindOf(key); kind != record.String && kind != record.Number || bytes.Equal(key, []byte(`""`)) {
		return item, faultAt(item.Line, "the key '%s' must be a number or text that is not empty, not %.40s", names[at], key)
	}
	if len(names) == 2 && names[at] == "key" && names[1-at] == "data" {
		if kind := record.KindOf(values[1-at]); kind == record.Object || kind == record.Null {
			return row(item.Line, key, values[1-at]), nil
		}
	}
	data := []byte{'{'}
	for i, name := range names {
		if i != at {
			data = appendMember(data, name, values[i])
		}
	}
	return row(item.Line, key, append(data, '}')), nil
}

// matchingNames returns the names that are the key's exactly or, failing that,
// without letter case, spaces, '-' and '_'.
func matchingNames(names []string, key string) []int {
	for _, form := range []func(string) string{strings.TrimSpace, looseName} {
		var matches []int
		want := form(key)
		for i, name := range names {
			if want != "" && form(name) == want {
				matches = append(matches, i)
			}
		}
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}

func looseName(name string) string {
	return strings.Map(func(r rune) rune {
		if isBlank(r) || r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// isBlank includes the invisible characters that copying and joining files leave behind.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

func suggestion(key string, names []string) string {
	if nearest := problem.Nearest(key, names); nearest != "" {
		return fmt.Sprintf("; did you mean '%s'?", nearest)
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("; the names here are %.300q", strings.Join(names, ", "))
}
