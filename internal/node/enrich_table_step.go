package node

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/table"
)

var errArrayEvent = errors.New("the event is an array; set split-arrays: true on its source, or each: $ on this node")

// PartitionKey implements [Repartitioner]. An event with no partition key will miss or fail wherever
// it lands, so it goes by its Kafka key, as a tombstone does.
func (e *EnrichTable) PartitionKey(env *Env, rec *record.Record) (partitionKey []byte, _ error) {
	if record.KindOf(rec.Value) == record.Array && !e.HasEach() && !e.When.Given() {
		return nil, errArrayEvent
	}
	if e.placedByKey && e.KeyExpression.Given() {
		partitionKey, _ = e.computeKey(&env.partitionKey, expr.Input{Record: rec})
	} else {
		partitionKey = e.keyAt(&env.partitionKey, e.EventPartitionKey, rec)
	}
	if partitionKey == nil {
		return KeyText(rec.Key), nil
	}
	return partitionKey, nil
}

// ReadKey implements [KeyReader], for a key that takes no expression to find.
func (e *EnrichTable) ReadKey(env *Env, rec *record.Record) []byte {
	if rec.Value == nil || e.HasEach() || e.KeyExpression.Given() {
		return nil
	}
	return e.keyAt(&env.key, e.EventKey, rec)
}

// Apply implements [Step].
func (e *EnrichTable) Apply(ctx context.Context, env *Env, rec *record.Record) (Outcome, error) {
	t, err := e.open(ctx, env, rec)
	defer t.close()
	if err != nil || rec.Value == nil {
		return Outcome{}, err
	}
	if t.count() > 1 {
		defer env.rows.reset()
	}
	e.introduce(t)
	missed := false
	for i := range t.count() {
		t.tell(i, FateFailed, nil, nil) // unless it gets further
		if err := e.ask(t, i); err != nil {
			return Outcome{}, err
		}
		found, err := e.find(ctx, t, i)
		if err != nil {
			return Outcome{}, err
		}
		if found.Entries != nil {
			if err := t.merge(ctx, i, e.EventMap, found.Entries, e.OnConflict == "overwrite"); err != nil {
				return Outcome{}, t.fault(i, "event-map", err)
			}
			t.tell(i, FateEnriched, &env.query, nil)
			continue
		}
		missed = true
		t.tell(i, FateMissed, &env.query, nil)
		env.Lookups.Missed(env.Use, &env.query, found.Miss)
		switch e.OnMiss {
		case "drop":
			return Outcome{Miss: true, Dropped: true}, nil
		case "dead-letter":
			return Outcome{Miss: true}, &DeadLetter{Err: t.fault(i, "", errors.New(e.ExplainMiss(&env.query, found.Miss)))}
		}
		if err := t.pass(ctx, i); err != nil {
			return Outcome{}, err
		}
	}
	t.commit()
	setMark(rec, MissHeader, env.Node, missed)
	return Outcome{Hit: t.count() > 0 && !missed, Miss: missed}, nil
}

// ask fills in the query for target i. A key that the target lacks is nil: "" is a key.
func (e *EnrichTable) ask(t *targets, i int) (err error) {
	env, q := t.env, &t.env.query
	if record.KindOf(t.record(i).Value) == record.Array {
		return errArrayEvent
	}
	if !e.KeyExpression.Given() {
		q.Key = e.keyAt(&env.key, e.EventKey, t.record(i))
	} else if q.Key, err = e.computeKey(&env.key, t.input(i)); err != nil {
		return t.fault(i, "key-expression", err)
	}
	switch q.Event, q.PartitionKey, q.Time = t.rec, nil, 0; {
	case e.placedByKey:
		q.PartitionKey = q.Key
	case e.Repartitions():
		q.PartitionKey = e.keyAt(&env.partitionKey, e.EventPartitionKey, t.rec)
	case q.Key != nil && e.CoPartitioned() && !e.kafkaKey.Spells(t.rec, q.Key):
		return &Stop{Err: fmt.Errorf("the event has %s, which is not its look-up key '%s', so its row may be on another instance; "+
			"key the events by it, or set data-type: partitioned", table.ShowKafkaKey(t.rec.Key), table.VisibleKey(q.Key))}
	}
	if !e.AsOf.Given() {
		return nil
	}
	at, err := e.AsOf.program.Time(t.input(i))
	if q.Time = at.UnixMilli(); err == nil && (at.IsZero() || q.Time == -1) {
		err = errors.New("the event has no timestamp")
	} else if err == nil {
		err = table.CheckMillis(q.Time)
	}
	if err != nil {
		return t.fault(i, "as-of", err)
	}
	return nil
}

