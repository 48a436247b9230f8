// Package table turns the messages of a topic into rows, holds them in memory or on disk, finds
// them by key, and checkpoints them. It knows nothing of Kafka's client: package follower feeds it.
package table

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/garnish/garnish/internal/record"
)

// ErrClosed is returned by a table that has been closed.
var ErrClosed = errors.New("the table is closed")

// Table is safe for concurrent use. Changes take turns; look-ups wait for none of them.
type Table struct {
	rules    Rules
	rowsMove bool
	// placedByKey says that the table is partitioned, and by the key itself.
	placedByKey bool
	kafkaKey    kafkaKeyReader
	// partitions is how many shares the rows fall into; with 0 the table holds them all.
	partitions int32

	store   store
	lengths lengthSet
	readers *readers
	closed  atomic.Bool
	// published is a copy of state.Counts for those who must not wait for a change to end.
	published atomic.Pointer[Counts]

	// changing guards what follows, and every method of the store but read.
	changing sync.Mutex
	state    state
	// admitted says, for each partition, whether its rows are stored as they are read.
	admitted []bool
	unsaved  bool
	// broken is the fault of a change that may be half made.
	broken        error
	warnedOfKey   bool
	key, otherKey []byte
	entries, body []byte

	checkpointFiles
}

// store maps keys to encoded rows.
type store interface {
	// read appends the key's row, if it has one. It may run beside the other methods.
	read(dst, key []byte) ([]byte, error)
	// current returns the key's row, committed or not, or nil. It is valid until the next call.
	current(key []byte) ([]byte, error)
	set(key, body []byte) error
	// sweep returns a function that passes some more of the rows through edit at each call.
	sweep(edit editor) (step func() (done bool, err error))
	// commit makes all changes visible to read. The state, if not nil, describes the result.
	commit(*state) error
	close()
}

// editor returns the row to keep in place of body, or nil to remove the key.
type editor func(key, body []byte) []byte

// state is all that a table holds beside its rows. It is part of the checkpoint format.
type state struct {
	OnDisk bool `json:"on-disk"`
	// Time is that of the checkpoint, to within a minute.
	Time time.Time `json:"time"`
	// Positions is indexed by the partitions of the table's topic.
	Positions []position `json:"positions"`
	Counts    Counts     `json:"counts"`
	// SeenRows says that the topic has had a row, in this share or another.
	SeenRows bool  `json:"seen-rows,omitempty"`
	Lengths  []int `json:"lengths,omitempty"`
	// Share has the partitions whose rows are complete up to Positions.
	Share []int32 `json:"share,omitempty"`
	// Strays says that rows from outside the share may be stored too.
	Strays bool `json:"strays,omitempty"`
	// Chunks are a memory table's, oldest first.
	Chunks []savedChunk `json:"chunks,omitempty"`
}

// Counts describe what a table holds.
type Counts struct {
	// Rows can be found. Keys also counts those that are remembered as deleted or as elsewhere.
	Rows int64 `json:"rows"`
	Keys int64 `json:"keys"`
	// Bytes is the size of the keys and encoded rows.
	Bytes       int64  `json:"bytes"`
	Skipped     int64  `json:"skipped"`
	LastSkipped string `json:"last-skipped,omitempty"`
}

func (c *Counts) add(sign int64, key, body []byte) {
	if body == nil {
		return
	}
	c.Keys += sign
	c.Bytes += sign * int64(len(key)+len(body))
	if rowKind(body[0]) == present {
		c.Rows += sign
	}
}

// NewMemory returns a small table that holds every partition's rows and needs no Close.
func NewMemory(rules Rules) *Table {
	t := newTable(rules, 0)
	t.store = newMemoryStore(t.readers, onHeap)
	return t
}

func newTable(rules Rules, partitions int32) *Table {
	t := &Table{
		rules:       rules,
		rowsMove:    rules.rowsMove(),
		placedByKey: rules.partitioned() && !rules.rowsMove(),
		kafkaKey:    newKafkaKeyReader(rules.Key),
		partitions:  partitions,
		readers:     &readers{},
		admitted:    make([]bool, partitions),
	}
	t.published.Store(&Counts{})
	return t
}

// Find returns the entries of the row that the keys match, as a compact object. A replicated table
// ignores the partition key.
func (t *Table) Find(key, partitionKey []byte) (entries record.JSON, found bool, err error) {
	return t.AppendFind(nil, key, partitionKey)
}

// AppendFind is Find into a buffer, which it returns on a miss too. A memory table allocates
// nothing once the buffer has grown to the size of a row.
func (t *Table) AppendFind(dst, key, partitionKey []byte) (entries record.JSON, found bool, err error) {
	if t.placedByKey && !bytes.Equal(key, partitionKey) {
		return dst, false, nil
	}
	dst, match, found, err := t.lookUp(dst, key)
	if !found {
		return dst, false, err
	}
	place, entries := match.contents()
	if t.rowsMove && !bytes.Equal(place, partitionKey) {
		return dst, false, nil
	}
	return append(dst, entries...), true, nil
}

// Row is Find for any partition key.
func (t *Table) Row(key []byte) (entries record.JSON, found bool, err error) {
	_, match, found, err := t.lookUp(nil, key)
	if !found {
		return nil, false, err
	}
	_, entries = match.contents()
	return entries, true, nil
}

func (t *Table) lookUp(dst, key []byte) (scratch []byte, match stored, found bool, err error) {
	defer t.readers.enter().RUnlock()
	if t.closed.Load() {
		return dst, nil, false, ErrClosed
	}
	return t.match(dst, key)
}

// Counts returns the counts as of the last change that has ended.
func (t *Table) Counts() Counts { return *t.published.Load() }

// Empty reports whether the whole table has no row. A share without one says little about the
// others, so a partitioned table is empty only if its topic never had any.
func (t *Table) Empty() bool {
	t.changing.Lock()
	defer t.changing.Unlock()
	return t.state.Counts.Rows == 0 && (t.partitions == 0 || !t.state.SeenRows)
}

// change runs one change of the table, and commits it together with the state.
func (t *Table) change(apply func() error) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	if t.closed.Load() {
		return ErrClosed
	}
	if t.broken != nil {
		return t.broken
	}
	// This stands if apply panics, so that half a change is never saved.
	t.broken = errors.New("a change of the table did not finish")
	if t.broken = apply(); t.broken != nil {
		return t.broken
	}
	t.unsaved, t.state.Lengths = true, t.lengths.all()
	t.broken = t.store.commit(&t.state)
	counts := t.state.Counts
	t.published.Store(&counts)
	return t.broken
}
