// Package serde turns the bytes of a key or value into JSON and back. Every
// other package sees only JSON, whatever the topic's format.
package serde

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/garnish/garnish/internal/record"
)

// The serdes, as designs name them.
const (
	JSON       = "json"
	String     = "string"
	Bytes      = "bytes"
	Long       = "long"
	Double     = "double"
	Avro       = "avro"
	Protobuf   = "protobuf"
	JSONSchema = "json-schema"
)

// Names lists every serde.
var Names = []string{JSON, String, Bytes, Long, Double, Avro, Protobuf, JSONSchema}

// Serde reads and writes one format. It is safe for concurrent use.
//
// Nil, a tombstone or an absent key, stays nil both ways, and a result may
// share memory with its input. A registry outage is waited out until ctx ends.
// An error is ctx's own, or ErrRegistry, or else means that the record is bad.
type Serde interface {
	Decode(ctx context.Context, raw []byte) (record.JSON, error)
	Encode(ctx context.Context, value record.JSON) ([]byte, error)
}

// NeedsRegistry reports whether the named serde uses the schema registry.
func NeedsRegistry(name string) bool {
	name = strings.ToLower(name)
	return name == Avro || name == Protobuf || name == JSONSchema
}

// New returns the named serde, and connects to nothing. Only encoding with a
// registry serde uses the subject. The registry may be nil, as in a preview:
// a serde that needs it then fails with ErrRegistry when it is used.
func New(name string, registry *Registry, subject string) (Serde, error) {
	lower := strings.ToLower(name)
	if NeedsRegistry(lower) {
		return &framed{name: lower, registry: registry, subject: subject}, nil
	}
	if found, ok := plainSerdes[lower]; ok {
		return found, nil
	}
	return nil, fmt.Errorf("unknown serde %q: use one of %s", name, strings.Join(Names, ", "))
}

// DecodeKey reads a record's key. With the string serde it does no work and
// never fails, so any key can pass through a stream that does not look at it.
func DecodeKey(ctx context.Context, s Serde, raw []byte) (record.Key, error) {
	if raw == nil || s == Serde(stringSerde) {
		return record.Key{Raw: raw}, nil
	}
	decoded, err := s.Decode(ctx, raw)
	return record.Key{Raw: raw, Decoded: decoded}, err
}

// Guess decodes bytes whose serde nobody named, and says which it used: the
// schema's own for a registry frame, else the first of json, string and bytes
// that fits. It does not wait for the registry, which may be nil. If that could
// not be asked, the error says why, beside the value as bytes.
func Guess(ctx context.Context, registry *Registry, raw []byte) (record.JSON, string, error) {
	if raw == nil || record.Validate(raw) == nil {
		return raw, JSON, nil
	}
	id, payload, notFramed := unframe(raw)
	if notFramed != nil && utf8.Valid(raw) {
		return record.Quote(string(raw)), String, nil
	}
	var unasked error
	if notFramed == nil && registry != nil {
		writer, err := registry.ask(ctx, question{id: id}, forever)
		if errors.Is(err, ErrRegistry) {
			unasked = err
		}
		if err == nil && writer.format != nil {
			if value, err := writer.decode(payload); err == nil {
				return value, writer.serde, nil
			}
		}
	}
	return appendBase64(nil, raw), Bytes, unasked
}

// Display is Guess for a caller that would rather show bytes than fail.
func Display(ctx context.Context, registry *Registry, raw []byte) (record.JSON, string) {
	value, name, _ := Guess(ctx, registry, raw)
	return value, name
}
