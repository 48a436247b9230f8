package table

import (
	"cmp"
	"encoding/binary"
)

// A row is what a store holds under a key: the newest thing that the topic has said about it.
//
// Every row carries its version, and a delete is a row too. That makes applying a message
// commutative and idempotent: the partitions may be read in any interleaving, and any part of the
// topic may be read again over a live table, without an old value ever showing. Restarts and
// gained partitions both rest on this.
type row struct {
	kind rowKind
	version
	// partitionKey is kept only where it can differ from the key.
	partitionKey []byte
	entries      []byte
}

type rowKind byte

const (
	present rowKind = iota
	deleted
	// elsewhere marks a row in another instance's share. Without it, an older version that was
	// in this share, and is read later, would come back.
	elsewhere
)

// version is where a row stands in its topic.
type version struct {
	// clock is the highest timestamp of the partition so far, in milliseconds.
	clock     int64
	partition int32
	offset    int64
	// element is the row's place in a message that holds an array.
	element int
}

func (v version) compare(other version) int {
	if v.partition == other.partition {
		return cmp.Or(cmp.Compare(v.offset, other.offset), cmp.Compare(v.element, other.element))
	}
	return cmp.Or(cmp.Compare(v.clock, other.clock), cmp.Compare(v.partition, other.partition))
}

// encode appends the row in the form that both stores keep, which is part of the checkpoint format.
func (r *row) encode(dst []byte) []byte {
	dst = append(dst, byte(r.kind))
	for _, number := range [...]uint64{uint64(r.clock), uint64(r.partition), uint64(r.offset), uint64(r.element), uint64(len(r.partitionKey))} {
		dst = binary.AppendUvarint(dst, number)
	}
	return append(append(dst, r.partitionKey...), r.entries...)
}

// stored is an encoded row.
type stored []byte

// contents is the part of decodeRow that a look-up needs.
func (body stored) contents() (partitionKey, entries []byte) {
	const versionNumbers = 4
	at := 1
	for passed := 0; passed < versionNumbers; at++ {
		passed += int(^body[at] >> 7) // a varint ends in a byte without the high bit
	}
	length, size := binary.Uvarint(body[at:])
	rest := body[at+size:]
	return rest[:length], rest[length:]
}

// decodeRow returns a row whose slices point into body.
func decodeRow(body []byte) row {
	var numbers [5]uint64
	rest := body[1:]
	for i := range numbers {
		number, size := binary.Uvarint(rest)
		numbers[i], rest = number, rest[size:]
	}
	return row{
		kind:         rowKind(body[0]),
		version:      version{clock: int64(numbers[0]), partition: int32(numbers[1]), offset: int64(numbers[2]), element: int(numbers[3])},
		partitionKey: rest[:numbers[4]],
		entries:      rest[numbers[4]:],
	}
}
