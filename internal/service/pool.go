package service

import (
	"context"
	"fmt"
	"path/filepath"
	"time"
)

// Pool holds what all the streams of a process share: each service's back end, limits and figures.
type Pool struct {
	services []*shared
}

// shared is one service as the whole process sees it.
type shared struct {
	Declaration
	backend  Backend
	check    func(Request) error
	inFlight slots
	limits   *limits
	counters counters
}

// NewPool validates the declarations and reads their certificate files. It connects to nothing.
func NewPool(declarations Declarations) (*Pool, error) {
	pool := &Pool{}
	for _, d := range declarations {
		if err := d.Validate(); err != nil {
			return nil, err
		}
		open := openHTTP
		if d.Store != nil {
			open = d.Store.Open
		}
		backend, err := open(d)
		if err != nil {
			pool.Close()
			return nil, err
		}
		pool.services = append(pool.services, &shared{
			Declaration: d, backend: backend, check: d.requestChecker(), inFlight: make(slots, d.MaxInFlight), limits: newLimits(d),
		})
	}
	return pool, nil
}

// StoreBudgetsIn keeps what is spent of each budget in the data folder, so that a restart does not
// reset it. Call it before any call is made.
func (p *Pool) StoreBudgetsIn(dataDir string) {
	for _, s := range p.services {
		if s.limits.budget != nil {
			s.limits.budget.file = filepath.Join(dataDir, ".budgets", FoldName(s.Name)+".json")
		}
	}
}

func (p *Pool) find(name string) (*shared, error) {
	for _, s := range p.services {
		if FoldName(s.Name) == FoldName(name) {
			return s, nil
		}
	}
	return nil, fmt.Errorf("service '%s' is not declared", name)
}

// Caller returns one node's way to a service.
func (p *Pool) Caller(name string, options CallOptions) (*Caller, error) {
	s, err := p.find(name)
	if err != nil {
		return nil, err
	}
	if s.ModifiesData {
		return nil, fmt.Errorf("service '%s' modifies data, and a stream repeats calls", name)
	}
	return newCaller(s, options), nil
}

// Check tries a service's settings against its server, if its kind can do that without a look-up.
// parameters is how many a request gives a query.
func (p *Pool) Check(ctx context.Context, name string, parameters int) error {
	s, err := p.find(name)
	if err != nil {
		return err
	}
	if checker, ok := s.backend.(interface {
		Check(context.Context, int) error
	}); ok {
		return checker.Check(ctx, parameters)
	}
	return nil
}

// Close ends the connections, and stores the budgets. Call it after the callers are closed.
func (p *Pool) Close() {
	for _, s := range p.services {
		s.backend.Close()
		s.limits.close()
	}
}

// takeSlot waits for a place among the service's calls in flight, and counts that time.
func (s *shared) takeSlot(ctx context.Context) error {
	if s.inFlight.tryTake() {
		return nil
	}
	defer func(since time.Time) { s.limits.waited.Add(int64(time.Since(since))) }(time.Now())
	return s.inFlight.take(ctx)
}

// slots is a semaphore that serves its waiters in order.
type slots chan struct{}

func (s slots) tryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) take(ctx context.Context) error {
	if s.tryTake() {
		return nil
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) give() { <-s }
