package store

import (
	"bytes"
	"hash/maphash"
	"iter"
	"sync"
	"sync/atomic"
)

// memory keeps items in a log, and finds them through an index of words.
//
// A Go map of strings would cost two objects a key, all of them for the garbage collector to
// visit. Here every change, a delete too, is appended, so the last item of a key is its current
// one. That is why the log can be the checkpoint: saving writes its new end, and loading is one
// pass. When a quarter of the log is dead, the live items of its oldest chunk are appended again
// and the chunk is freed. A delete can be dropped then, since nothing is older.
type memory struct {
	log   arena
	index index
	// lists has the groups of several keys. A group of one has its item's location in the index.
	lists     []list
	freeLists []int
	seed      maphash.Seed
	grouped   bool
	// live is the size of the current items, and owed how much of the log is to be cleaned.
	live, owed int
	// fault is the first error of the update in hand.
	fault  error
	closed bool
	// files is nil if the store does not persist.
	files *chunkFiles

	// A view holds one of the locks for reading, so views seldom share a cache line. An update holds all.
	locks [16]struct {
		sync.RWMutex
		_ [104]byte // to two cache lines
	}
	views     sync.Pool
	viewsMade atomic.Uint32
}

// NewSmall returns a store on the heap, which needs no Close.
func NewSmall(grouped bool) Store {
	return newMemory(allocator{chunkSize: 16 << 10}, grouped)
}

func newMemory(from allocator, grouped bool) *memory {
	return &memory{log: arena{allocator: from}, index: index{slots: make([]uint64, 8)}, seed: maphash.MakeSeed(), grouped: grouped}
}

func (m *memory) View() View {
	v, reused := m.views.Get().(*memoryView)
	if !reused {
		v = &memoryView{memory: m, lock: &m.locks[int(m.viewsMade.Add(1))%len(m.locks)].RWMutex}
	}
	v.lock.RLock()
	if m.closed {
		v.lock.RUnlock()
		return closedView{}
	}
	return v
}

func (m *memory) exclusively(work func()) {
	for i := range m.locks {
		m.locks[i].Lock()
	}
	defer func() {
		for i := range m.locks {
			m.locks[i].Unlock()
		}
	}()
	work()
}

func (m *memory) Update(fill func(Batch), _ func() []byte) error {
	m.exclusively(func() { fill(&memoryView{memory: m}) })
	for m.fault == nil && m.owed > 0 {
		if m.log.used-m.live < m.live/3+m.log.chunkSize || len(m.log.chunks) == 1 {
			m.owed = 0
			break
		}
		m.exclusively(m.cleanOldest)
	}
	return m.fault
}

// cleaningPace is how many bytes of the log are cleaned for each that dies. The oldest chunks may
// have nothing dead, so the log can grow by an eighth before cleaning has gained anything.
const cleaningPace = 8

func (m *memory) cleanOldest() {
	oldest := m.log.chunks[0]
	owed := m.owed - len(oldest.data)
	for at, it := range oldest.items() {
		if m.isCurrent(at, it) {
			m.write(it.key, it.value)
		}
	}
	if m.owed = owed; m.fault != nil {
		return
	}
	m.log.dropOldest()
	if len(m.index.slots) > max(8*m.index.taken, m.log.chunkSize/8) {
		m.fault = m.index.resize(m.log.allocator, m.index.taken)
	}
}

// spot is where a key is, or would go.
type spot struct {
	tag, head uint64
	slot      int
	// list is nil unless the group has several keys; page and i are then a position in it.
	list    list
	page, i int
	// at and item are of the group's first key that is not before the wanted one. Without one, the value is nil.
	at location
	item
}

// get is all that a look-up does in a store whose keys are alone in their groups.
func (m *memory) get(key []byte) []byte {
	x := &m.index
	tag := tagOf(maphash.Bytes(m.seed, key))
	for i := x.home(tag); x.slots[i] != 0; i = x.next(i) {
		if x.slots[i]>>locationBits == tag {
			if it := m.log.itemAt(locationIn(x.slots[i])); string(it.key) == string(key) {
				return it.value
			}
		}
	}
	return nil
}

// seek stops at the slot of the key's group, or at the empty one that it would take. A tag can be
// another group's too, which only a key shows. So a list is searched first, and the key that the
// search ends at is the only one that is read.
func (m *memory) seek(s *spot, key []byte) {
	x, group := &m.index, groupOf(key, m.grouped)
	s.tag, s.head = tagOf(maphash.Bytes(m.seed, group)), headOf(key[len(group):])
	for s.slot = x.home(s.tag); x.slots[s.slot] != 0; s.slot = x.next(s.slot) {
		if x.slots[s.slot]>>locationBits != s.tag {
			continue
		}
		if s.at, s.list = locationIn(x.slots[s.slot]), nil; s.at >= firstList {
			s.list = m.lists[s.at-firstList]
			s.page, s.i = s.list.search(&m.log, key, s.head)
			s.at = s.list[s.page][min(s.i, len(s.list[s.page])-1)].at
		}
		if s.item = m.log.itemAt(s.at); bytes.Equal(groupOf(s.key, m.grouped), group) {
			if bytes.Compare(s.key[len(group):], key[len(group):]) < 0 {
				s.item = item{}
			}
			return
		}
	}
	s.list, s.item = nil, item{}
}

func (m *memory) readEntry(s *spot) {
	if s.item = (item{}); s.i < len(s.list[s.page]) {
		s.at = s.list[s.page][s.i].at
		s.item = m.log.itemAt(s.at)
	}
}

func (s *spot) holds(key []byte) bool { return s.value != nil && bytes.Equal(s.key, key) }

