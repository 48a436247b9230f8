package service

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/garnish/garnish/internal/warning"
)

// warnFor is how long a warning about an answer outlasts that answer.
const warnFor = 10 * time.Minute

// BatchBounds are the upper bounds of [Stats.BatchSizes].
var BatchBounds = [...]int{1, 2, 5, 10, 25, 50, 100, 250, 1000}

// Stats are the figures of a service, or of one caller, since it was opened.
type Stats struct {
	Service string
	// Statuses counts the attempts by HTTP status, or by how they ended without one.
	Statuses map[string]int64
	// Calls leaves out the Retries. Requests is how many the calls carried.
	Calls, Retries, Requests int64
	// BatchSizes counts the calls that carried at most each of BatchBounds.
	BatchSizes [len(BatchBounds)]int64
	// CacheHits counts the requests that shared another's answer or call.
	CacheHits  int64
	Redactions int64
	Cost       float64
	// Waited is the time that calls spent waiting for the service's limits. It is 0 for a caller.
	Waited time.Duration
	// BudgetLeft is nil without a budget.
	BudgetLeft *float64
}

type counters struct {
	cacheHits atomic.Int64

	mu         sync.Mutex
	stats      Stats
	redactedAt time.Time
}

func (c *Caller) countCacheHits(n int) {
	if n > 0 {
		c.counters.cacheHits.Add(int64(n))
		c.service.counters.cacheHits.Add(int64(n))
	}
}

func (c *Caller) countAttempt(a *Attempt, failure *Failure, size int, cost float64, retry bool) {
	status := a.Status
	switch {
	case status != "":
	case failure != nil:
		status = failure.Class.String()
	default:
		status = "ok"
	}
	for _, counters := range [...]*counters{&c.counters, &c.service.counters} {
		counters.mu.Lock()
		s := &counters.stats
		if s.Statuses == nil {
			s.Statuses = map[string]int64{}
		}
		s.Statuses[status]++
		s.Cost += cost
		if retry {
			s.Retries++
		} else {
			s.Calls, s.Requests = s.Calls+1, s.Requests+int64(size)
			if i, _ := slices.BinarySearch(BatchBounds[:], size); i < len(BatchBounds) {
				s.BatchSizes[i]++
			}
		}
		if a.Redactions > 0 {
			s.Redactions, counters.redactedAt = s.Redactions+int64(a.Redactions), time.Now()
		}
		counters.mu.Unlock()
	}
}

func (c *counters) read(service *shared) Stats {
	c.mu.Lock()
	s := c.stats
	s.Statuses = maps.Clone(s.Statuses)
	c.mu.Unlock()
	s.Service, s.CacheHits = service.Name, c.cacheHits.Load()
	for i := 1; i < len(s.BatchSizes); i++ {
		s.BatchSizes[i] += s.BatchSizes[i-1]
	}
	if l := service.limits; l.budget != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		s.BudgetLeft = new(l.budget.leftAt(time.Now()))
	}
	return s
}

// Stats returns the figures of each service. A nil pool has none.
func (p *Pool) Stats() []Stats {
	if p == nil {
		return nil
	}
	all := make([]Stats, len(p.services))
	for i, s := range p.services {
		all[i] = s.counters.read(s)
		all[i].Waited = time.Duration(s.limits.waited.Load())
	}
	return all
}

// Stats returns the figures of this caller's calls.
func (c *Caller) Stats() Stats { return c.counters.read(c.service) }

// Warnings returns what is wrong now, with no node set.
func (c *Caller) Warnings() []warning.Warning {
	var warnings []warning.Warning
	s := c.service
	add := func(code, remedy, format string, args ...any) {
		warnings = append(warnings, warning.Warning{Code: code, Remedy: remedy, Cause: fmt.Sprintf("service '%s': ", s.Name) + fmt.Sprintf(format, args...)})
	}
	if failure := c.outage.givingUpOn(); failure != nil {
		add("service-down", "records get on-failure meanwhile, and on-outage: wait would hold them", "%s", explainOutage(failure).Cause)
	}
	c.counters.mu.Lock()
	if time.Since(c.counters.redactedAt) < warnFor {
		add("answer-redacted", "stop the service from repeating its credential, or map only the parts of the answer that you need",
			"values in its answers held a credential and became %s (%d so far)", redacted, c.counters.stats.Redactions)
	}
	c.counters.mu.Unlock()
	s.limits.mu.Lock()
	if time.Since(s.limits.costMissingAt) < warnFor {
		add("cost-unknown", fmt.Sprintf("correct garnish.services.%s.cost-path", s.Name), "an answer has no number at %s, so its cost is a guess", s.CostPath)
	}
	s.limits.mu.Unlock()
	if backend, ok := s.backend.(interface{ Warnings() []warning.Warning }); ok {
		warnings = append(warnings, backend.Warnings()...)
	}
	return warnings
}
