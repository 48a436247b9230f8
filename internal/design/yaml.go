package design

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/garnish/garnish/internal/record"
)

const (
	indentStep = "  "
	// flowWidth is the longest JSON of a sample, answer or position that is written on one line.
	flowWidth = 100
	// deepestBlock stops indentation from growing with the square of the nesting.
	deepestBlock = 10 * len(indentStep)
	// longestImplicitKey stays under the 1024 characters after which YAML needs "? ".
	longestImplicitKey = 1000
)

// ToYAML writes a design as YAML that Parse reads back as the same JSON, with
// the same order of members and the same text of numbers.
func ToYAML(document record.JSON) ([]byte, error) {
	root, failure := readDocument(document)
	if failure != nil {
		return nil, failure
	}
	var out bytes.Buffer
	if len(root.members) == 0 {
		out.WriteString(flow(root) + "\n")
	}
	for _, m := range root.members {
		writeMember(&out, m, "")
	}
	return out.Bytes(), nil
}

// writeMember continues a line that is already indented, and ends it.
func writeMember(out *bytes.Buffer, m member, indent string) {
	name := yamlKey(m.name, false)
	if strings.HasPrefix(name, "? ") {
		name += "\n" + indent
	}
	out.WriteString(name + ":")
	if fitsOnLine(m.value, indent) {
		out.WriteString(" ")
	} else {
		out.WriteString("\n" + indent + indentStep)
	}
	writeValue(out, m.value, indent+indentStep, fitsOnLine(m.value, indent))
}

// fitsOnLine keeps the design's own structure in blocks, and short data within a node on a line.
func fitsOnLine(e *element, indent string) bool {
	empty := len(e.members)+len(e.items) == 0
	insideNode := len(indent) >= 2*len(indentStep)
	listOfCollections := e.kind == record.Array && e.depth > 1
	return empty || len(indent) >= deepestBlock || insideNode && e.size <= flowWidth && !listOfCollections
}

func writeValue(out *bytes.Buffer, e *element, indent string, onLine bool) {
	switch {
	case e.kind == record.String:
		out.WriteString(blockText(e.text, indent))
	case onLine:
		out.WriteString(flow(e) + "\n")
	default:
		for i, m := range e.members {
			if i > 0 {
				out.WriteString(indent)
			}
			writeMember(out, m, indent)
		}
		for i, item := range e.items {
			if i > 0 {
				out.WriteString(indent)
			}
			out.WriteString("- ")
			writeValue(out, item, indent+indentStep, len(item.members) == 0)
		}
	}
}

// blockText writes several lines as a literal block where that is exact.
func blockText(text, indent string) string {
	body, endsLine := strings.CutSuffix(text, "\n")
	if !strings.Contains(body, "\n") || body != strings.TrimSpace(body) || !printable(strings.ReplaceAll(body, "\n", "")) {
		return yamlText(text, false) + "\n"
	}
	header := "|-"
	if endsLine {
		header = "|"
	}
	return header + strings.ReplaceAll("\n"+body, "\n", "\n"+indent) + "\n"
}

func flow(e *element) string { return string(appendFlow(nil, e)) }

func appendFlow(dst []byte, e *element) []byte {
	switch e.kind {
	case record.Object:
		dst = append(dst, '{')
		for i, m := range e.members {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendFlow(append(dst, yamlKey(m.name, true)+": "...), m.value)
		}
		return append(dst, '}')
	case record.Array:
		dst = append(dst, '[')
		for i, item := range e.items {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendFlow(dst, item)
		}
		return append(dst, ']')
	case record.String:
		return append(dst, yamlText(e.text, true)...)
	default:
		return append(dst, e.text...)
	}
}

func yamlKey(name string, inFlow bool) string {
	if name == "y" { // as in a position; only YAML 1.1 would read it as true
		return name
	}
	key := yamlText(name, inFlow)
	if len(key) > longestImplicitKey {
		return fmt.Sprintf("? %s ", key)
	}
	return key
}

var (
	plainStart = regexp.MustCompile(`^([\pL_$/]|[0-9]+(ms|s|m|h)$)`)
	// keyword covers YAML 1.1 too, so that other tools read the file alike.
	keyword = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// yamlText quotes text unless YAML is sure to read it as it is.
func yamlText(text string, inFlow bool) string {
	special := ":#"
	if inFlow {
		special += ",[]{}?"
	}
	switch {
	case !printable(text):
		return strconv.Quote(text) // Go's escapes are all YAML's too
	case plainStart.MatchString(text) && !keyword.MatchString(text) && !strings.ContainsAny(text, special) && !strings.HasSuffix(text, " "):
		return text
	default:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}
