package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/garnish/garnish/internal/clock"
)

const (
	// maxPause is the most that one call waits for Retry-After, in all.
	maxPause = 60 * time.Second
	// catchUp is how much of a timer's lateness the attempts behind it may make up for.
	catchUp = 20 * time.Millisecond
)

// limits decide when the next attempt on one service may start: by the pauses that it asks for,
// its rate-limit, the rate learned from its 429s, its cost-limit and its budget.
//
// A cost is known only from the answer. So an attempt is charged an estimate when it starts, by
// the size of its requests, and the difference when it ends.
type limits struct {
	name      string
	rate      float64
	costLimit Quota
	costVary  bool
	// queue is held by the attempt that starts next, and settled wakes it.
	queue   slots
	settled chan struct{}
	// waiting counts the attempts that could not start at once, and waited sums their nanoseconds.
	waiting, waited atomic.Int64
	// blocked is set while the budget holds attempts back.
	blocked atomic.Pointer[Failure]

	mu sync.Mutex
	// Attempts wait until the last of these times.
	pausedUntil, rateDue, costDue time.Time
	throttle                      throttle
	// budget is nil if there is none.
	budget *budget
	// recentCost and recentBytes are sums over the latest answers.
	recentCost, recentBytes float64
	inFlight                int
	// costMissingAt is when an answer last had no cost.
	costMissingAt time.Time
}

// permit is one attempt's leave to start.
type permit struct {
	at       time.Time
	bytes    int
	estimate float64
	// throttledInVain is how long it waited for the learned rate while the service answered nothing.
	throttledInVain time.Duration
}

func newLimits(d Declaration) *limits {
	l := &limits{
		name: d.Name, rate: d.RateLimit, costLimit: d.CostLimit, costVary: d.CostPath != "",
		queue: make(slots, 1), settled: make(chan struct{}, 1),
	}
	if d.Budget.Amount > 0 {
		l.budget = &budget{quota: d.Budget}
	}
	return l
}

// await returns when an attempt may start, and only then asks for its size. It takes the time
// spent paused from patience, and stops heeding pauses when that is used up.
func (l *limits) await(ctx context.Context, patience *time.Duration, size func() int) (permit, error) {
	if p, ok := l.startAtOnce(ctx, size); ok {
		return p, nil
	}
	l.waiting.Add(1)
	defer func(since time.Time) {
		l.waiting.Add(-1)
		l.waited.Add(int64(time.Since(since)))
	}(time.Now())
	for {
		if pause := min(l.pauseLeft(), *patience); pause > 0 {
			*patience -= pause
			if err := clock.Sleep(ctx, pause); err != nil {
				return permit{}, err
			}
		} else if p, paused, err := l.awaitTurn(ctx, *patience > 0, size); !paused {
			return p, err
		}
	}
}

// startAtOnce keeps attempts out of the queue while no limit holds any back. Once one is parked in
// a queue, each that follows is parked too.
func (l *limits) startAtOnce(ctx context.Context, size func() int) (_ permit, ok bool) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil || l.waiting.Load() > 0 || now.Before(l.pausedUntil) || l.delay(now) > 0 {
		return permit{}, false
	}
	return l.charge(now, now, size()), true
}

// awaitTurn leaves the queue, and reports so, if a pause begins that it heeds.
func (l *limits) awaitTurn(ctx context.Context, heedPause bool, size func() int) (_ permit, paused bool, _ error) {
	arrived := time.Now()
	if err := l.queue.take(ctx); err != nil {
		return permit{}, false, err
	}
	defer l.queue.give()
	for ctx.Err() == nil {
		l.mu.Lock()
		now := time.Now()
		paused = heedPause && now.Before(l.pausedUntil)
		wait := l.delay(now)
		if !paused && wait <= 0 {
			defer l.mu.Unlock()
			return l.charge(arrived, now, size()), false, nil
		}
		l.mu.Unlock()
		if paused {
			return permit{}, true, nil
		}
		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-l.settled:
		case <-ctx.Done():
		}
		timer.Stop()
	}
	return permit{}, false, ctx.Err()
}

// delay says how long to wait before asking again, or 0 if an attempt may start now.
func (l *limits) delay(now time.Time) time.Duration {
	if l.budget != nil {
		failure := l.budget.refill(now)
		if failure != nil {
			failure.Service = l.name
		}
		if l.blocked.Store(failure); failure != nil {
			return time.Second
		}
	}
	if l.costVary && l.recentBytes == 0 && l.inFlight > 0 && (l.budget != nil || l.costLimit.Amount > 0) {
		return time.Second // The first call goes alone, to learn what one costs.
	}
	return max(l.rateDue.Sub(now), l.costDue.Sub(now))
}

func (l *limits) charge(arrived, now time.Time, bytes int) permit {
	p := permit{at: now, bytes: bytes, estimate: 1}
	if l.recentBytes > 0 {
		p.estimate = float64(bytes) * l.recentCost / l.recentBytes
	}
	rate := l.rate
	if learned := l.throttle.rate; learned > 0 && (rate == 0 || learned < rate) {
		if rate = learned; l.throttle.answeredAt.Before(arrived) {
			p.throttledInVain = now.Sub(arrived)
		}
	}
	start := later(arrived, now.Add(-catchUp))
	if rate > 0 {
		l.rateDue = later(l.rateDue, start).Add(time.Duration(float64(time.Second) / rate))
	}
	l.costDue = later(l.costDue, start)
	l.spend(p.estimate)
	l.inFlight++
	return p
}

func (l *limits) spend(cost float64) {
	if q := l.costLimit; q.Amount > 0 {
		// The bound keeps an absurd cost from overflowing the duration.
		l.costDue = l.costDue.Add(time.Duration(min(cost/q.Amount, 100) * float64(q.Period)))
	}
	if l.budget != nil {
		l.budget.spend(cost)
	}
}

// settle takes in how an attempt ended, and returns its cost. hasCut lasts for all of a call's attempts.
func (l *limits) settle(p permit, a *Attempt, failure *Failure, hasCut *bool) (cost float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	switch {
	case a.HasCost:
		cost = a.Cost
	case failure == nil, failure.timedOut: // The service may have charged for it.
		cost = p.estimate
	case !failure.Outage() && !l.costVary:
		cost = 1
	}
	if failure == nil {
		l.throttle.answered(p.at, now)
		if l.costVary && !a.Results[0].Answer.NotFound {
			l.recentCost, l.recentBytes = 0.9*l.recentCost+cost, 0.9*l.recentBytes+float64(p.bytes)
			if !a.HasCost {
				l.costMissingAt = now
			}
		}
	} else {
		l.pausedUntil = later(l.pausedUntil, now.Add(min(failure.RetryAfter, maxPause)))
		if failure.Class == Throttled {
			l.throttle.refused(p.at, now, failure.RetryAfter, hasCut)
		}
	}
	l.release(cost - p.estimate)
	return cost
}

// refund takes back a permit that was not used.
func (l *limits) refund(p permit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(-p.estimate)
}

func (l *limits) release(extraCost float64) {
	l.spend(extraCost)
	l.inFlight--
	select {
	case l.settled <- struct{}{}:
	default:
	}
}

func (l *limits) pauseLeft() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.pausedUntil)
}

func (l *limits) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.budget != nil {
		l.budget.close()
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
