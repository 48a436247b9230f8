package store

import (
	"hash/maphash"
	"iter"
	"runtime"
)

const (
	// PrefetchKeys is the most keys that one Prefetch uses.
	PrefetchKeys = 16
	// A store with fewer keys than this is in the processor's cache anyway.
	prefetchFrom = 1 << 15
)

// Prefetch reads what each Get would wait for in turn: a slot, and an item's first and last byte.
// Each has a tight loop, in which the processor waits for those of all the keys at once.
func (m *memory) Prefetch(keys iter.Seq[[]byte]) {
	x := &m.index
	if m.grouped || x.taken < prefetchFrom {
		return
	}
	tags := make([]uint64, 0, PrefetchKeys)
	for key := range keys {
		if tags = append(tags, tagOf(maphash.Bytes(m.seed, key))); len(tags) == PrefetchKeys {
			break
		}
	}
	x.prefetch(tags)
	items := make([][]byte, 0, PrefetchKeys)
	for _, tag := range tags {
		for i := x.home(tag); x.slots[i] != 0; i = x.next(i) {
			if x.slots[i]>>locationBits == tag {
				items = append(items, m.log.from(locationIn(x.slots[i])))
				break
			}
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

func (x *index) prefetch(tags []uint64) {
	var sum uint64
	for _, tag := range tags {
		sum += x.slots[x.home(tag)]
	}
	runtime.KeepAlive(sum)
}
