package record

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// Kind is the type of a JSON value.
type Kind int

// The kinds of JSON value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// String names the kind as messages do.
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "an array", "a map"}[k]
}

// KindOf returns the kind of v. An absent value is Null.
func KindOf(v JSON) Kind {
	at := skipSpace(v, 0)
	if at == len(v) {
		return Null
	}
	switch v[at] {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Bool
	case 'n':
		return Null
	}
	return Number
}

// Members yields each member's unescaped name and its value, in order and with repeats.
// Anything but an object has none.
func Members(object JSON) iter.Seq2[[]byte, JSON] {
	return func(yield func([]byte, JSON) bool) {
		for m := (&cursor{text: object}); m.next(); {
			if !yield(m.name, m.value()) {
				return
			}
		}
	}
}

// Elements yields an array's elements. Anything but an array has none.
func Elements(array JSON) iter.Seq[JSON] {
	return func(yield func(JSON) bool) {
		for element := range elementSpans(array) {
			if !yield(element.of(array)) {
				return
			}
		}
	}
}

// Member returns the value of the last member with exactly that name.
func Member(object JSON, name string) (JSON, bool) {
	found := findMember(object, name)
	return found.of(object), found.exists()
}

// span is where a value lies in a text. The zero span is no value.
type span struct{ start, end int }

func (s span) exists() bool { return s.end > 0 }

func (s span) of(text JSON) JSON {
	if !s.exists() {
		return nil
	}
	return text[s.start:s.end:s.end]
}

func findMember(object JSON, name string) (found span) {
	for m := (&cursor{text: object}); m.next(); {
		if string(m.name) == name {
			found = m.span
		}
	}
	return found
}

func elementSpans(array JSON) iter.Seq[span] {
	return func(yield func(span) bool) {
		if KindOf(array) != Array {
			return
		}
		for at := skipSpace(array, skipSpace(array, 0)+1); array[at] != ']'; {
			end := skipValue(array, at)
			if !yield(span{at, end}) {
				return
			}
			if at = skipSpace(array, end); array[at] == ',' {
				at = skipSpace(array, at+1)
			}
		}
	}
}

// cursor steps through the members of an object. Loop over a pointer, or each turn copies it.
type cursor struct {
	text JSON
	name []byte
	// nameStart is the offset of the name's opening quote.
	nameStart int
	span
}

func (m *cursor) value() JSON { return m.of(m.text) }

func (m *cursor) next() bool {
	text := m.text
	at := skipSpace(text, m.end)
	if at == len(text) || text[at] != ',' && text[at] != '{' {
		return false
	}
	if at = skipSpace(text, at+1); text[at] != '"' {
		return false
	}
	// This is nameAt and valueAfter, which the compiler would not inline, for every member of a merge.
	end, escaped := skipString(text, at)
	if m.nameStart, m.name = at, text[at+1:end-1]; escaped {
		m.name = AppendText(nil, text[at:end])
	}
	m.start = skipSpace(text, skipSpace(text, end)+1)
	m.end = skipValue(text, m.start)
	return true
}

// nameAt returns the unescaped name that opens at an offset, and the offset after it.
func nameAt(text []byte, at int) (name []byte, end int) {
	end, escaped := skipString(text, at)
	if escaped {
		return AppendText(nil, text[at:end]), end
	}
	return text[at+1 : end-1], end
}

// valueAfter returns where the value starts whose name ends at an offset.
func valueAfter(text []byte, at int) int { return skipSpace(text, skipSpace(text, at)+1) }

// skipSpaceBack returns the offset after the last token that ends at or before the given one.
func skipSpaceBack(text []byte, at int) int {
	for text[at-1] <= ' ' {
		at--
	}
	return at
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && isSpace(text[at]) {
		at++
	}
	return at
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func trimSpace(v JSON) JSON {
	if len(v) == 0 || v[0] > ' ' && v[len(v)-1] > ' ' {
		return v
	}
	return bytes.TrimSpace(v)
}

// skipString returns the offset after the string that opens at the given one.
func skipString(text []byte, at int) (end int, escaped bool) {
	for at++; ; at++ {
		for at+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[at : at+8])
			special := (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) &^ word & highs
			if special != 0 {
				at += bits.TrailingZeros64(special) >> 3
				break
			}
			at += 8
		}
		switch text[at] {
		case '"':
			return at + 1, escaped
		case '\\':
			at, escaped = at+1, true
		}
	}
}

// skipValue returns the offset after the value that starts at the given one.
func skipValue(text []byte, at int) int {
	switch text[at] {
	case '"':
		at, _ = skipString(text, at)
		return at
	case '{', '[':
		return skipNested(text, at)
	}
	for at < len(text) && text[at] > ' ' && text[at] != ',' && text[at]|0x20 != '}' {
		at++
	}
	return at
}

func skipNested(text []byte, at int) int {
	for depth := 0; ; {
		switch c := text[at]; {
		case c == '"':
			at, _ = skipString(text, at)
			continue
		case c|0x20 == '{': // or '['
			depth++
		case c|0x20 == '}': // or ']'
			if depth--; depth == 0 {
				return at + 1
			}
		}
		at++
	}
}
