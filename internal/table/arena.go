package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

// A location is a chunk's number and an offset in it.
type location uint64

const (
	offsetBits   = 21 // a chunk is one huge page
	locationBits = 36
	maxChunks    = 1 << (locationBits - offsetBits)
)

var errMemoryLimit = errors.New("a table in memory can hold 64 GiB, which is the limit; use 'storage: disk'")

// allocator says where a memory store gets its bytes.
type allocator struct {
	chunkSize int
	// mapped memory comes straight from the operating system. On the heap, the garbage collector
	// would let garbage pile up to the size of the table before it ran, and so double its cost.
	mapped bool
}

var (
	onHeap  = allocator{chunkSize: 16 << 10}
	offHeap = allocator{chunkSize: 1 << offsetBits, mapped: true}
)

func (a allocator) allocate(size int) ([]byte, error) {
	if !a.mapped {
		return make([]byte, size), nil
	}
	region, err := mmap.MapRegion(nil, size, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return nil, fmt.Errorf("no memory for more rows (%w); use 'storage: disk'", err)
	}
	preferHugePages(region)
	return region, nil
}

func (a allocator) free(data []byte) {
	if region := mmap.MMap(data); a.mapped {
		_ = region.Unmap() // fails only for a region that was never mapped
	}
}

// chunk holds items one after another: the lengths of a key and a body, then both. Bytes that
// have been written never change. An item larger than a chunk gets one to itself.
type chunk struct {
	data   []byte
	number int
	// serial orders chunks by age and names them in a checkpoint. Unlike number, it is never reused.
	serial uint64
	// used counts the bytes written, and dead those of them that have been replaced.
	used, dead int
}

func (c *chunk) location(offset int) location { return location(c.number<<offsetBits | offset) }

type item struct {
	key, body []byte
	size      int
}

func readItem(data []byte) item {
	keySize, first := binary.Uvarint(data)
	bodySize, second := binary.Uvarint(data[first:])
	keyEnd := first + second + int(keySize)
	end := keyEnd + int(bodySize)
	return item{key: data[first+second : keyEnd], body: data[keyEnd:end], size: end}
}

func (c *chunk) items() iter.Seq2[location, item] {
	return func(yield func(location, item) bool) {
		for offset := 0; offset < c.used; {
			it := readItem(c.data[offset:])
			if !yield(c.location(offset), it) {
				return
			}
			offset += it.size
		}
	}
}

// arena is an append-only log of items, in chunks that can be freed one by one.
type arena struct {
	allocator
	readers *readers
	// directory finds a chunk by its number.
	directory   atomic.Pointer[[]atomic.Pointer[chunk]]
	freeNumbers []int
	bySerial    map[uint64]*chunk
	tail        *chunk
	nextSerial  uint64
	// While a checkpoint has the chunks pinned, those that are retired wait in unlinked.
	pinned   bool
	unlinked []*chunk
}

func newArena(readers *readers, from allocator) *arena {
	a := &arena{allocator: from, readers: readers, bySerial: map[uint64]*chunk{}}
	a.directory.Store(new([]atomic.Pointer[chunk]))
	return a
}

func (a *arena) chunkAt(at location) *chunk { return (*a.directory.Load())[at>>offsetBits].Load() }

// from returns the rest of a chunk, which starts with the item at the location.
func (a *arena) from(at location) []byte { return a.chunkAt(at).data[at&(1<<offsetBits-1):] }

func (a *arena) itemAt(at location) item { return readItem(a.from(at)) }

func (a *arena) oldestFirst() []*chunk {
	chunks := make([]*chunk, 0, len(a.bySerial))
	for _, serial := range slices.Sorted(maps.Keys(a.bySerial)) {
		chunks = append(chunks, a.bySerial[serial])
	}
	return chunks
}

func (a *arena) append(key, body []byte) (location, error) {
	const lengths = 2 * binary.MaxVarintLen32
	if size := lengths + len(key) + len(body); a.tail == nil || a.tail.used+size > a.chunkSize {
		if err := a.startChunk(a.nextSerial, size); err != nil {
			return 0, err
		}
	}
	c := a.tail
	at := c.location(c.used)
	data := binary.AppendUvarint(binary.AppendUvarint(c.data[:c.used], uint64(len(key))), uint64(len(body)))
	c.used = len(append(append(data, key...), body...))
	return at, nil
}

// startChunk makes a new tail with room for at least size bytes.
func (a *arena) startChunk(serial uint64, size int) error {
	if len(a.freeNumbers) == 0 {
		if err := a.growDirectory(); err != nil {
			return err
		}
	}
	data, err := a.allocate(max(size, a.chunkSize))
	if err != nil {
		return err
	}
	last := len(a.freeNumbers) - 1
	a.tail = &chunk{data: data, number: a.freeNumbers[last], serial: serial}
	a.freeNumbers, a.nextSerial, a.bySerial[serial] = a.freeNumbers[:last], serial+1, a.tail
	(*a.directory.Load())[a.tail.number].Store(a.tail)
	return nil
}

func (a *arena) growDirectory() error {
	old := *a.directory.Load()
	if len(old) == maxChunks {
		return errMemoryLimit
	}
	grown := make([]atomic.Pointer[chunk], max(2*len(old), 8))
	for number := range grown {
		if number < len(old) {
			grown[number].Store(old[number].Load())
		} else {
			a.freeNumbers = append(a.freeNumbers, number)
		}
	}
	a.directory.Store(&grown)
	return nil
}

// retire frees a chunk that the index no longer points into.
func (a *arena) retire(c *chunk) {
	a.readers.drain()
	delete(a.bySerial, c.serial)
	(*a.directory.Load())[c.number].Store(nil)
	a.freeNumbers, a.unlinked = append(a.freeNumbers, c.number), append(a.unlinked, c)
	if !a.pinned {
		a.unpin()
	}
}

func (a *arena) unpin() {
	for _, c := range a.unlinked {
		a.free(c.data)
	}
	a.pinned, a.unlinked = false, nil
}

func (a *arena) close() {
	a.unlinked = slices.AppendSeq(a.unlinked, maps.Values(a.bySerial))
	clear(a.bySerial)
	a.unpin()
}
