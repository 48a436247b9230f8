package table

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/garnish/garnish/internal/debezium"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/table/store"
)

// Message is a record of the table's topic.
type Message struct {
	Record record.Record
	// Fault says why the key or the value could not be decoded.
	Fault error
}

// Notes are what a user should hear about some messages.
type Notes struct {
	// Skipped has the reason for each of the first rows that were skipped.
	Skipped []string
	// KeyDiffers is set the first time that a row's Kafka key is not its id.
	KeyDiffers string
	// Incomplete is set when a row lacks a large column that has no earlier value.
	Incomplete string
}

const maxSkippedNotes = 10

// Apply takes in the next record of a partition, and returns the notes as one list.
func (t *Table) Apply(rec *record.Record) (notes []string, err error) {
	heard, err := t.ApplyAll([]Message{{Record: *rec}})
	notes = slices.Concat(heard.Skipped, []string{heard.KeyDiffers, heard.Incomplete})
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" }), err
}

// ApplyAll takes in messages, which must be in order within each partition.
func (t *Table) ApplyAll(messages []Message) (Notes, error) {
	return t.apply(messages, nil)
}

func (t *Table) apply(messages []Message, replay *Replay) (notes Notes, err error) {
	err = t.change(func() error {
		r, positions := &t.reader, &t.state.Positions
		if replay != nil {
			positions = &replay.positions
		}
		r.notes, r.changes, r.bytes, r.stop = &notes, r.changes[:0], r.bytes[:0], nil
		for i := range messages {
			r.readMessage(&messages[i], positionOf(positions, messages[i].Record.Partition), replay != nil)
		}
		if r.stop != nil {
			return r.stop
		}
		return t.update(func(w *writer) {
			for some := range slices.Chunk(r.changes, store.PrefetchKeys) {
				w.batch.Prefetch(idsOf(some))
				for i := range some {
					if c := &some[i]; t.place(c, replay != nil) {
						w.apply(c)
					}
				}
			}
		})
	})
	return notes, err
}

func idsOf(changes []change) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < len(changes) && yield(changes[i].id); i++ {
		}
	}
}

// change is what a message does to one row.
type change struct {
	row
	id   []byte
	time int64
	// fresh is false if the message has been read before, and so is in the counts.
	fresh bool
	// These are for Debezium: a row of its snapshot, a tombstone, and a row with columns left out.
	snapshot, tombstone bool
	partial             *debezium.Change
}

// reader turns messages into changes. It touches no row, so look-ups go on meanwhile.
type reader struct {
	*Table
	kafkaKey, kafkaTime KafkaKeyReader
	debezium            debezium.Reader
	warnedOfKey         bool
	// lastDeleted has the primary key of each partition's last message, if that was a delete by data-id.
	lastDeleted map[int32]string

	notes   *Notes
	changes []change
	// bytes has the keys and entries of the changes.
	bytes []byte
	// stop is a message that the table cannot go on from.
	stop error
}

func newReader(t *Table) reader {
	r := reader{Table: t, lastDeleted: map[int32]string{}, kafkaKey: NewKafkaKeyReader(t.rules.idPaths())}
	if t.rules.Time != nil {
		r.kafkaTime = NewKafkaKeyReader([]record.Path{*t.rules.Time})
	}
	return r
}

// keep takes what has been appended to r.bytes.
func (r *reader) keep(grown []byte, ok bool) ([]byte, bool) {
	kept := grown[len(r.bytes):len(grown):len(grown)]
	r.bytes = grown
	return kept, ok
}

func (r *reader) readMessage(message *Message, at *position, replaying bool) {
	rec := &message.Record
	// Samples have no offsets, and count in the order that they come in.
	c := change{row: row{origin: origin{Partition: rec.Partition, Offset: max(rec.Offset, at.Offset)}}}
	at.Offset, c.fresh = c.Offset+1, !replaying && c.Offset >= at.Counted
	switch {
	case message.Fault != nil:
		r.skip(&c, "it cannot be decoded: %v", message.Fault)
	case r.rules.Debezium:
		r.readDebezium(c, rec, at)
	default:
		at.Clock = max(at.Clock, rec.Timestamp.UnixMilli())
		c.Clock = at.Clock
		r.readPlain(c, rec)
	}
}

