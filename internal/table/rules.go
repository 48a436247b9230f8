package table

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/garnish/garnish/internal/record"
)

// The ways to match an event's key with a row's. The empty string is MatchExact.
const (
	MatchExact  = "exact"
	MatchCIDR   = "cidr"
	MatchPrefix = "prefix"
)

// Rules say how the messages of a topic become rows.
type Rules struct {
	Key []record.Path
	// Map leads to a row's entries.
	Map record.Path
	// PartitionKey is nil for a replicated table.
	PartitionKey []record.Path
	// Fields are the entries to keep; none means all.
	Fields []string
	Match  string
}

func (r Rules) partitioned() bool { return len(r.PartitionKey) > 0 }

// rowsMove reports whether a row can change its partition, which takes a partition key that is not its key.
func (r Rules) rowsMove() bool {
	return r.partitioned() && !slices.Equal(canonical(r.Key), canonical(r.PartitionKey))
}

// settings spells the rules in one way, under the names that a design gives them.
func (r Rules) settings() map[string]string {
	match := r.Match
	if match == "" {
		match = MatchExact
	}
	return map[string]string{
		"data-key":           fmt.Sprint(canonical(r.Key)),
		"data-map":           r.Map.Canonical(),
		"data-partition-key": fmt.Sprint(canonical(r.PartitionKey)),
		"fields":             fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(r.Fields)))),
		"match":              match,
	}
}

func canonical(paths []record.Path) []string {
	texts := make([]string, len(paths))
	for i, path := range paths {
		texts[i] = path.Canonical()
	}
	return texts
}

// appendEntries appends the map as a compact object, cut to Fields. As in a path, a field's name
// matches exactly or, failing that, without letter case.
func (r Rules) appendEntries(dst []byte, entries record.JSON) []byte {
	if len(r.Fields) == 0 {
		return append(dst, record.Compact(entries)...)
	}
	dst = append(dst, '{')
	empty := len(dst)
	for name, value := range record.Members(entries) {
		if !r.keeps(name, entries) {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		dst = append(append(dst, record.Quote(string(name))...), ':')
		dst = append(dst, record.Compact(value)...)
	}
	return append(dst, '}')
}

func (r Rules) keeps(name []byte, entries record.JSON) bool {
	for _, field := range r.Fields {
		if string(name) == field {
			return true
		}
		if bytes.EqualFold(name, []byte(field)) {
			if _, hasExact := record.Member(entries, field); !hasExact {
				return true
			}
		}
	}
	return false
}

// kafkaKeyReader finds the row key that a Kafka key stands for, which is all that a tombstone has.
type kafkaKeyReader struct {
	paths []record.Path
	// lastSteps has the last step of each path: the Kafka key {"id":7} goes with the path after.id.
	lastSteps []record.Path
	// isRowKey says that the paths read nothing but the Kafka key, so the two cannot differ.
	isRowKey bool
}

func newKafkaKeyReader(paths []record.Path) kafkaKeyReader {
	reader := kafkaKeyReader{paths: paths, isRowKey: true}
	for _, path := range paths {
		reader.isRowKey = reader.isRowKey && path.InKey()
		if names := path.Names(); len(names) > 1 {
			path, _ = record.ParsePath("[" + string(record.Quote(names[len(names)-1])) + "]") // a quoted name always parses
		}
		reader.lastSteps = append(reader.lastSteps, path)
	}
	return reader
}

func (k kafkaKeyReader) appendKey(dst []byte, rec *record.Record) ([]byte, bool) {
	if k.isRowKey {
		return AppendKey(dst, k.paths, rec)
	}
	start := len(dst)
	switch {
	case record.KindOf(rec.Key.Decoded) != record.Null:
		dst = record.AppendText(dst, rec.Key.Decoded)
	case rec.Key.Decoded == nil && rec.Key.Raw != nil:
		dst = append(dst, rec.Key.Raw...)
	default:
		return dst, false
	}
	if key, ok := k.fromMembers(dst[start:]); ok {
		return append(dst[:start], key...), true
	}
	if len(k.paths) > 1 {
		return append(dst[:start], ParseKey(string(dst[start:]), len(k.paths))...), true
	}
	return dst, true
}

// fromMembers reads the key's parts from a Kafka key that is a JSON object.
func (k kafkaKeyReader) fromMembers(object []byte) (key []byte, ok bool) {
	if record.KindOf(object) != record.Object || record.Validate(object) != nil {
		return nil, false
	}
	for i, path := range k.paths {
		part, found := path.In(object)
		if !found {
			part, _ = k.lastSteps[i].In(object)
		}
		if record.KindOf(part) == record.Null {
			return nil, false
		}
		if i > 0 {
			key = append(key, partSeparator)
		}
		key = record.AppendText(key, part)
	}
	return key, true
}
