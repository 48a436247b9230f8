package table

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
)

// memoryStore keeps rows in an append-only arena, and finds them through an index of words.
//
// A Go map of strings would cost two objects a row, all of them for the garbage collector to
// visit, and a lock that every look-up shares with the writer. Here the writer appends the new row
// and then swaps one word, so a look-up sees the old row or the new, and never waits. Memory is
// freed only after readers.drain, and a look-up copies its row out before it ends.
//
// A chunk that is a third dead has its live rows appended again, and is freed. So the last item of
// a key, in the order of the chunks, is always its current one. That is why the chunks themselves
// can be the checkpoint: saving writes the new ones, and loading is one sequential pass.
type memoryStore struct {
	arena *arena
	// index is nil until the first row.
	index atomic.Pointer[index]
	seed  maphash.Seed
	// wasteful has the chunks to evacuate at the next commit.
	wasteful map[*chunk]struct{}
	// sweptBelow is the serial of the first chunk that the last sweep does not cover. Those before
	// it are left to the sweep, since their rows would escape it by moving.
	sweptBelow uint64
	homes      []int
}

func newMemoryStore(readers *readers, from allocator) *memoryStore {
	return &memoryStore{arena: newArena(readers, from), seed: maphash.MakeSeed(), wasteful: map[*chunk]struct{}{}}
}

// probe is the slot of a key, or the empty one that it would take.
type probe struct {
	slot *atomic.Uint64
	tag  uint64
	at   location
	// item has a nil body if the key is absent.
	item
}

func (m *memoryStore) find(key []byte) probe {
	x := m.index.Load()
	if x == nil {
		return probe{}
	}
	tag := tagOf(maphash.Bytes(m.seed, key))
	for i := x.home(tag); ; i = x.next(i) {
		slot := x.slots[i].Load()
		if slot == emptySlot {
			return probe{slot: &x.slots[i], tag: tag}
		}
		if slot>>locationBits == tag {
			if it := m.arena.itemAt(locationIn(slot)); bytes.Equal(it.key, key) {
				return probe{slot: &x.slots[i], tag: tag, at: locationIn(slot), item: it}
			}
		}
	}
}

func (m *memoryStore) read(dst, key []byte) ([]byte, error) {
	return append(dst, m.find(key).body...), nil
}

func (m *memoryStore) current(key []byte) ([]byte, error) { return m.find(key).body, nil }

func (m *memoryStore) set(key, body []byte) error {
	at, err := m.arena.append(key, body)
	if err != nil {
		return err
	}
	return m.point(key, at)
}

// indexChunk takes in a chunk that was loaded from a checkpoint. They must come oldest first.
func (m *memoryStore) indexChunk(c *chunk) error {
	m.warmSlots(c)
	for at, it := range c.items() {
		if err := m.point(it.key, at); err != nil {
			return err
		}
	}
	return nil
}

// warmSlots reads the slots of a chunk's keys in a tight loop, where the processor waits for many
// of them at once. Inserting would wait for each in turn.
func (m *memoryStore) warmSlots(c *chunk) {
	x := m.index.Load()
	m.homes = m.homes[:0]
	for _, it := range c.items() {
		m.homes = append(m.homes, x.home(tagOf(maphash.Bytes(m.seed, it.key))))
	}
	for _, home := range m.homes {
		x.slots[home].Load()
	}
}

// point makes the item at the location the key's current one.
func (m *memoryStore) point(key []byte, at location) error {
	if x := m.index.Load(); x == nil || x.full() {
		if err := m.resize(0); err != nil {
			return err
		}
	}
	old := m.find(key)
	old.slot.Store(makeSlot(old.tag, at))
	if old.body == nil {
		m.index.Load().taken++
		return nil
	}
	c := m.arena.chunkAt(old.at)
	if c.dead += old.size; 3*c.dead > c.used {
		m.wasteful[c] = struct{}{}
	}
	return nil
}

// resize replaces the index by one that suits its keys, and that many more.
func (m *memoryStore) resize(more int) error {
	old := m.index.Load()
	if old != nil {
		more += old.taken - old.removed
	}
	resized, err := newIndex(m.arena.allocator, more)
	if err != nil {
		return err
	}
	if old != nil {
		resized.copyFrom(old)
		defer m.arena.free(old.memory)
	}
	m.index.Store(resized)
	m.arena.readers.drain()
	return nil
}

func (m *memoryStore) commit(*state) error {
	for c := range m.wasteful {
		if c == m.arena.tail || c.serial < m.sweptBelow {
			continue
		}
		if err := m.evacuate(c, keepAsIs); err != nil {
			return err
		}
	}
	return nil
}

func keepAsIs(_, body []byte) []byte { return body }

// evacuate appends a chunk's live rows again, as edit has them, and frees it.
func (m *memoryStore) evacuate(c *chunk, edit editor) error {
	for at, it := range c.items() {
		live := m.find(it.key)
		if live.body == nil || live.at != at {
			continue
		}
		body := edit(it.key, it.body)
		if body == nil {
			live.slot.Store(removedSlot)
			m.index.Load().removed++
			continue
		}
		moved, err := m.arena.append(it.key, body)
		if err != nil {
			return err
		}
		live.slot.Store(makeSlot(live.tag, moved))
	}
	delete(m.wasteful, c)
	m.arena.retire(c)
	return nil
}

// sweep evacuates every chunk, oldest first, so that no earlier item of a removed key is left
// for a checkpoint to bring back.
func (m *memoryStore) sweep(edit editor) func() (bool, error) {
	chunks := m.arena.oldestFirst()
	m.arena.tail, m.sweptBelow = nil, m.arena.nextSerial
	return func() (bool, error) {
		if len(chunks) == 0 {
			return true, m.resize(0)
		}
		c := chunks[0]
		chunks = chunks[1:]
		return false, m.evacuate(c, edit)
	}
}

func (m *memoryStore) close() {
	if x := m.index.Swap(nil); x != nil {
		m.arena.free(x.memory)
	}
	m.arena.close()
}
