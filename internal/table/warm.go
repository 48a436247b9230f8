package table

import (
	"hash/maphash"
	"iter"
	"runtime"
)

const (
	// WarmKeys is the most keys that one call of Warm uses.
	WarmKeys = 16
	// A table with fewer slots than this is in the processor's caches anyway.
	coldSlots = 1 << 15
)

// Warm brings the rows of keys that are about to be looked up into the processor's cache. It
// changes no answer, and for a table that would not gain it does not ask for the keys.
func (t *Table) Warm(keys iter.Seq[[]byte]) {
	defer t.readers.enter().RUnlock()
	if m, inMemory := t.store.(*memoryStore); inMemory && !t.closed.Load() && len(t.lengths.all()) == 0 {
		m.warm(keys)
	}
}

// warm reads what each look-up would wait for in turn: a slot, and an item's first and last byte.
// Each gets a tight loop, in which the processor waits for those of all the keys at once.
func (m *memoryStore) warm(keys iter.Seq[[]byte]) {
	x := m.index.Load()
	if x == nil || len(x.slots) < coldSlots {
		return
	}
	tags := make([]uint64, 0, WarmKeys)
	for key := range keys {
		if tags = append(tags, tagOf(maphash.Bytes(m.seed, key))); len(tags) == WarmKeys {
			break
		}
	}
	for _, tag := range tags {
		x.slots[x.home(tag)].Load()
	}
	items := make([][]byte, 0, WarmKeys)
	for _, tag := range tags {
		if at, found := x.first(tag); found {
			items = append(items, m.arena.from(at))
		}
	}
	var sum byte
	for _, data := range items {
		sum += data[0]
	}
	for _, data := range items {
		sum += data[readItem(data).size-1]
	}
	runtime.KeepAlive(sum) // or the compiler would drop the reads
}
