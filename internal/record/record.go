// Package record holds a Kafka record with its value as raw JSON, and reads and extends that JSON
// in place. A value is validated once; everything else here trusts it, finds members by offset and
// copies the untouched bytes, so member order and the spelling of numbers survive.
package record

import (
	"encoding/json"
	"time"
)

// JSON is a valid JSON text. Nil stands for a tombstone, or for an absent value.
type JSON = json.RawMessage

// Record is what travels between nodes. Its slices may be shared, so a node replaces them and
// never writes into them.
type Record struct {
	Key       Key
	Value     JSON
	Headers   Headers
	Timestamp time.Time
	Topic     string
	Partition int32
	Offset    int64

	outline outline
}

// Key is a record's key. The zero Key is no key.
type Key struct {
	// Raw is the key as it was read.
	Raw []byte
	// Decoded is the key as JSON. When it is nil, Raw is text, which most streams never look at.
	Decoded JSON
	// Computed says that a node made Decoded, so the sink encodes it instead of writing Raw.
	Computed bool
}

// JSON returns the key as JSON, or nil when there is none.
func (k Key) JSON() JSON {
	if k.Decoded != nil || k.Raw == nil {
		return k.Decoded
	}
	return Quote(string(k.Raw))
}

// Sample is a record as a design or `garnish tail` writes it. A null value is a tombstone.
type Sample struct {
	Key     JSON    `json:"key,omitempty"`
	Value   JSON    `json:"value"`
	Headers Headers `json:"headers,omitempty"`
}

// Record returns the record that the sample stands for.
func (s Sample) Record() Record {
	rec := Record{Headers: s.Headers}
	if KindOf(s.Key) != Null {
		rec.Key = Key{Raw: AppendText([]byte{}, s.Key), Decoded: s.Key}
	}
	if KindOf(s.Value) != Null {
		rec.Value = s.Value
	}
	return rec
}
