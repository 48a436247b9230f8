package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/garnish/garnish/internal/record"
)

// CallOptions are one node's choices.
type CallOptions struct {
	// Timeout replaces the service's, unless it is 0.
	Timeout time.Duration
	// CacheTTL, unless it is 0, lets equal requests share an answer and a call in flight.
	CacheTTL time.Duration
	// WaitOutOutage holds records until the service is back. It overrules FailFast.
	WaitOutOutage bool
	// FailFast fails at once while the service is plainly down, for a node that has a fallback.
	FailFast bool
	// Observe, if set, is told how long each call took, from any goroutine.
	Observe func(time.Duration)
}

// Request is what a record asks. Ask keeps none of its bytes.
type Request struct {
	// Path is an escaped suffix to the base URL, and may have a query.
	Path string
	Body record.JSON
}

// Answer is a service's reply. Body is compact, and may be shared: never write into it.
type Answer struct {
	Body     record.JSON
	NotFound bool
}

// Turn is a thread's allowance of calls in flight.
type Turn interface {
	// Take waits for a place. One Ask may take and give several times.
	Take(ctx context.Context) error
	Give()
	// Park comes before a wait that no Take preceded, so that the thread can start its next record.
	Park()
}

// Caller asks one service on behalf of one node. It is safe for concurrent use.
//
// Outages are judged per caller, not per service: one path of a service can be down while
// another node's path answers, and that must not be held against the first node's records.
type Caller struct {
	endpoint *endpoint
	timeout  time.Duration
	observe  func(time.Duration)
	// Each of these is nil unless its option is set.
	cache   *cache
	holding *holding
	breaker *breaker
}

func newCaller(e *endpoint, options CallOptions) *Caller {
	c := &Caller{endpoint: e, timeout: cmp.Or(options.Timeout, e.Timeout), observe: options.Observe}
	if options.CacheTTL > 0 {
		c.cache = newCache(options.CacheTTL)
	}
	if options.WaitOutOutage {
		c.holding = &holding{}
	} else if options.FailFast {
		c.breaker = newBreaker(c)
	}
	return c
}

// Ask returns the service's answer to one record. The error is ctx's when the work was cut
// short, a BadPath, or a *Failure.
func (c *Caller) Ask(ctx context.Context, request Request, turn Turn) (Answer, error) {
	if c.endpoint.Method == http.MethodGet {
		request.Body = nil
	} else if request.Body == nil {
		request.Body = record.JSON("null")
	}
	if c.cache == nil {
		return c.askService(ctx, request, turn)
	}
	return c.cache.share(ctx, request, turn, c.askService)
}

func (c *Caller) askService(ctx context.Context, request Request, turn Turn) (Answer, error) {
	target, err := c.endpoint.address.with(request.Path)
	if err != nil {
		return Answer{}, err
	}
	q := &question{url: target, body: bytes.Clone(request.Body)}
	switch {
	case c.holding != nil:
		return c.askUntilBack(ctx, q, turn)
	case c.breaker != nil:
		return c.askUnlessDown(ctx, q, turn)
	}
	if err := c.enter(ctx, turn); err != nil {
		return Answer{}, err
	}
	defer c.leave(turn)
	return c.call(ctx, q, usual)
}

// enter takes the thread's turn and then the process's, always in that order.
func (c *Caller) enter(ctx context.Context, turn Turn) error {
	if err := turn.Take(ctx); err != nil {
		return err
	}
	err := c.endpoint.inFlight.take(ctx)
	if err != nil {
		turn.Give()
	}
	return err
}

func (c *Caller) leave(turn Turn) {
	c.endpoint.inFlight.give()
	turn.Give()
}

func (c *Caller) call(ctx context.Context, q *question, how persistence) (Answer, error) {
	start := time.Now()
	answer, err := c.endpoint.call(ctx, q, c.timeout, how)
	if c.observe != nil && (err == nil || ctx.Err() == nil) {
		c.observe(time.Since(start))
	}
	return answer, err
}

// Outage returns the latest failure while records are held for the service, and else nil.
func (c *Caller) Outage() error {
	if c.holding == nil {
		return nil
	}
	return c.holding.outage()
}

// Close ends the caller's background work. Call it when no Ask is running.
func (c *Caller) Close() {
	if c.breaker != nil {
		c.breaker.close()
	}
	if c.cache != nil {
		c.cache.close()
	}
}

// asOutage returns nil for any result but an outage.
func asOutage(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Outage {
		return failure
	}
	return nil
}