func (r *reader) readPlain(c change, rec *record.Record) {
	switch kind := record.KindOf(rec.Value); {
	case kind == record.Null:
		r.readTombstone(c, rec)
	case kind != record.Array || r.isOneValue(rec.Value):
		r.readPlainRow(c, rec)
	default:
		element := *rec
		for element.Value = range record.Elements(rec.Value) {
			r.readPlainRow(c, &element)
			c.Element++
		}
	}
}

// isOneValue tells a list that is the value of its Kafka key from a list of rows.
func (r *reader) isOneValue(list record.JSON) bool {
	for first := range record.Elements(list) {
		if record.KindOf(first) == record.Object {
			return false
		}
		break
	}
	return r.kafkaKey.inKey && isWhole(r.rules.Map)
}

func isWhole(path record.Path) bool { return !path.InKey() && len(path.Names()) == 0 }

func (r *reader) readTombstone(c change, rec *record.Record) {
	var ok bool
	if c.id, ok = r.keep(r.kafkaKey.appendKey(r.bytes, rec, r.state.JSONKeys)); !ok {
		r.skip(&c, "it is a tombstone, and its Kafka key names no row")
		return
	}
	c.kind = deleted
	if time, named := r.versionInKey(rec.Key); named {
		c.kind, c.time = withdrawn, time // compaction removes just that version, so the table does the same
	}
	if c.kind == withdrawn || r.readMessageTime(&c, rec) {
		r.add(&c)
	}
}

// KeyNamesVersion reports whether a Kafka key has the row's time in it, so that compaction keeps each version.
func (t *Table) KeyNamesVersion(key record.Key) bool {
	_, named := t.reader.versionInKey(key)
	return named
}

func (r *reader) versionInKey(key record.Key) (time int64, named bool) {
	if r.rules.Time == nil {
		return 0, false
	}
	text, _ := kafkaKeyText(key)
	if record.KindOf(text) != record.Object || record.Validate(text) != nil {
		return 0, false
	}
	time, err := TimeOf(r.kafkaTime.member(0, text))
	return time, err == nil
}

func (r *reader) readPlainRow(c change, rec *record.Record) {
	var ok bool
	if c.id, ok = r.keep(AppendKey(r.bytes, r.kafkaKey.paths, rec)); !ok {
		r.skip(&c, "it has no %s at %s", r.idName(), showPaths(r.kafkaKey.paths))
		return
	}
	if rec.Key.Raw != nil && !r.kafkaKey.inKey {
		r.compareKafkaKey(&c, rec)
	}
	if r.rules.Time != nil && r.readRowTime(&c, rec) || r.rules.Time == nil && r.readMessageTime(&c, rec) {
		r.checkCoPartitioned(&c, rec, nil)
		r.readRow(&c, rec, c.id)
	}
}

func (r *reader) idName() string {
	if r.indexed {
		return "id"
	}
	return "key"
}

