package plan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/node"
	"github.com/garnish/garnish/internal/offsets"
	"github.com/garnish/garnish/internal/record"
)

// A record on an internal topic has the original key's bytes, the value as JSON
// and the user's headers, so any Kafka tool can read it and the value is never
// copied. One more header comes last and holds the rest of what must cross:
//
//	format     1 byte
//	flags      1 byte
//	keying     8 bytes, Stage.Keying
//	partition  4 bytes ┐ big-endian: where and when the record entered the stream.
//	offset     8 bytes │ The timestamp is here as well, since a topic
//	timestamp  8 bytes ┘ with LogAppendTime would replace the record's own.
//	topic      1 byte of length, then the name
//	key        the rest: the decoded or computed key as JSON, if there is one
//
// It is found by its place, so a user's header of the same name does no harm. With flagTyped, the
// header before it holds the record's TypeName. That is no new format, so that a release before
// the flag can share the group; it takes the header for one of the user's.
const (
	envelopeHeader = "garnish-envelope"
	envelopeFormat = 1
	keyingLength   = 8
	flagComputed   = 1 << 0
	flagTyped      = 1 << 1
	typeHeader     = "garnish-type"

	atFlags       = 1
	atKeying      = 2
	atPartition   = atKeying + keyingLength
	atOffset      = atPartition + 4
	atTimestamp   = atOffset + 8
	atTopicLength = atTimestamp + 8
	atTopic       = atTopicLength + 1
)

// envelopes seals and opens them for one goroutine, without an allocation for each.
type envelopes struct {
	bytes   slab[byte]
	headers slab[record.Header]
	// topic is that of the last one opened.
	topic string
	// typeName is likewise the last one met, in both forms.
	typeName  string
	typeBytes []byte
}

const slabBytes, slabHeaders = 4096, 64

// keep copies a partition key out of scratch space.
func (m *envelopes) keep(key []byte) []byte {
	if key == nil {
		return nil
	}
	return append(m.bytes.room(len(key), slabBytes), key...)
}

func (m *envelopes) seal(rec *record.Record, keying string) record.Headers {
	var flags byte
	added := 1
	if rec.Key.Computed {
		flags |= flagComputed
	}
	if rec.TypeName != "" {
		flags, added = flags|flagTyped, 2
	}
	e := m.bytes.room(atTopic+len(rec.Topic)+len(rec.Key.Decoded), slabBytes)
	e = append(append(e, envelopeFormat, flags), keying...)
	e = binary.BigEndian.AppendUint32(e, uint32(rec.Partition))
	e = binary.BigEndian.AppendUint64(e, uint64(rec.Offset))
	e = binary.BigEndian.AppendUint64(e, uint64(rec.Timestamp.UnixMilli()))
	e = append(append(e, byte(len(rec.Topic))), rec.Topic...)
	headers := append(m.headers.room(len(rec.Headers)+added, slabHeaders), rec.Headers...)
	if rec.TypeName != "" {
		if rec.TypeName != m.typeName {
			m.typeName, m.typeBytes = rec.TypeName, []byte(rec.TypeName)
		}
		headers = append(headers, record.Header{Key: typeHeader, Value: m.typeBytes})
	}
	return append(headers, record.Header{Key: envelopeHeader, Value: append(e, rec.Key.Decoded...)})
}

var errNoEnvelope = errors.New("the record on the internal topic was not written by Garnish")

func findEnvelope(in *kgo.Record) ([]byte, error) {
	if len(in.Headers) == 0 {
		return nil, errNoEnvelope
	}
	last := in.Headers[len(in.Headers)-1]
	switch e := last.Value; {
	case last.Key != envelopeHeader || len(e) == 0:
		return nil, errNoEnvelope
	case e[0] > envelopeFormat:
		return nil, &node.Stop{Err: fmt.Errorf(
			"the record on the internal topic has format %d, and this Garnish reads up to %d; upgrade Garnish", e[0], envelopeFormat)}
	case len(e) < atTopic || len(e) < atTopic+int(e[atTopicLength]):
		return nil, errNoEnvelope
	default:
		return e, nil
	}
}

// open restores the record that was sealed. On an error it leaves rec alone.
func (m *envelopes) open(in *kgo.Record, like *record.Shape, rec *record.Record) error {
	e, err := findEnvelope(in)
	if err != nil {
		return err
	}
	atKey := atTopic + int(e[atTopicLength])
	key := record.Key{Raw: in.Key, Computed: e[atFlags]&flagComputed != 0}
	if len(e) > atKey {
		key.Decoded = e[atKey:]
	}
	if key.Decoded != nil {
		err = record.Validate(key.Decoded)
	}
	if err == nil && in.Value != nil {
		err = rec.ReadJSON(in.Value, like)
	}
	if err != nil {
		return fmt.Errorf("the record on the internal topic is damaged: %w", err)
	}
	headers := in.Headers[:len(in.Headers)-1]
	if last := len(headers) - 1; e[atFlags]&flagTyped != 0 && last >= 0 {
		if name := headers[last].Value; string(name) != m.typeName {
			m.typeName, m.typeBytes = string(name), slices.Clone(name)
		}
		rec.TypeName, headers = m.typeName, headers[:last]
	}
	rec.Key, rec.Headers = key, slices.Clip(headers)
	rec.Timestamp = time.UnixMilli(int64(binary.BigEndian.Uint64(e[atTimestamp:])))
	if topic := e[atTopic:atKey]; string(topic) != m.topic {
		m.topic = string(topic)
	}
	rec.Topic = m.topic
	rec.Partition = int32(binary.BigEndian.Uint32(e[atPartition:]))
	rec.Offset = int64(binary.BigEndian.Uint64(e[atOffset:]))
	return nil
}

// errMisplaced is for a record that is not in the partition where its row is.
var errMisplaced = &node.Stop{Err: errors.New(
	"another version of the design has placed the record by another key; stop every process of that version, and rewind the stream")}

// isKeyedAs is for a record that has been opened.
func isKeyedAs(in *kgo.Record, keying string) bool {
	return string(in.Headers[len(in.Headers)-1].Value[atKeying:atPartition]) == keying
}

// SourceOf gives where and when a record of an internal topic entered the stream, or nothing if it has no envelope.
func SourceOf(in *kgo.Record) (source offsets.Partition, offset int64, timestamp time.Time) {
	e, err := findEnvelope(in)
	if err != nil {
		return source, 0, timestamp
	}
	source = offsets.Partition{Topic: string(e[atTopic:][:e[atTopicLength]]), ID: int32(binary.BigEndian.Uint32(e[atPartition:]))}
	return source, int64(binary.BigEndian.Uint64(e[atOffset:])), time.UnixMilli(int64(binary.BigEndian.Uint64(e[atTimestamp:])))
}

// KeyingOf gives the [Stage.Keying] under which a record was written to an
// internal topic, or "" if it has none that this version can read.
func KeyingOf(in *kgo.Record) string {
	e, err := findEnvelope(in)
	if err != nil {
		return ""
	}
	return string(e[atKeying:atPartition])
}
