package service

import (
	"context"
	"sync"
)

// plainlyDown is how many calls in a row must end in an outage, with no answer to any other
// since each began, before the rest stop trying.
const plainlyDown = 5

// breaker spares records the timeout of a service that is plainly down.
//
// Its probes run in the background, on the request that was last turned away. Letting a
// record through as the probe would be simpler, but output is in order, so each such record
// would stall all behind it for a whole timeout.
type breaker struct {
	caller *Caller
	stop   context.CancelFunc
	start  func()
	probes sync.WaitGroup

	mu       sync.Mutex
	answers  uint64
	failures int
	// down is what records are told while the probes run, and else nil.
	down   *Failure
	latest *question
}

func newBreaker(c *Caller) *breaker {
	ctx, stop := context.WithCancel(context.Background())
	b := &breaker{caller: c, stop: stop}
	b.start = func() { b.probes.Go(func() { b.probe(ctx) }) }
	return b
}

func (c *Caller) askUnlessDown(ctx context.Context, q *question, turn Turn) (Answer, error) {
	if _, down := c.breaker.admit(q); down != nil {
		return Answer{}, down
	}
	if err := c.enter(ctx, turn); err != nil {
		return Answer{}, err
	}
	defer c.leave(turn)
	answersBefore, down := c.breaker.admit(q)
	if down != nil {
		return Answer{}, down
	}
	answer, err := c.call(ctx, q, usual)
	if ctx.Err() == nil {
		c.breaker.note(q, answersBefore, asOutage(err))
	}
	return answer, err
}

func (b *breaker) admit(q *question) (answers uint64, down *Failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down != nil {
		b.latest = q
	}
	return b.answers, b.down
}

func (b *breaker) note(q *question, answersBefore uint64, outage *Failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case outage == nil:
		b.answers++
		b.failures = 0
	case b.answers == answersBefore:
		if b.failures++; b.failures >= plainlyDown && b.down == nil {
			b.down, b.latest = outage, q
			b.start()
		}
	}
}

// probe runs until the service answers. Only it clears down, so only one runs.
func (b *breaker) probe(ctx context.Context) {
	var waits backoff
	for sleep(ctx, waits.next()) == nil && b.caller.endpoint.inFlight.take(ctx) == nil {
		b.mu.Lock()
		q := b.latest
		b.mu.Unlock()
		_, err := b.caller.call(ctx, q, probing)
		b.caller.endpoint.inFlight.give()
		if asOutage(err) == nil {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.answers++
			b.down, b.latest, b.failures = nil, nil, 0
			return
		}
	}
}

func (b *breaker) close() {
	b.stop()
	b.probes.Wait()
}
