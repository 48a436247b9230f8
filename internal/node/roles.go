package node

import (
	"slices"
	"strings"
	"time"

	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/service"
	"github.com/garnish/garnish/internal/table"
)

// Other packages know a node only by the roles that its settings take: these, [Step] and [Repartitioner].

// TopicUser is a node that reads or writes one of the user's topics.
type TopicUser interface{ Endpoint() Endpoint }

// Endpoint is a topic and its formats. Subject is that of the values' schema.
type Endpoint struct{ Topic, KeySerde, ValueSerde, Subject string }

// Sampled is a node whose samples stand for its topic in a preview.
type Sampled interface {
	TopicUser
	SampleRecords() []record.Sample
}

// StreamReader is a node at which records enter a stream.
type StreamReader interface {
	Sampled
	StartsAt() Start
	SplitsArrays() bool
}

// RowReader is a node whose topic holds a table's rows.
type RowReader interface {
	Sampled
	Debezium() bool
}

// Writer is a node at which records leave a stream.
type Writer interface {
	TopicUser
	writes()
}

// Router is a node with several exits, which [Outcome.Branch] numbers.
type Router interface{ Exits() []string }

// DeadLetterer is a node that may send a record to the dead-letter topic, whatever on-error says.
type DeadLetterer interface{ DeadLetters() bool }

// HeaderSetter is a node that changes headers which the design names.
type HeaderSetter interface{ SetsHeader(name string) bool }

// Adder is a node that makes the value an object, and adds members to it.
type Adder interface{ Additions() []Addition }

// Addition is a place that a sink's schema must have. Field is the node's field that names it.
type Addition struct {
	Field string
	Names []string
}

// Dropper is a node after which an earlier addition may be gone.
type Dropper interface{ Drops(Addition) bool }

// ServiceUser is a node that uses [Lookups.Call].
type ServiceUser interface {
	ServiceUse() ServiceUse
	// CheckAgainst holds the node to what the operator declared.
	CheckAgainst(n *Node, declared service.Declaration) []problem.Problem
	// Parameters says how many values a request gives a store's query.
	Parameters(samples []record.Sample) (count int, certain bool)
}

// ServiceUse says how a node's calls are made.
type ServiceUse struct {
	Service string
	// Concurrency is the most calls that one stream thread has in flight.
	Concurrency int
	Options     service.CallOptions
	// SimulatedAnswer is nil if there is none.
	SimulatedAnswer record.JSON
	FallsBack       bool
}

// TableUser is a node that uses [Lookups.Find].
type TableUser interface {
	// TableID is that of a [RowReader], which UseTable then gets.
	TableID() string
	UseTable(n *Node, rows RowReader)
	TableUse() TableUse
	ExplainMiss(q *table.Query, reason table.Miss) string
}

// KeyReader is a [TableUser] that may know a record's key before its step runs.
type KeyReader interface {
	// ReadKey returns nil if it does not. The key lasts until env is used again.
	ReadKey(env *Env, rec *record.Record) []byte
}

// TableUse says what a node's rows are, how they are kept, and how long an event waits for one.
type TableUse struct {
	Rules                               table.Rules
	Persist, OnDisk                     bool
	CheckpointInterval, MissWait, Grace time.Duration
}

// placeOf is where a path leads, as far as a schema has names for it: up to the first array.
func placeOf(field string, names []string) Addition {
	if i := slices.IndexFunc(names, func(name string) bool { return strings.Trim(name, "0123456789") == "" }); i >= 0 {
		names = names[:i]
	}
	return Addition{field, names}
}

// Endpoint implements [TopicUser].
func (in *Input) Endpoint() Endpoint {
	return Endpoint{Topic: in.Topic, KeySerde: in.KeySerde, ValueSerde: in.ValueSerde, Subject: in.Topic + "-value"}
}

// SampleRecords implements [Sampled].
func (in *Input) SampleRecords() []record.Sample { return in.Samples }

// StartsAt implements [StreamReader].
func (s *Source) StartsAt() Start { return s.Start }

// SplitsArrays implements [StreamReader].
func (s *Source) SplitsArrays() bool { return s.SplitArrays }