// readRow reads all but the id and the time. The row's key is ownKey, unless it has other paths than the id.
func (r *reader) readRow(c *change, rec *record.Record, ownKey []byte) {
	entries, ok := r.rules.Map.Get(rec)
	switch kind := record.KindOf(entries); {
	case c.partial != nil:
	case !ok:
		r.skip(c, "row '%s' has no data map at '%s'", VisibleKey(c.id), r.rules.Map)
		return
	case kind == record.Null:
		c.kind = deleted
		r.add(c)
		return
	case kind != record.Object && !isWhole(r.rules.Map):
		r.skip(c, "in row '%s', '%s' is %s, not a map", VisibleKey(c.id), r.rules.Map, kind)
		return
	}
	if c.key = ownKey; r.indexed && r.rules.Key != nil {
		if c.key, ok = r.keep(AppendKey(r.bytes, r.rules.Key, rec)); !ok {
			// The row still replaces the one before it, as when a foreign key is set to null.
			c.kind, c.key = deleted, nil
			if !r.rules.Debezium {
				r.skip(c, "row '%s' has no key at %s", VisibleKey(c.id), showPaths(r.rules.Key))
			}
			r.add(c)
			return
		}
	}
	if c.partitionKey = c.key; r.moving && r.rules.PartitionKey != nil {
		if c.partitionKey, ok = r.keep(AppendKey(r.bytes, r.rules.PartitionKey, rec)); !ok {
			r.skip(c, "row '%s' has no partition key at %s", VisibleKey(c.id), showPaths(r.rules.PartitionKey))
			return
		}
	}
	// A row that another instance holds needs no entries, unless Debezium may leave some out later.
	r.state.SeenRows = true
	if c.partial == nil && (r.holds(c) || r.moving && r.rules.Debezium && len(rec.Value) >= largeRowBytes) {
		c.entries, _ = r.keep(r.rules.appendEntries(r.bytes, record.AsObject(entries)), true)
	}
	r.add(c)
}

// add spells the change's key as the match needs it, and passes the change on.
func (r *reader) add(c *change) {
	key := &c.id
	if r.indexed {
		key = &c.key
	}
	if r.rules.Match == MatchCIDR || r.rules.Match == MatchRange {
		if c.kind == present || !r.indexed && c.kind != truncated {
			grown, err := appendMatchKey(r.bytes, r.rules.Match, *key)
			if err != nil {
				if r.skip(c, "its key '%s' %v", VisibleKey(*key), err); !r.indexed {
					return
				}
				c.kind, c.entries, c.partial = deleted, nil, nil
			}
			*key, _ = r.keep(grown, true)
		}
	}
	if !r.indexed {
		c.key = nil
	}
	if !r.moving {
		c.partitionKey = nil
	}
	if r.versioned {
		r.state.Times.note(c)
	}
	r.changes = append(r.changes, *c)
}

// compareKafkaKey learns how the Kafka key spells the id, and notes the first that does not.
func (r *reader) compareKafkaKey(c *change, rec *record.Record) {
	if string(rec.Key.Raw) == string(c.id) {
		r.state.JSONKeys = r.state.JSONKeys && !differsAsJSON(c.id)
		return
	}
	if r.warnedOfKey {
		return
	}
	if key, _ := r.kafkaKey.appendKey(nil, rec, r.state.JSONKeys); string(key) == string(c.id) {
		return
	}
	if other, _ := r.kafkaKey.appendKey(nil, rec, !r.state.JSONKeys); string(other) == string(c.id) {
		r.state.JSONKeys = !r.state.JSONKeys
	} else if key, ok := r.kafkaKey.appendKey(nil, rec, false); ok && c.fresh {
		r.warnedOfKey = true
		r.notes.KeyDiffers = fmt.Sprintf("row '%s' has the Kafka key '%s' (partition %d, offset %d); tombstones and compaction go by the Kafka key, "+
			"so set data-id: $key, or give each row its own %s as its Kafka key", VisibleKey(c.id), VisibleKey(key), c.Partition, c.Offset, r.idName())
	}
}

func (r *reader) skip(c *change, format string, args ...any) {
	if !c.fresh {
		return
	}
	counts := &r.state.Counts
	counts.Skipped++
	counts.LastSkipped = fmt.Sprintf("skipped a row at partition %d, offset %d: %s", c.Partition, c.Offset, fmt.Sprintf(format, args...))
	if len(r.notes.Skipped) < maxSkippedNotes {
		r.notes.Skipped = append(r.notes.Skipped, counts.LastSkipped)
	}
}

func showPaths(paths []record.Path) string {
	texts := make([]string, len(paths))
	for i, path := range paths {
		texts[i] = "'" + path.String() + "'"
	}
	return strings.Join(texts, " and ")
}
