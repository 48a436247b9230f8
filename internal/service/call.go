package service

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/garnish/garnish/internal/clock"
	"github.com/garnish/garnish/internal/record"
)

const (
	firstWait   = 100 * time.Millisecond
	longestWait = time.Second
	// batchAttempts ends a busy batch early if its records will wait anyway. One of them may be at
	// fault, and finding it takes many calls, which should not each last a whole timeout.
	batchAttempts = 3
)

// call closes the batch and makes attempts at it, until one decides or the timeout is used up.
// Waiting for the limits uses none of it. It returns a result for each request, or the error of all.
func (c *Caller) call(ctx context.Context, b *batch, slot Slot, retry bool) (results []Result, err error) {
	var (
		s         = c.service
		left      = c.options.Timeout
		patience  = maxPause
		waits     backoff
		last      *Failure
		requests  []Request
		array     record.JSON
		joinErr   error
		firstSent time.Time
		hasCut    bool
	)
	defer func() {
		c.batches.close(b)
		if c.options.Observe != nil && !firstSent.IsZero() && !errors.Is(err, errAbandoned) {
			c.options.Observe(time.Since(firstSent))
		}
	}()
	for attempts := 1; ; attempts++ {
		permit, err := s.limits.await(ctx, &patience, func() int { c.batches.close(b); return b.bytes })
		if err != nil {
			return nil, errAbandoned
		}
		if last == nil {
			if requests, array, joinErr = c.join(b); joinErr != nil {
				s.limits.refund(permit)
				return nil, joinErr
			}
			firstSent = permit.at
		}
		a := &Attempt{Requests: requests, Results: make([]Result, len(requests))}
		if len(b.requests) > 1 {
			a.limit = maxBatchAnswerBytes
		}
		failure, unused := c.attempt(ctx, a, slot, left)
		cost := s.limits.settle(permit, a, failure, &hasCut)
		c.countAttempt(a, failure, len(b.requests), cost, last != nil)
		switch {
		case failure == nil:
			return c.split(a.Results, array, len(b.requests))
		case ctx.Err() != nil:
			return nil, errAbandoned
		case failure.timedOut && last != nil:
			return nil, last
		case !retry, failure.Class != Busy && failure.Class != Throttled:
			return nil, failure
		case failure.Class == Busy && c.options.WaitOutOutage && len(b.requests) > 1 && attempts >= batchAttempts:
			return nil, failure
		}
		last, left = failure, unused-permit.throttledInVain
		var wait time.Duration
		if s.limits.pauseLeft() <= 0 {
			wait = waits.next()
		} else if patience <= 0 {
			return nil, failure
		}
		if left -= wait; left <= 0 {
			return nil, failure
		}
		if clock.Sleep(ctx, wait) != nil {
			return nil, errAbandoned
		}
	}
}

// attempt asks the back end once, and returns what is left of the timeout.
func (c *Caller) attempt(ctx context.Context, a *Attempt, slot Slot, timeout time.Duration) (*Failure, time.Duration) {
	timed := &a.countdown
	timed.start(ctx, timeout)
	defer timed.end()
	a.slot = slot
	failure := c.service.backend.Attempt(timed, a)
	left := timed.left()
	switch {
	case failure == nil:
		c.nameFailures(a.Results)
		c.fit(len(a.Requests), timeout-left)
		return nil, left
	case failure.Class == Broken && (left <= 0 || ctx.Err() != nil):
		failure = Fail(Broken, "timed out after %v", c.options.Timeout)
		if failure.timedOut, a.Status = true, "timeout"; left > 0 {
			a.Status = "abandoned"
		}
	}
	if c.fitted && failure.Class == Broken && ctx.Err() == nil {
		c.size.Store(1) // It may have timed out, here or on the server, for its size.
	}
	named := *failure // The back end may give one failure to many attempts.
	named.Service = c.service.Name
	return &named, left
}

func (c *Caller) nameFailures(results []Result) {
	for i := range results {
		if failure, ok := errors.AsType[*Failure](results[i].Err); ok {
			named := *failure
			named.Service, results[i].Err = c.service.Name, &named
		}
	}
}

// join returns what the back end is to send, and the array of bodies that a BatchFormat works on.
func (c *Caller) join(b *batch) (_ []Request, array record.JSON, err error) {
	if c.options.Format == nil {
		return b.requests, nil, nil
	}
	array = make(record.JSON, 0, b.bytes+1)
	for _, request := range b.requests {
		array = append(append(array, ','), request.Body...)
	}
	array = append(array, ']')
	array[0] = '['
	joined := b.requests[0]
	if joined.Body, err = c.options.Format.Join(array); err != nil {
		return nil, nil, BadRequest{"batch-request", err.Error()}
	}
	return []Request{joined}, array, nil
}

// split turns the result of a joined request into one for each of the n requests.
func (c *Caller) split(results []Result, array record.JSON, n int) ([]Result, error) {
	if array == nil {
		return results, nil
	}
	if results[0].Answer.NotFound && n > 1 {
		// The status does not say which of the requests it is about.
		return nil, Fail(RefusedBatch, "did not find a request")
	}
	if results[0].Err != nil || results[0].Answer.NotFound {
		return slices.Repeat(results, n), nil
	}
	fail := func(detail, format string, args ...any) ([]Result, error) {
		failure := Fail(Refused, format, args...)
		failure.Service, failure.Detail = c.service.Name, detail
		return nil, failure
	}
	answers, err := c.options.Format.Split(results[0].Answer.Body, array)
	if err != nil {
		return fail(err.Error(), "batch-answers failed on its answer")
	}
	if record.KindOf(answers) != record.Array {
		return fail("", "batch-answers did not give a list")
	}
	results = make([]Result, 0, n)
	for answer := range record.Elements(answers) {
		if record.KindOf(answer) == record.Null {
			results = append(results, Result{Answer: Answer{NotFound: true}})
		} else {
			results = append(results, Result{Answer: Answer{Body: answer}})
		}
	}
	if len(results) != n {
		return fail("", "batch-answers gave a list of %d for a batch of %d", len(results), n)
	}
	return results, nil
}

// probe makes one attempt at one request, outside any task's concurrency.
func (c *Caller) probe(ctx context.Context, request Request) Result {
	if c.service.inFlight.take(ctx) != nil {
		return abandoned.Result
	}
	defer c.service.inFlight.give()
	b := new(batch)
	b.add(&lookup{Request: request})
	results, err := c.call(ctx, b, Unlimited{}, false)
	if err != nil {
		return Result{Err: err}
	}
	return results[0]
}

// backoff gives waits that double from 100 ms to 1 s, each cut by up to half at random.
type backoff struct {
	last time.Duration
}

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, firstWait), longestWait)
	return b.last - rand.N(b.last/2)
}
