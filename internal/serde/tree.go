package serde

import (
	"errors"
	"fmt"

	"github.com/garnish/garnish/internal/record"
)

// tree is a JSON value taken apart in one pass. The encoders visit members in
// the schema's order, and may visit one twice; scanning the text for each
// would cost its size times its depth.
type tree struct {
	kind     record.Kind
	raw      record.JSON
	name     []byte // unescaped, if the value is a member
	children []tree
}

var errNoSuchField = errors.New("the schema has no such field")

// parseTree takes apart the value that starts the compact, valid text.
func parseTree(text record.JSON) tree {
	t := tree{kind: record.KindOf(text)}
	end := 1
	switch t.kind {
	case record.Object, record.Array:
		for text[end] != '}' && text[end] != ']' {
			var name []byte
			if t.kind == record.Object {
				quoted := parseTree(text[end:]).raw
				if name, _ = parseString(quoted); name == nil {
					name = record.AppendText(nil, quoted)
				}
				end += len(quoted) + 1
			}
			child := parseTree(text[end:])
			child.name = name
			t.children = append(t.children, child)
			if end += len(child.raw); text[end] == ',' {
				end++
			}
		}
		end++
	case record.String:
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		end++
	default:
		for end < len(text) && text[end] != ',' && text[end] != '}' && text[end] != ']' {
			end++
		}
	}
	t.raw = text[:end]
	return t
}

// output is JSON being decoded from a binary payload. A few bytes can claim
// billions of nulls, or nest without end, so containers count against limits.
type output struct {
	json  []byte
	limit int
	depth int
}

var errTooDeep = fmt.Errorf("it nests deeper than %d", record.MaxDepth)

func newOutput(payloadBytes, expectedBytes int) output {
	return output{json: make([]byte, 0, expectedBytes), limit: min(1<<20+256*payloadBytes, 64<<20)}
}

func (o *output) open(bracket byte) error {
	if o.depth++; o.depth > record.MaxDepth {
		return errTooDeep
	}
	o.json = append(o.json, bracket)
	return o.checkSize()
}

// separate follows each member or element.
func (o *output) separate() error {
	o.json = append(o.json, ',')
	return o.checkSize()
}

// close takes the place of the last separator.
func (o *output) close(bracket byte) {
	o.depth--
	if last := len(o.json) - 1; o.json[last] == ',' {
		o.json = o.json[:last]
	}
	o.json = append(o.json, bracket)
}

func (o *output) checkSize() error {
	if len(o.json) > o.limit {
		return o.tooLarge()
	}
	return nil
}

func (o *output) tooLarge() error {
	return fmt.Errorf("it expands past %d bytes of JSON, the limit for a payload of its size", o.limit)
}
