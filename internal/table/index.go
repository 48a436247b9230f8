package table

import (
	"sync/atomic"
	"unsafe"
)

// index is a hash table with linear probing. A slot is one word, the top bits of a key's hash and
// then its location, so that a look-up reads it without a lock and growing it touches no key.
type index struct {
	memory []byte
	slots  []atomic.Uint64
	// taken counts the slots that are not empty, and removed those of them that hold no key.
	taken, removed int
}

const (
	emptySlot   = 0
	removedSlot = 1
	hashBits    = 64 - locationBits
)

// tagOf returns the part of a slot that comes from the hash. It is never that of the two marks.
func tagOf(hash uint64) uint64 { return max(hash>>locationBits, 1) }

func makeSlot(tag uint64, at location) uint64 { return tag<<locationBits | uint64(at) }

func locationIn(slot uint64) location { return location(slot & (1<<locationBits - 1)) }

// newIndex returns an index that the given number of keys fill by about half.
func newIndex(from allocator, keys int) (*index, error) {
	size := max(2*keys, 64)
	if slotsPerChunk := from.chunkSize / 8; size > slotsPerChunk {
		size = (size + slotsPerChunk - 1) / slotsPerChunk * slotsPerChunk // whole huge pages
	}
	memory, err := from.allocate(size * 8)
	if err != nil {
		return nil, err
	}
	clear(memory) // writing first takes one page fault a page; probing first would take two
	return &index{memory: memory, slots: unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&memory[0])), size)}, nil
}

func (x *index) full() bool { return x.taken >= len(x.slots)*4/5 }

// home is where probing starts. It rises with the tag, so copying an index is a sequential pass.
func (x *index) home(tag uint64) int { return int(tag * uint64(len(x.slots)) >> hashBits) }

func (x *index) next(i int) int {
	if i++; i == len(x.slots) {
		return 0
	}
	return i
}

// first returns the location of the first key with the tag, which is nearly always the one meant.
func (x *index) first(tag uint64) (location, bool) {
	for i := x.home(tag); ; i = x.next(i) {
		if slot := x.slots[i].Load(); slot == emptySlot || slot>>locationBits == tag {
			return locationIn(slot), slot != emptySlot
		}
	}
}

func (x *index) copyFrom(old *index) {
	for i := range old.slots {
		slot := old.slots[i].Load()
		if slot == emptySlot || slot == removedSlot {
			continue
		}
		at := x.home(slot >> locationBits)
		for x.slots[at].Load() != emptySlot {
			at = x.next(at)
		}
		x.slots[at].Store(slot)
		x.taken++
	}
}
