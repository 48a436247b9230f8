package store

import (
	"encoding/binary"
	"fmt"
	"iter"
	"sync"

	"github.com/edsrzf/mmap-go"
)

// A location is a chunk's number and an offset in it. Those from firstList on are lists' numbers.
type location uint64

const (
	offsetBits   = 21 // a chunk is one huge page
	locationBits = 36
	chunkNumbers = 1<<(locationBits-offsetBits) - 512
	firstList    = location(chunkNumbers << offsetBits)
)

// place is a location that stays in order for ever, since a chunk's serial is never used again.
type place uint64

func (p place) serial() uint64 { return uint64(p >> 32) }
func (p place) offset() int    { return int(uint32(p)) }

// allocator says where a memory store gets its bytes.
type allocator struct {
	chunkSize int
	// mapped memory comes straight from the operating system. On the heap, the garbage collector
	// would let garbage pile up to the size of the table before it ran, and so double its cost.
	mapped bool
}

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
	if region := mmap.MMap(data); a.mapped && data != nil {
		_ = region.Unmap() // fails only for a region that was never mapped
	}
}

// chunk holds items one after another: the lengths of a key and a value, then both. Bytes that
// have been written never change. An item larger than a chunk gets one to itself.
type chunk struct {
	// data is as long as what has been written.
	data   []byte
	serial uint64
}

func (c chunk) location(offset int) location {
	return location(c.serial%chunkNumbers<<offsetBits) | location(offset)
}

func (c chunk) place(offset int) place { return place(c.serial<<32) | place(offset) }

// item has an empty value if it records a delete.
type item struct {
	key, value []byte
	size       int
}

func appendItem(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(key))), uint64(len(value)))
	return append(append(dst, key...), value...)
}

func readItem(data []byte) item {
	keySize, valueSize, start := int(data[0]), int(data[1]), 2
	if keySize|valueSize >= 0x80 {
		longKey, first := binary.Uvarint(data)
		longValue, second := binary.Uvarint(data[first:])
		keySize, valueSize, start = int(longKey), int(longValue), first+second
	}
	end := start + keySize + valueSize
	return item{key: data[start : start+keySize], value: data[start+keySize : end : end], size: end}
}

func (c chunk) items() iter.Seq2[location, item] {
	return func(yield func(location, item) bool) {
		for offset := 0; offset < len(c.data); {
			it := readItem(c.data[offset:])
			if !yield(c.location(offset), it) {
				return
			}
			offset += it.size
		}
	}
}

// arena is a log of items, which grows at its end and is freed from its start.
type arena struct {
	allocator
	// chunks are oldest first, and their serials have no gaps.
	chunks []chunk
	// first is the number of chunks[0], and used the size of all.
	first int
	used  int

	// While a checkpoint has the chunks pinned, those that are dropped wait in dropped.
	pinning sync.Mutex
	pinned  bool
	dropped []chunk
}

func (a *arena) itemAt(at location) item { return readItem(a.from(at)) }

// from returns the rest of a chunk, without reading it.
func (a *arena) from(at location) []byte {
	i := int(at>>offsetBits) - a.first
	if i < 0 {
		i += chunkNumbers
	}
	return a.chunks[i].data[at&(1<<offsetBits-1):]
}

func (a *arena) tail() *chunk { return &a.chunks[len(a.chunks)-1] }

func (a *arena) append(key, value []byte) (location, error) {
	const lengths = 2 * binary.MaxVarintLen32
	if size := lengths + len(key) + len(value); len(a.chunks) == 0 || len(a.tail().data)+size > a.chunkSize {
		serial := uint64(1)
		if len(a.chunks) > 0 {
			serial = a.tail().serial + 1
		}
		if err := a.startChunk(serial, size); err != nil {
			return 0, err
		}
	}
	c := a.tail()
	offset := len(c.data)
	c.data = appendItem(c.data, key, value)
	a.used += len(c.data) - offset
	return c.location(offset), nil
}

// startChunk makes a new tail with room for at least size bytes.
func (a *arena) startChunk(serial uint64, size int) error {
	if len(a.chunks) == chunkNumbers {
		return ErrFull
	}
	data, err := a.allocate(max(size, a.chunkSize))
	if err != nil {
		return err
	}
	a.chunks = append(a.chunks, chunk{data: data[:0], serial: serial})
	a.first = int(a.chunks[0].serial % chunkNumbers)
	return nil
}

// dropOldest frees the first chunk, which the index must no longer point into.
func (a *arena) dropOldest() {
	oldest := a.chunks[0]
	a.chunks[0] = chunk{}
	a.chunks, a.first, a.used = a.chunks[1:], (a.first+1)%chunkNumbers, a.used-len(oldest.data)
	a.pinning.Lock()
	defer a.pinning.Unlock()
	if a.pinned {
		a.dropped = append(a.dropped, oldest)
	} else {
		a.free(oldest.data[:cap(oldest.data)])
	}
}

func (a *arena) pin(pinned bool) {
	a.pinning.Lock()
	defer a.pinning.Unlock()
	for _, c := range a.dropped {
		a.free(c.data[:cap(c.data)])
	}
	a.pinned, a.dropped = pinned, nil
}
