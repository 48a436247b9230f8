package table

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/garnish/garnish/internal/record"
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
	// KeyDiffers is set the first time that a row's Kafka key is not its own key.
	KeyDiffers string
}

const maxSkippedNotes = 10

// position is how far one partition of the topic has been read.
type position struct {
	// Offset is the next to read.
	Offset int64 `json:"offset"`
	Clock  int64 `json:"clock"`
}

func positionOf(positions *[]position, partition int32) *position {
	for len(*positions) <= int(partition) {
		*positions = append(*positions, position{})
	}
	return &(*positions)[partition]
}

// Apply takes in the next record of a partition.
func (t *Table) Apply(rec *record.Record) (notes []string, err error) {
	heard, err := t.ApplyAll([]Message{{Record: *rec}})
	if notes = heard.Skipped; heard.KeyDiffers != "" {
		notes = append(notes, heard.KeyDiffers)
	}
	return notes, err
}

// ApplyAll takes in messages, which must be in order within each partition.
func (t *Table) ApplyAll(messages []Message) (Notes, error) {
	var notes Notes
	err := t.change(func() error {
		return (&reading{table: t, positions: &t.state.Positions, notes: &notes}).applyAll(messages)
	})
	return notes, err
}

// Offsets returns the next offset to read of each partition that has been read.
func (t *Table) Offsets() map[int32]int64 {
	t.changing.Lock()
	defer t.changing.Unlock()
	offsets := map[int32]int64{}
	for partition, at := range t.state.Positions {
		if at.Offset > 0 {
			offsets[int32(partition)] = at.Offset
		}
	}
	return offsets
}

