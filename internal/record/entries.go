package record

import (
	"bytes"
	"encoding/binary"
	"math"
)

// Entries is an object made ready to be merged into others, so that a merge does not parse it.
// A table stores its rows so, which makes the layout part of the checkpoint format:
//
//	the number of members, as a varint
//	for each member, one byte of its name's hash
//	for each member, its offset in the object, in two bytes or, in a large object, four
//	the object: compact, and with each name once
//
// In place of an object it may hold an array, which has no members.
type Entries []byte

// AppendEntries appends the members of an object that keep accepts, or all if it is nil. Of a
// name that is repeated, the last counts.
func AppendEntries(dst []byte, object JSON, keep func(name []byte) bool) Entries {
	// A member is its place in the object. One that a later one replaces gets the size 0.
	type member struct{ start, size int32 }
	var (
		memberRoom [32]member
		hashRoom   [32]byte
	)
	members, hashes, count, size := memberRoom[:0], hashRoom[:0], 0, len("{")
	object = Compact(object)
	nameOf := func(m *member) []byte {
		name, _ := nameAt(object, int(m.start))
		return name
	}
	for m := (&cursor{text: object}); m.next(); {
		if keep != nil && !keep(m.name) {
			continue
		}
		hash := hashName(m.name)
		for i := nextHash(hashes, hash, 0); i >= 0; i = nextHash(hashes, hash, i+1) {
			if earlier := &members[i]; earlier.size > 0 && bytes.Equal(nameOf(earlier), m.name) {
				count, size, earlier.size = count-1, size-int(earlier.size)-1, 0
			}
		}
		members, hashes = append(members, member{int32(m.nameStart), int32(m.end - m.nameStart)}), append(hashes, hash)
		count, size = count+1, size+m.end-m.nameStart+1
	}
	dst = binary.AppendUvarint(dst, uint64(count))
	for i, m := range members {
		if m.size > 0 {
			dst = append(dst, hashes[i])
		}
	}
	offset := len("{")
	for _, m := range members {
		if m.size == 0 {
			continue
		}
		if dst = binary.LittleEndian.AppendUint16(dst, uint16(offset)); 2*count+size > math.MaxUint16 {
			dst = binary.LittleEndian.AppendUint16(dst, uint16(offset>>16))
		}
		offset += int(m.size) + 1
	}
	dst = append(dst, '{')
	for _, m := range members {
		if m.size > 0 {
			dst = append(appendComma(dst), object[m.start:][:m.size]...)
		}
	}
	return append(dst, '}')
}

// StartArrayEntries begins entries that hold an array, which the caller then appends.
func StartArrayEntries(dst []byte) Entries { return append(dst, 0) }

func hashName(name []byte) byte {
	hash := uint32(len(name))
	for _, c := range name {
		hash = hash*31 + uint32(c)
	}
	return byte(hash * 2654435761 >> 24)
}

func nextHash(hashes []byte, hash byte, from int) int {
	if i := bytes.IndexByte(hashes[from:], hash); i >= 0 {
		return from + i
	}
	return -1
}

// JSON returns the object or the array, and nil for no entries at all.
func (e Entries) JSON() JSON {
	if len(e) == 0 {
		return nil
	}
	return e.open().object
}

type openEntries struct {
	hashes, offsets []byte
	object          JSON
}

func (e Entries) open() openEntries {
	count, start := binary.Uvarint(e)
	hashes, rest := e[start:start+int(count)], e[start+int(count):]
	size := 2 * len(hashes)
	if len(rest) > math.MaxUint16 {
		size *= 2
	}
	return openEntries{hashes, rest[:size], JSON(rest[size:])}
}

// offset is where member i starts. Each ends one byte before the next.
func (e *openEntries) offset(i int) int {
	switch {
	case i == len(e.hashes):
		return len(e.object)
	case len(e.offsets) == 2*len(e.hashes):
		return int(binary.LittleEndian.Uint16(e.offsets[2*i:]))
	}
	return int(binary.LittleEndian.Uint32(e.offsets[4*i:]))
}

// find returns the number of the member with that name and where its name ends, or -1.
func (e *openEntries) find(name []byte) (i, nameEnd int) {
	hash := hashName(name)
	for i := nextHash(e.hashes, hash, 0); i >= 0; i = nextHash(e.hashes, hash, i+1) {
		if own, end := nameAt(e.object, e.offset(i)); bytes.Equal(own, name) {
			return i, end
		}
	}
	return -1, 0
}

// appendMerged appends object with the entries: new ones last, the others in place.
func (e *openEntries) appendMerged(dst []byte, object JSON, overwrite bool) []byte {
	// replaces has, for each entry, where the object's last value of that name starts.
	var replaces []int32
	for m := (&cursor{text: object}); m.next(); {
		if i, _ := e.find(m.name); i >= 0 {
			if replaces == nil {
				replaces = append(make([]int32, 0, 64), make([]int32, len(e.hashes))...)
			}
			replaces[i] = int32(m.start)
		}
	}
	copied := 0
	for m := (&cursor{text: object}); replaces != nil && overwrite && m.next(); {
		if i, nameEnd := e.find(m.name); i >= 0 && int(replaces[i]) == m.start {
			dst = append(append(dst, object[copied:m.start]...), e.object[nameEnd+1:e.offset(i+1)-1]...)
			copied = m.end
		}
	}
	at := appendPoint(object)
	if dst = append(dst, object[copied:at]...); replaces == nil && len(e.hashes) > 0 {
		dst = append(appendComma(dst), e.object[1:len(e.object)-1]...)
	}
	for i, start := range replaces {
		if start == 0 {
			dst = append(appendComma(dst), e.object[e.offset(i):e.offset(i+1)-1]...)
		}
	}
	return append(dst, object[at:]...)
}
