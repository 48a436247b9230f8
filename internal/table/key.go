package table

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/garnish/garnish/internal/record"
)

// partSeparator joins the parts of a composite key. It never occurs in UTF-8.
const partSeparator = 0xFF

// AppendKey appends the key that the paths give for the record, as text, so that 42 equals "42".
// It reports false, and leaves dst as it was, if a part is absent or null.
func AppendKey(dst []byte, paths []record.Path, rec *record.Record) ([]byte, bool) {
	key := dst
	for i, path := range paths {
		if i > 0 {
			key = append(key, partSeparator)
		}
		if path.InKey() && rec.Key.Decoded == nil && rec.Key.Raw != nil && len(path.Names()) == 0 {
			key = append(key, rec.Key.Raw...)
			continue
		}
		part, _ := path.Get(rec)
		if record.KindOf(part) == record.Null {
			return dst, false
		}
		key = record.AppendText(key, part)
	}
	return key, true
}

// ShowKey returns a key for people to read: its text, or a JSON array of a composite key's parts.
func ShowKey(key []byte) string {
	if bytes.IndexByte(key, partSeparator) < 0 {
		return strings.ToValidUTF8(string(key), "\uFFFD")
	}
	var parts []string
	for part := range bytes.SplitSeq(key, []byte{partSeparator}) {
		parts = append(parts, string(record.Quote(string(part))))
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// ParseKey is the reverse of ShowKey, for a key of that many parts. The parts of a composite key
// may also be separated by commas.
func ParseKey(text string, parts int) []byte {
	if parts <= 1 {
		return []byte(text)
	}
	list := record.JSON(text)
	if record.KindOf(list) != record.Array || record.Validate(list) != nil {
		return bytes.Replace(list, []byte{','}, []byte{partSeparator}, parts-1)
	}
	var texts [][]byte
	for part := range record.Elements(list) {
		texts = append(texts, record.AppendText(nil, part))
	}
	return bytes.Join(texts, []byte{partSeparator})
}

// PartitionOf places a partition key as Java's client places a Kafka key: by murmur2.
func PartitionOf(partitionKey []byte, partitions int32) int32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	rest := partitionKey
	hash := seed ^ uint32(len(rest))
	for ; len(rest) >= 4; rest = rest[4:] {
		word := binary.LittleEndian.Uint32(rest) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(rest) > 0 {
		for i, b := range rest {
			hash ^= uint32(b) << (8 * i)
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return int32((hash^hash>>15)&0x7fffffff) % partitions
}
