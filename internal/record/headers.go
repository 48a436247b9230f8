package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Header is the Kafka client's own type, so headers pass through without a copy.
type Header = kgo.RecordHeader

// Headers are a record's headers, in order and with repeats. As JSON they are an object from name
// to text, where a repeated name has a list.
type Headers []Header

// Last returns the value of the last header of that name.
func (h Headers) Last(name string) ([]byte, bool) {
	for _, header := range slices.Backward(h) {
		if header.Key == name {
			return header.Value, true
		}
	}
	return nil, false
}

// With returns a copy that ends in one more header.
func (h Headers) With(name string, value []byte) Headers {
	return append(slices.Clip(h), Header{Key: name, Value: value})
}

// MarshalJSON writes the names in the order of their first appearance.
func (h Headers) MarshalJSON() ([]byte, error) {
	var names []string
	values := map[string][]JSON{}
	for _, header := range h {
		if values[header.Key] == nil {
			names = append(names, header.Key)
		}
		value := JSON("null")
		if header.Value != nil {
			value = Quote(string(header.Value))
		}
		values[header.Key] = append(values[header.Key], value)
	}
	out := []byte{'{'}
	for _, name := range names {
		out = append(append(appendComma(out), Quote(name)...), ':')
		if len(values[name]) == 1 {
			out = append(out, values[name][0]...)
			continue
		}
		out = append(out, '[')
		for _, value := range values[name] {
			out = append(appendComma(out), value...)
		}
		out = append(out, ']')
	}
	return append(out, '}'), nil
}

// UnmarshalJSON takes numbers and booleans as their text.
func (h *Headers) UnmarshalJSON(text []byte) error {
	*h = nil
	if kind := KindOf(text); kind != Object && kind != Null {
		return errors.New("headers must be a map from name to text")
	}
	for name, member := range Members(text) {
		values := []JSON{member}
		if KindOf(member) == Array {
			values = slices.Collect(Elements(member))
		}
		for _, value := range values {
			header := Header{Key: string(name)}
			switch KindOf(value) {
			case Object, Array:
				return fmt.Errorf("header '%s' must be text, or a list of texts", name)
			case Bool, Number, String:
				header.Value = AppendText([]byte{}, value)
			case Null:
			}
			*h = append(*h, header)
		}
	}
	return nil
}
