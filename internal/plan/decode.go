package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/node"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/serde"
)

// Unit is what one walk takes through a stage, and so what succeeds or fails as a
// whole: a Kafka record as one source sees it, or one element of a split array.
type Unit struct {
	// Record's topic, partition and offset are those at which it entered the stream.
	Record record.Record

	// read is the value that a dead letter would hold.
	read  []byte
	entry *vertex
	// fault is why the record could not be decoded.
	fault error
	// empty marks a split array with no elements, which is only counted.
	empty bool
}

// Size is about how many bytes of key and value the unit holds on to.
func (u *Unit) Size() int {
	return len(u.Record.Key.Raw) + len(u.Record.Key.Decoded) + max(len(u.read), len(u.Record.Value))
}

// Decode appends the units of a record from the stage's topic; there is at least
// one. A record that cannot be decoded gives a unit that fails when it is walked.
// The error is ctx's, or a [*Failure].
func (w *Walker) Decode(ctx context.Context, stage *Stage, in *kgo.Record, dst []Unit) ([]Unit, error) {
	units := dst
	for _, entry := range stage.entries {
		unit := Unit{entry: entry, read: in.Value, Record: record.Record{
			Key: record.Key{Raw: in.Key}, Headers: in.Headers, Timestamp: in.Timestamp,
			Topic: in.Topic, Partition: in.Partition, Offset: in.Offset,
		}}
		if stage.Internal {
			unit.fault = openEnvelope(in, &unit.Record)
		} else {
			unit.fault = entry.decode(ctx, in, &unit.Record)
		}
		if unit.fault != nil && ctx.Err() != nil {
			return dst, ctx.Err()
		}
		if unit.fault != nil && stopsStream(unit.fault) {
			return dst, newFailure(entry, &unit, unit.fault)
		}
		units = appendUnits(units, &unit)
	}
	return units, nil
}

// Admit is Decode for a sample, which is JSON already. source indexes Plan.Nodes.
func (w *Walker) Admit(source int, rec record.Record, dst []Unit) []Unit {
	return appendUnits(dst, &Unit{Record: rec, read: rec.Value, entry: w.plan.vertices[source]})
}

func (v *vertex) decode(ctx context.Context, in *kgo.Record, rec *record.Record) error {
	key, err := serde.DecodeKey(ctx, v.keySerde, in.Key)
	if err != nil {
		return fmt.Errorf("cannot decode the key: %w", err)
	}
	if err := serde.DecodeValue(ctx, v.valueSerde, in.Value, rec); err != nil {
		return fmt.Errorf("cannot decode the value: %w", err)
	}
	rec.Key = key
	return nil
}

func appendUnits(dst []Unit, whole *Unit) []Unit {
	source, ok := whole.entry.Settings.(*node.Source)
	if !ok || !source.SplitArrays || record.KindOf(whole.Record.Value) != record.Array {
		return append(dst, *whole)
	}
	before := len(dst)
	for element := range record.Elements(whole.Record.Value) {
		part := *whole
		part.Record.Value, part.read = element, element
		dst = append(dst, part)
	}
	if len(dst) == before {
		whole.empty = true
		dst = append(dst, *whole)
	}
	return dst
}

// stopsStream reports whether an error is no fault of the record's.
func stopsStream(err error) bool {
	return errors.Is(err, serde.ErrRegistry) || errors.As(err, new(*node.Stop))
}
