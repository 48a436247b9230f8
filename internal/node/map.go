package node

import (
	"context"
	"fmt"

	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/record"
)

func mapKind() Kind {
	return Kind{
		Type: "map", Title: "Map", Group: groupStateless, TakesInput: true,
		Description: "Computes a new value, a new key or both. Both expressions see the record as it arrived.",
		blank:       func() Settings { return new(Map) },
	}
}

// Map reshapes records.
type Map struct{ Value, Key Expression }

func (m *Map) fields() []field {
	return []field{
		{name: "value", title: "New value", value: expression(&m.Value), otherwise: "unchanged",
			about: "A CEL expression, such as `{\"id\": value.id}`. Null makes a tombstone."},
		{name: "key", title: "New key", value: expression(&m.Key), otherwise: "unchanged",
			about: "A CEL expression, such as `value.customer`. Null leaves the record with no key."},
	}
}

func (m *Map) check(r *reader) {
	if !r.node.Has("value") && !r.node.Has("key") {
		r.add(r.node.Errorf("missing-field", "value", "map needs 'value', 'key' or both: a CEL expression each"))
	}
}

// Apply implements [Step].
func (m *Map) Apply(_ context.Context, _ *Env, rec *record.Record) (Outcome, error) {
	key, err := m.Key.newKey(rec)
	if err != nil {
		return Outcome{}, err
	}
	if m.Value.Given() {
		value, err := m.Value.program.JSON(expr.Input{Record: rec})
		if err != nil {
			return Outcome{}, fmt.Errorf("value: %w", err)
		}
		if record.KindOf(value) == record.Null {
			value = nil
		}
		rec.Value = value
	}
	rec.Key = key
	return Outcome{}, nil
}

// newKey gives the key that e computes, or the record's own if e was not given.
func (e Expression) newKey(rec *record.Record) (record.Key, error) {
	if !e.Given() {
		return rec.Key, nil
	}
	key, err := e.program.JSON(expr.Input{Record: rec})
	if err != nil {
		return record.Key{}, fmt.Errorf("key: %w", err)
	}
	if record.KindOf(key) == record.Null {
		return record.Key{}, nil
	}
	return record.Key{Decoded: key, Computed: true}, nil
}
