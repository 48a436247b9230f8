// Package service makes the look-ups of enrich-service nodes.
//
// A [Backend] makes one attempt at a batch of requests, and classifies what happened. Everything
// else is written once, above it. A request passes through these in order:
//
//	cache.go   equal requests share an answer
//	outage.go  requests wait, or fail at once, while the service is down
//	batch.go   requests share a call, and a refused batch is split
//	call.go    a call makes attempts until its timeout
//	limits.go  an attempt waits for the rate, the cost limit and the budget
//
// Nothing that the package returns holds a service's address or a credential.
package service

import (
	"context"
	"fmt"
	"time"

	"github.com/garnish/garnish/internal/record"
)

// Request is what a record asks. Only HTTP has a path and headers.
type Request struct {
	// Path is an escaped suffix to the base URL, and may have a query.
	Path string
	// Headers are in the same order in all of a node's requests.
	Headers []Header
	Body    record.JSON
}

// Header is an HTTP header that a design sets.
type Header struct{ Name, Value string }

// Answer is a service's reply. Body is compact, and may be shared: never write into it.
type Answer struct {
	Body     record.JSON
	NotFound bool
}

// Result is the outcome of one request: its answer, or why it has none.
type Result struct {
	Answer Answer
	// Err is the context's when the work was cut short, a BadRequest, or a *Failure.
	Err error
}

// BadRequest is a request that can never be sent. It makes the record a bad record.
type BadRequest struct {
	// Field is the node's field that made the request so.
	Field, Cause string
}

func (e BadRequest) Error() string { return e.Cause }

// Backend reaches one service. It is safe for concurrent use.
//
// It may also have the methods Warnings() []warning.Warning, for what is wrong now, and
// Check(ctx, parameters int) error, for [Pool.Check].
type Backend interface {
	// Attempt sends the requests once, and returns soon after ctx ends. Either it fills in a
	// result for each request, or it returns the failure of them all.
	Attempt(ctx context.Context, a *Attempt) *Failure
	Close()
}

// Store is a kind of service other than HTTP. Its look-ups that wait together share an attempt.
type Store struct {
	Kind string
	// Open connects to nothing. What it finds missing, such as an unset variable, it leaves for
	// Attempt to report as Misconfigured, so that the process's other streams can run.
	Open func(Declaration) (Backend, error)
	// CheckRequest, if set, returns a BadRequest for one that no server could take.
	CheckRequest func(Request) error
	// MaxBatch is the most requests in one attempt, and MaxInFlight the default of max-in-flight.
	MaxBatch, MaxInFlight int
	// Local is true if an attempt never waits. It then runs at once, outside all limits.
	Local bool
}

const (
	// MaxAnswerBytes limits the answer to one request, after it is decompressed.
	MaxAnswerBytes = 4 << 20
	// maxBatchAnswerBytes limits all the answers of one attempt.
	maxBatchAnswerBytes = 16 << 20
	// smallAnswerBytes is how much an attempt reads before it asks the memory budget for room.
	smallAnswerBytes = 64 << 10
)

// Attempt is one try at a batch of requests. The back end reads Requests, and sets the rest.
type Attempt struct {
	Requests []Request
	// Results has a place for each request. An Err is a BadRequest, or a *Failure that is Refused.
	Results []Result
	// Status labels the attempt in the metrics. Without it, the failure's class does.
	Status string
	// Cost counts only if HasCost is true.
	Cost    float64
	HasCost bool
	// Redactions counts the values in the answers that held a credential.
	Redactions int

	limit, read, reserved int
	// slot, if set, has the memory budget. The countdown pauses while the attempt waits for that.
	slot      Slot
	countdown countdown
}

// Grow counts bytes of answers as they are read, and waits for room in the stream's memory budget.
// If it returns a failure, the back end stops reading and returns that.
func (a *Attempt) Grow(bytes int) *Failure {
	limit := max(a.limit, MaxAnswerBytes)
	if a.read += bytes; a.read > limit {
		return Fail(RefusedBatch, "answered with more than the limit of %d MiB", limit>>20)
	}
	if a.slot != nil && a.read > max(a.reserved, smallAnswerBytes) {
		// An answer that comes in parts doubles its room, so that it asks only a few times.
		room := min(max(a.read, 2*(a.read-bytes)), limit)
		defer a.countdown.pause()()
		if a.slot.Reserve(&a.countdown, room-a.reserved) != nil {
			return Fail(Broken, "its answer found no room in memory")
		}
		a.reserved = room
	}
	return nil
}

// Class says whose fault a failure may be, and so what happens next.
type Class int

// All but the first two are outages.
const (
	// Refused is final: the request is at fault.
	Refused Class = iota
	// RefusedBatch means that some request is at fault. The batch is split until it stands alone.
	RefusedBatch
	// Busy is tried again until the timeout. The service or a request may be at fault.
	Busy
	// Broken is a timeout or a lost connection. The service or a request may be at fault.
	Broken
	// Denied is a lack of rights, of the credential or for one request.
	Denied
	// Throttled is tried again, and slows all calls down. No request is at fault.
	Throttled
	// Unreachable means that the service takes no requests now. No request is at fault.
	Unreachable
	// Misconfigured is the operator's to mend, and its cause names the setting. No request is at fault.
	Misconfigured
)

func (c Class) String() string {
	return [...]string{"refused", "refused", "busy", "broken", "denied", "throttled", "unreachable", "misconfigured"}[c]
}

// Failure is a call that got no answer.
type Failure struct {
	// Service is filled in above the back end.
	Service string
	Class   Class
	// Cause holds no credential, address or content of a record.
	Cause string
	// Detail is the service's own message, without credentials. It may quote the record.
	Detail string
	// RetryAfter pauses every call to the service.
	RetryAfter time.Duration

	timedOut bool
}

// Fail returns a failure with a formatted cause.
func Fail(class Class, format string, args ...any) *Failure {
	return &Failure{Class: class, Cause: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string {
	if f.Detail != "" {
		return fmt.Sprintf("service '%s': %s: %s", f.Service, f.Cause, f.Detail)
	}
	return fmt.Sprintf("service '%s': %s", f.Service, f.Cause)
}

// Outage reports whether on-outage applies.
func (f *Failure) Outage() bool { return f.Class >= Busy }

func (f *Failure) mayBeTheRequests() bool { return f.Class <= Denied }
