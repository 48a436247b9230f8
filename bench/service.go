package main

import (
	"io"
	"net/http"
	"sync"
	"time"
)

// standIn is the service that the systems call. Its answer names the event, so one that is put on another record is caught.
type standIn struct {
	slow bool // 20 ms, but 200 ms for one event in twenty

	mu                 sync.Mutex
	underWay, mostSeen int
	calls              int
	took               time.Duration
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	body, _ := io.ReadAll(r.Body) // a cut body has no number either
	n, err := eventNumber(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.underWay++
	s.mostSeen = max(s.mostSeen, s.underWay)
	s.mu.Unlock()
	if s.slow && mix(^n)%20 == 0 {
		time.Sleep(200 * time.Millisecond)
	} else if s.slow {
		time.Sleep(20 * time.Millisecond)
	}
	s.mu.Lock()
	s.underWay--
	s.calls++
	s.took += time.Since(began)
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(appendAnswer(nil, n)) // the caller reports a failed call
}

// observed gives the mean time that calls spent here, and the most that were here at once.
func (s *standIn) observed() (mean time.Duration, most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.took / time.Duration(max(s.calls, 1)), s.mostSeen
}