// find looks the query up, unless an earlier element of the record has asked the same.
func (e *EnrichTable) find(ctx context.Context, t *targets, i int) (found table.Result, err error) {
	env, q := t.env, &t.env.query
	if q.Key == nil || q.PartitionKey == nil && e.Repartitions() {
		return found, nil
	}
	var asked []byte
	if t.count() > 1 {
		asked = binary.LittleEndian.AppendUint64(q.Key, uint64(q.Time))
		if found, seen := env.rows.get(asked); seen {
			return found, nil
		}
	}
	switch found, err = env.Lookups.Find(ctx, env.Use, q); {
	case err == nil:
	case table.IsEventError(err):
		return found, t.fault(i, "", err)
	default:
		return found, &Stop{Err: err}
	}
	if i+1 < t.count() {
		if found.Entries != nil {
			found.Entries = env.rows.keep(found.Entries)
		}
		env.rows.put(asked, found)
	}
	return found, t.hold(ctx, len(asked)+len(found.Entries))
}

// keyAt builds a key in scratch, from the paths or with nil from the first usual key that is there.
func (e *EnrichTable) keyAt(scratch *[]byte, paths []record.Path, rec *record.Record) (key []byte) {
	ok := false
	if paths != nil {
		key, ok = table.AppendKey(emptied(scratch), paths, rec)
	}
	for i := 0; paths == nil && !ok && i < len(e.usualKeys); i++ {
		key, ok = table.AppendKey(emptied(scratch), e.usualKeys[i:i+1], rec)
	}
	if *scratch = key; !ok {
		return nil
	}
	return key
}

func (e *EnrichTable) computeKey(scratch *[]byte, in expr.Input) ([]byte, error) {
	value, err := e.KeyExpression.program.JSON(in)
	if err != nil {
		return nil, err
	}
	key, ok := table.AppendKeyOf(emptied(scratch), value)
	if *scratch = key; !ok {
		return nil, nil
	}
	return key, nil
}

// emptied is never nil.
func emptied(scratch *[]byte) []byte { return slices.Grow((*scratch)[:0], 64) }

// ExplainMiss says in words why a query found no row.
func (e *EnrichTable) ExplainMiss(q *table.Query, reason table.Miss) string {
	tried := fmt.Sprintf("no row in table '%s' for the key '%s'", e.Table, table.VisibleKey(q.Key))
	switch {
	case q.Key == nil && e.KeyExpression.Given():
		return "the event has no key: key-expression gave null"
	case q.Key == nil:
		return "the event has no key at " + e.showPaths(e.EventKey)
	case q.PartitionKey == nil && e.Repartitions():
		return fmt.Sprintf("the event with the key '%s' has no partition key at %s", table.VisibleKey(q.Key), e.showPaths(e.EventPartitionKey))
	case e.Repartitions() && !slices.Equal(q.PartitionKey, q.Key):
		tried += fmt.Sprintf(" and the partition key '%s'", table.VisibleKey(q.PartitionKey))
	}
	switch {
	case reason == table.OnlyLater:
		return fmt.Sprintf("%s at %s: it has only later versions", tried, table.ShowTime(q.Time))
	case reason == table.DeletedThen:
		return fmt.Sprintf("%s at %s: it was deleted at that time", tried, table.ShowTime(q.Time))
	case e.AsOf.Given():
		return tried + ": there is no such key at any time"
	}
	return tried
}

func (e *EnrichTable) showPaths(paths []record.Path) string {
	if paths == nil {
		return "any of " + joinPaths(e.usualKeys, record.Path.String)
	}
	return joinPaths(paths, record.Path.String)
}

func joinPaths(paths []record.Path, spell func(record.Path) string) string {
	spelled := make([]string, len(paths))
	for i, p := range paths {
		spelled[i] = spell(p)
	}
	return strings.Join(spelled, ", ")
}