func (m *memory) isCurrent(at location, it item) bool {
	var s spot
	m.seek(&s, it.key)
	return s.value != nil && s.at == at
}

// write appends an item, which is a delete if it has no value.
func (m *memory) write(key, value []byte) {
	if m.fault != nil {
		return
	}
	var at location
	if at, m.fault = m.log.append(key, value); m.fault == nil {
		m.fault = m.point(at, m.log.itemAt(at))
	}
}

// point makes an item the current one of its key.
func (m *memory) point(at location, it item) error {
	if m.index.full() {
		if err := m.index.resize(m.log.allocator, m.index.taken); err != nil {
			return err
		}
	}
	var s spot
	m.seek(&s, it.key)
	replaces := s.holds(it.key)
	if replaces {
		m.live, m.owed = m.live-s.size, m.owed+cleaningPace*s.size
	}
	if len(it.value) == 0 {
		if m.owed += cleaningPace * it.size; replaces {
			m.unlink(&s)
		}
		return nil
	}
	switch m.live += it.size; {
	case m.index.slots[s.slot] == 0:
		m.index.taken++
		m.index.put(s.slot, s.tag, at)
	case !replaces:
		m.insert(&s, at)
	case s.list == nil:
		m.index.put(s.slot, s.tag, at)
	default:
		s.list[s.page][s.i].at = at
	}
	return nil
}

// insert adds a key to a group that has others.
func (m *memory) insert(s *spot, at location) {
	if s.list == nil {
		if len(m.freeLists) == 0 {
			m.freeLists, m.lists = append(m.freeLists, len(m.lists)), append(m.lists, nil)
		}
		last := len(m.freeLists) - 1
		m.index.put(s.slot, s.tag, firstList+location(m.freeLists[last]))
		m.freeLists = m.freeLists[:last]
		_, _, rest := SplitKey(m.log.itemAt(s.at).key)
		s.list, s.page, s.i = list{append(make([]entry, 0, 2), entry{headOf(rest), s.at})}, 0, 0
		if s.value == nil {
			s.i = 1
		}
	}
	m.lists[locationIn(m.index.slots[s.slot])-firstList] = s.list.insert(s.page, s.i, entry{s.head, at})
}

func (m *memory) unlink(s *spot) {
	if s.list == nil {
		m.index.remove(s.slot)
		return
	}
	number := locationIn(m.index.slots[s.slot]) - firstList
	rest := s.list.remove(s.page, s.i)
	if m.lists[number] = rest; len(rest) == 1 && len(rest[0]) == 1 {
		m.index.put(s.slot, s.tag, rest[0][0].at)
		m.lists[number], m.freeLists = nil, append(m.freeLists, int(number))
	}
}

func (m *memory) Close() error {
	m.exclusively(func() {
		for len(m.log.chunks) > 0 {
			m.log.dropOldest()
		}
		m.log.free(m.index.memory)
		m.index, m.lists, m.closed = index{}, nil, true
	})
	if m.files == nil {
		return nil
	}
	return m.files.lock.Close()
}

// memoryView is a View or, without a lock of its own, a Batch.
type memoryView struct {
	*memory
	lock   *sync.RWMutex
	cursor spot
}

func (v *memoryView) Get(key []byte) []byte {
	if !v.grouped {
		return v.get(key)
	}
	if v.seek(&v.cursor, key); v.cursor.holds(key) {
		return v.cursor.value
	}
	return nil
}

func (v *memoryView) Seek(from []byte) (key, value []byte) {
	v.seek(&v.cursor, from)
	return v.cursor.key, v.cursor.value
}

func (v *memoryView) Next() (key, value []byte) {
	s := &v.cursor
	if s.list == nil {
		return nil, nil
	}
	if s.i++; s.i == len(s.list[s.page]) && s.page+1 < len(s.list) {
		s.page, s.i = s.page+1, 0
	}
	v.readEntry(s)
	return s.key, s.value
}

// Walk follows the log to where it ended at the start. If cleaning has overtaken the walk, keys
// that it has not seen were moved, so it goes on to the present end.
func (v *memoryView) Walk(at *Progress, visit func(key, value []byte)) bool {
	if len(v.log.chunks) == 0 {
		return false
	}
	if oldest := v.log.chunks[0].place(0); at.next < oldest {
		at.next, at.end = oldest, v.log.tail().place(len(v.log.tail().data))
	}
	for n := 0; n < keysPerStep && at.next < at.end; n++ {
		c := v.log.chunks[at.next.serial()-v.log.chunks[0].serial]
		if at.next.offset() == len(c.data) {
			at.next = chunk{serial: c.serial + 1}.place(0)
			continue
		}
		it := readItem(c.data[at.next.offset():])
		if v.isCurrent(c.location(at.next.offset()), it) {
			visit(it.key, it.value)
		}
		at.next += place(it.size)
	}
	return at.next < at.end
}

func (v *memoryView) Set(key, value []byte) { v.write(key, value) }

func (v *memoryView) Delete(key []byte) {
	if v.Get(key) != nil {
		v.write(key, nil)
	}
}

func (v *memoryView) Close() error {
	v.lock.RUnlock()
	v.views.Put(v)
	return nil
}

// closedView is the view of a store that has been closed.
type closedView struct{}

func (closedView) Get([]byte) []byte                      { return nil }
func (closedView) Prefetch(iter.Seq[[]byte])              {}
func (closedView) Seek([]byte) (key, value []byte)        { return nil, nil }
func (closedView) Next() (key, value []byte)              { return nil, nil }
func (closedView) Walk(*Progress, func(_, _ []byte)) bool { return false }
func (closedView) Close() error                           { return ErrClosed }