// Advance moves the offsets past what held no message, such as transaction markers.
func (t *Table) Advance(offsets map[int32]int64) error {
	reached, ahead := t.Offsets(), map[int32]int64{}
	for partition, offset := range offsets {
		if offset > reached[partition] {
			ahead[partition] = offset
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	return t.change(func() error {
		for partition, offset := range ahead {
			at := positionOf(&t.state.Positions, partition)
			at.Offset = max(at.Offset, offset)
		}
		return nil
	})
}

// reading applies the row rules to one pass over the topic.
type reading struct {
	table     *Table
	positions *[]position
	// notes is nil in a replay, whose messages have been counted and noted before.
	notes *Notes
}

func (r *reading) applyAll(messages []Message) error {
	for i := range messages {
		if err := r.applyMessage(&messages[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) applyMessage(message *Message) error {
	rec := &message.Record
	at := positionOf(r.positions, rec.Partition)
	at.Clock = max(at.Clock, rec.Timestamp.UnixMilli())
	// Samples have no offsets, and count in the order that they come in.
	v := version{clock: at.Clock, partition: rec.Partition, offset: max(rec.Offset, at.Offset)}
	at.Offset = v.offset + 1

	switch {
	case message.Fault != nil:
		r.skip(v, "it cannot be decoded: %v", message.Fault)
		return nil
	case rec.Value == nil:
		return r.applyTombstone(rec, v)
	case record.KindOf(rec.Value) != record.Array:
		return r.applyRow(rec, v)
	}
	element := *rec
	for element.Value = range record.Elements(rec.Value) {
		if err := r.applyRow(&element, v); err != nil {
			return err
		}
		v.element++
	}
	return nil
}

func (r *reading) applyTombstone(rec *record.Record, v version) error {
	t := r.table
	var ok bool
	if t.key, ok = t.kafkaKey.appendKey(t.key[:0], rec); !ok {
		r.skip(v, "it is a tombstone, and its Kafka key names no row")
		return nil
	}
	return r.put(t.key, &row{kind: deleted, version: v})
}

func (r *reading) applyRow(rec *record.Record, v version) error {
	t := r.table
	var ok bool
	if t.key, ok = AppendKey(t.key[:0], t.rules.Key, rec); !ok {
		r.skip(v, "it has no key at %s", showPaths(t.rules.Key))
		return nil
	}
	r.compareKafkaKey(rec, v)
	entries, ok := t.rules.Map.Get(rec)
	switch kind := record.KindOf(entries); {
	case !ok:
		r.skip(v, "row '%s' has no data map at '%s'", shorten(t.key), t.rules.Map)
		return nil
	case kind == record.Null:
		return r.put(t.key, &row{kind: deleted, version: v})
	case kind != record.Object:
		r.skip(v, "in row '%s', '%s' is %s, not a map", shorten(t.key), t.rules.Map, kind)
		return nil
	}
	t.state.SeenRows = true
	next := row{kind: present, version: v}
	if t.rowsMove {
		if t.otherKey, ok = AppendKey(t.otherKey[:0], t.rules.PartitionKey, rec); !ok {
			r.skip(v, "row '%s' has no partition key at %s", shorten(t.key), showPaths(t.rules.PartitionKey))
			return nil
		}
		if !t.admits(t.otherKey) {
			return r.put(t.key, &row{kind: elsewhere, version: v})
		}
		next.partitionKey = t.otherKey
	}
	next.entries = entries
	return r.put(t.key, &next)
}

// put stores the row, unless the key is another instance's or already has a newer one.
func (r *reading) put(key []byte, next *row) error {
	t := r.table
	if !t.rowsMove && !t.admits(key) {
		return nil
	}
	if t.rules.Match == MatchCIDR {
		network, ok := parseNetwork(key)
		if !ok {
			r.skip(next.version, "its key '%s' is neither an address nor a network", shorten(key))
			return nil
		}
		key = appendNetwork(key[:0], network.Addr(), network.Bits())
	}
	body, err := t.store.current(key)
	if err != nil {
		return err
	}
	if body != nil {
		old := decodeRow(body)
		if order := next.compare(old.version); order < 0 || order == 0 && old.kind != elsewhere {
			return nil
		} else if next.partition == old.partition {
			// A replay's clock runs behind where compaction has removed the record that set it.
			next.clock = max(next.clock, old.clock)
		}
	}
	if next.kind == present {
		t.entries = t.rules.appendEntries(t.entries[:0], next.entries)
		next.entries = t.entries
		t.noteLength(key)
	}
	t.body = next.encode(t.body[:0])
	t.state.Counts.add(-1, key, body)
	t.state.Counts.add(+1, key, t.body)
	return t.store.set(key, t.body)
}

func (r *reading) compareKafkaKey(rec *record.Record, v version) {
	t := r.table
	if r.notes == nil || t.warnedOfKey || t.kafkaKey.isRowKey {
		return
	}
	var ok bool
	if t.otherKey, ok = t.kafkaKey.appendKey(t.otherKey[:0], rec); ok && !bytes.Equal(t.otherKey, t.key) {
		t.warnedOfKey = true
		r.notes.KeyDiffers = fmt.Sprintf("row '%s' has the Kafka key '%s' (partition %d, offset %d); tombstones and compaction go by the Kafka key, so give each row its own key as its Kafka key",
			shorten(t.key), shorten(t.otherKey), v.partition, v.offset)
	}
}

func (r *reading) skip(v version, format string, args ...any) {
	if r.notes == nil {
		return
	}
	counts := &r.table.state.Counts
	counts.Skipped++
	counts.LastSkipped = fmt.Sprintf("skipped a row at partition %d, offset %d: %s", v.partition, v.offset, fmt.Sprintf(format, args...))
	if len(r.notes.Skipped) < maxSkippedNotes {
		r.notes.Skipped = append(r.notes.Skipped, counts.LastSkipped)
	}
}

// shorten shows a key in a message.
func shorten(key []byte) string {
	const limit = 200
	if len(key) > limit {
		return ShowKey(key[:limit]) + "…"
	}
	return ShowKey(key)
}

func showPaths(paths []record.Path) string {
	texts := make([]string, len(paths))
	for i, path := range paths {
		texts[i] = "'" + path.String() + "'"
	}
	return strings.Join(texts, " and ")
}
