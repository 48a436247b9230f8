package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/table/store"
)

// Query is a look-up, with the memory that it needs. Used again, it allocates nothing.
type Query struct {
	Key []byte
	// PartitionKey must be the row's too, in a partitioned table. Nil matches any.
	PartitionKey []byte
	// Time is the event's, in milliseconds since 1970. Only a table with versions reads it.
	Time int64
	// Event is the record that is enriched. The table does not read it.
	Event *record.Record

	finder finder
}

// Result is what a look-up found.
type Result struct {
	// Entries are nil for a miss. They last until the query is used again.
	Entries record.Entries
	Miss    Miss
	// Partition is the one that the row was read from, in a co-partitioned table.
	Partition int32
}

// Miss says why no row was found.
type Miss uint8

// The reasons for a miss. Only a table with versions tells the last two from the first.
const (
	NoSuchKey Miss = iota
	OnlyLater
	DeletedThen
)

// String gives the name that the console's API has for the reason.
func (m Miss) String() string {
	return [...]string{"no-such-key", "only-later-versions", "deleted"}[m]
}

// EventError is a look-up's error that lies in the event, and so makes it a bad record.
type EventError struct{ error }

// BadEvent returns an EventError.
func BadEvent(format string, args ...any) error { return &EventError{fmt.Errorf(format, args...)} }

// The limits of collecting all rows of a key.
const (
	maxCollected      = 10_000
	maxCollectedBytes = 64 << 20
)

// rows reads the rows of a store.
type rows struct {
	layout
	*summary
	store   store.Reader
	scratch []byte
}

// finder is the state of one look-up.
type finder struct {
	rows
	rules        *Rules
	partitionKey []byte
	time         int64

	// out gathers the entries of found rows, and matched is the key that they have.
	out, matched []byte
	found        int
	miss         Miss
	partition    int32
	// gone says that a version which the event needs has expired.
	gone bool
	// These are scratch space for a key to try, and for places in the buckets and the index.
	candidate, bucket, entry, id []byte
}

// Find returns the entries that an event gets.
func (t *Table) Find(q *Query) (Result, error) {
	if t.rules.Placement == Partitioned && !t.moving && q.PartitionKey != nil && !bytes.Equal(q.Key, q.PartitionKey) {
		return Result{}, nil
	}
	f := &q.finder
	if err := f.run(t, q); err != nil {
		return Result{}, err
	}
	switch {
	case t.versioned && f.mayNeedExpired():
		return Result{}, f.expiredError(q.Key)
	case f.found == 0:
		return Result{Miss: f.miss}, nil
	case f.found > maxCollected:
		return Result{}, BadEvent("more than %d rows have the key '%s', which is the limit of collect: all", maxCollected, VisibleKey(q.Key))
	case t.rules.All && len(f.out) > maxCollectedBytes:
		return Result{}, BadEvent("the rows of the key '%s' pass %d MiB, which is the limit of collect: all", VisibleKey(q.Key), maxCollectedBytes>>20)
	case t.rules.All:
		f.out = append(f.out, ']')
	}
	return Result{Entries: f.out, Partition: f.partition}, nil
}

// Prefetch prepares for look-ups of these keys. It asks for them only if that can gain anything.
func (t *Table) Prefetch(keys iter.Seq[[]byte]) {
	if cmp.Or(t.rules.Match, MatchExact) == MatchExact {
		view := t.store.View()
		defer view.Close()
		view.Prefetch(keys)
	}
}

func (f *finder) run(t *Table, q *Query) (err error) {
	view := t.store.View()
	defer func() { err = view.Close() }()
	f.layout, f.store, f.summary, f.rules = t.layout, view, t.published.Load(), &t.rules
	f.partitionKey, f.time, f.found, f.miss, f.gone = q.PartitionKey, 0, 0, NoSuchKey, false
	if t.versioned {
		f.time = q.Time
	}
	switch t.rules.Match {
	case MatchPrefix:
		f.matchPrefix(q.Key)
	case MatchCIDR:
		f.matchNetwork(q.Key)
	case MatchRange:
		f.matchRange(q.Key)
	default:
		f.try(q.Key)
	}
	return nil
}

// try gathers the rows of a key, and reports whether the look-up is over.
func (f *finder) try(key []byte) bool {
	if f.matched = key; !f.indexed {
		f.take(key, nil, beginning)
		return f.found > 0 || f.gone
	}
	f.entry = store.AppendGroup(f.entry[:0], indexGroup, key)
	group, byTime := len(f.entry), f.versioned && !f.rules.All
	if byTime {
		if _, newest := f.store.Seek(f.entry); newest != nil {
			f.miss = max(f.miss, OnlyLater)
		}
		f.entry = appendDescending(f.entry, f.time)
	}
	for f.found == 0 || f.rules.All && f.found <= maxCollected && len(f.out) <= maxCollectedBytes {
		entry, id := f.store.Seek(f.entry)
		if id == nil {
			break
		}
		f.entry, f.id = append(append(f.entry[:0], entry...), 0), append(f.id[:0], id[1:]...)
		listed := beginning
		if byTime {
			listed = timeOf(f.entry[:group+8])
		}
		f.take(f.id, key, listed)
	}
	return f.found > 0 || f.gone
}

// take adds the row of an id, if it has the key at the event's time. listed is the time of the
// version that led to the id. An older version that holds in its place waits for its own turn.
func (f *finder) take(id, key []byte, listed int64) {
	var r stored
	since := beginning
	if f.versioned {
		r, since = f.version(id)
	} else {
		r = f.store.Get(f.rowKey(&f.scratch, id, 0))
	}
	if r == nil {
		return
	}
	ownKey, partitionKey, entries := r.contents()
	if r.kind() != present || f.truncates(r, f.time) || !bytes.Equal(ownKey, key) {
		if f.versioned && r.kind() != elsewhere {
			f.miss = DeletedThen
		}
		return
	}
	if f.moving && f.partitionKey != nil && !bytes.Equal(partitionKey, f.partitionKey) || since != beginning && since < listed {
		return
	}
	if f.rules.Placement == CoPartitioned {
		f.partition = r.origin().Partition
	}
	switch f.found++; {
	case !f.rules.All:
		f.out = append(f.out[:0], entries...)
	case f.found == 1:
		f.out = append(append(record.StartArrayEntries(f.out[:0]), '['), entries.JSON()...)
	default:
		f.out = append(append(f.out, ','), entries.JSON()...)
	}
}

// IsEventError reports whether a look-up's error makes a bad record. Any other stops the stream.
func IsEventError(err error) bool {
	_, is := errors.AsType[*EventError](err)
	return is
}
