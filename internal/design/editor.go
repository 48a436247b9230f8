package design

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/garnish/garnish/internal/record"
)

// editor makes one change to a design's text. Its caller verifies the result.
type editor struct {
	text   []byte
	root   *yaml.Node
	isJSON bool
}

// descend follows a pointer as far as the text spells it out, which is not into
// an alias or a merge. It returns that collection and the pointer to its entry.
func (e editor) descend(pointer jsontext.Pointer) (parent *yaml.Node, reached jsontext.Pointer) {
	parent = e.root
	for token := range pointer.Tokens() {
		reached = reached.AppendToken(token)
		i := entryIndex(parent, token)
		if reached == pointer || i < 0 || entryValue(parent, i).Kind == yaml.AliasNode {
			break
		}
		parent = entryValue(parent, i)
	}
	return parent, reached
}

func (e editor) rename(pointer jsontext.Pointer, name string) []byte {
	parent, reached := e.descend(pointer)
	i := entryIndex(parent, reached.LastToken())
	if reached != pointer || i < 0 {
		return nil
	}
	key := parent.Content[2*i]
	return e.splice(e.start(key), e.end(key), e.key(name))
}

// apply makes the text say what want, the patched design, says at the pointer.
func (e editor) apply(op string, pointer jsontext.Pointer, want *element) []byte {
	parent, reached := e.descend(pointer)
	name := reached.LastToken()
	i := entryIndex(parent, name)
	if reached == pointer && op == "remove" {
		return e.remove(parent, i)
	}
	if reached == pointer && op == "add" && parent.Kind == yaml.SequenceNode {
		if i < 0 {
			i = len(parent.Content)
		}
		value, _ := want.find(reached.Parent().AppendToken(strconv.Itoa(i)))
		return e.insert(parent, i, member{value: value})
	}
	value, _ := want.find(reached)
	if i >= 0 {
		return e.replace(parent, i, value)
	}
	return e.insert(parent, e.placeFor(parent, name), member{name: name, value: value})
}

// placeFor puts a new member last, except that a design opens with its version and has its settings above its nodes.
func (e editor) placeFor(parent *yaml.Node, name string) int {
	if parent == e.root && name == "version" {
		return 0
	}
	if nodes := entryIndex(parent, "nodes"); parent == e.root && nodes > 0 {
		return nodes
	}
	return entryCount(parent)
}

func (e editor) replace(parent *yaml.Node, i int, value *element) []byte {
	old := entryValue(parent, i)
	if parent.Kind == yaml.MappingNode && (isAbsent(old) || isBlock(old)) {
		return e.splice(e.end(parent.Content[2*i]), e.entryEnd(parent, i), ": "+e.inline(value))
	}
	return e.splice(e.start(old), e.end(old), e.inline(value))
}

func (e editor) insert(parent *yaml.Node, i int, m member) []byte {
	entry, separator := e.inline(m.value), ", "
	if parent.Kind == yaml.MappingNode {
		entry = e.key(m.name) + ": " + entry
	}
	if entryCount(parent) == 0 {
		inside := e.skipAnchor(e.start(parent)) + 1
		return e.splice(inside, inside, entry)
	}

	neighbour := e.entryStart(parent, max(i-1, 0))
	indent := string(e.text[e.lineStart(neighbour):neighbour])
	if isBlock(parent) {
		indent = strings.Repeat(" ", utf8.RuneCountInString(indent))
		entry, separator = blockEntry(parent.Kind, m, indent), "\n"+indent
	} else if strings.TrimSpace(indent) == "" {
		separator = ",\n" + indent
	}
	if i == 0 {
		return e.splice(neighbour, neighbour, entry+separator)
	}
	after := e.entryEnd(parent, i-1)
	if isBlock(parent) {
		after = e.lineEnd(after)
	}
	return e.splice(after, after, separator+entry)
}

func blockEntry(kind yaml.Kind, m member, indent string) string {
	var out bytes.Buffer
	if kind == yaml.MappingNode {
		writeMember(&out, m, indent)
	} else {
		out.WriteString("- ")
		writeValue(&out, m.value, indent+indentStep, len(m.value.members) == 0)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (e editor) remove(parent *yaml.Node, i int) []byte {
	if i < 0 {
		return nil
	}
	start, end, count := e.entryStart(parent, i), e.entryEnd(parent, i), entryCount(parent)
	startsLine := len(bytes.TrimSpace(e.text[e.lineStart(start):start])) == 0
	switch {
	case count == 1:
		empty := "{}"
		if parent.Kind == yaml.SequenceNode {
			empty = "[]"
		}
		if isBlock(parent) {
			return e.splice(start, end, " "+empty) // a list may stand as far left as its name, and [] may not
		}
		return e.splice(e.skipAnchor(e.start(parent)), e.end(parent), empty)
	case isBlock(parent) && startsLine:
		return e.splice(e.lineStart(start), min(e.lineEnd(end)+1, len(e.text)), "")
	case i+1 < count:
		return e.splice(start, e.entryStart(parent, i+1), "")
	default:
		return e.splice(e.entryEnd(parent, i-1), end, "")
	}
}

func (e editor) inline(value *element) string {
	if e.isJSON {
		return string(value.json())
	}
	return flow(value)
}

func (e editor) key(name string) string {
	if e.isJSON {
		return string(record.Quote(name))
	}
	return yamlKey(name, true)
}

func (e editor) splice(start, end int, replacement string) []byte {
	return slices.Concat(e.text[:start], []byte(replacement), e.text[end:])
}

func isBlock(node *yaml.Node) bool {
	return (node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode) && node.Style&yaml.FlowStyle == 0
}

// An entry is a mapping's key and value, or a list's item with its dash.

func entryCount(parent *yaml.Node) int {
	if parent.Kind == yaml.MappingNode {
		return len(parent.Content) / 2
	}
	return len(parent.Content)
}

func entryValue(parent *yaml.Node, i int) *yaml.Node {
	if parent.Kind == yaml.MappingNode {
		return parent.Content[2*i+1]
	}
	return parent.Content[i]
}

// entryIndex returns -1 for an entry that is not written there.
func entryIndex(parent *yaml.Node, token string) int {
	for i := entryCount(parent) - 1; i >= 0; i-- {
		if parent.Kind == yaml.MappingNode && parent.Content[2*i].Value == token ||
			parent.Kind == yaml.SequenceNode && strconv.Itoa(i) == token {
			return i
		}
	}
	return -1
}
