//go:build kafka && unix

package faults

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// scorer is the paid service. It answers {"score": id}, unless it is told to behave otherwise.
type scorer struct {
	url string

	mu     sync.Mutex
	behave behaviour
	calls  map[int]int
	total  int
}

type behaviour func(w http.ResponseWriter, r *http.Request, p payment)

func startScorer(t *testing.T) *scorer {
	s := &scorer{behave: answer, calls: map[int]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p payment
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &p) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.mu.Lock()
		s.calls[p.ID]++
		s.total++
		behave := s.behave
		s.mu.Unlock()
		behave(w, r, p)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.url = server.URL
	return s
}

func (s *scorer) set(b behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behave = b
}

func (s *scorer) callsFor(id int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[id]
}

func (s *scorer) allCalls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

func answer(w http.ResponseWriter, r *http.Request, p payment) {
	switch p.Fate {
	case refused:
		w.WriteHeader(http.StatusUnprocessableEntity)
	case indigestible:
		w.WriteHeader(http.StatusInternalServerError)
	case oversized:
		_, _ = fmt.Fprintf(w, `"%s"`, bytes.Repeat([]byte("x"), 5<<20))
	default:
		body := fmt.Appendf(nil, `{"score":%d}`, p.ID)
		if p.ID%7 == 0 && r.Header.Get("Accept-Encoding") == "gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			body = zipped(body)
		}
		_, _ = w.Write(body)
	}
}

func zipped(plain []byte) []byte {
	var packed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = z.Write(plain)
	_ = z.Close()
	return packed.Bytes()
}

// unevenly answers after 5 to 60 ms, so that calls finish out of order.
func unevenly(w http.ResponseWriter, r *http.Request, p payment) {
	time.Sleep(time.Duration(5+(seed%56+uint64(p.ID)*37)%56) * time.Millisecond)
	answer(w, r, p)
}

func hang(_ http.ResponseWriter, r *http.Request, _ payment) { <-r.Context().Done() }

func reset(w http.ResponseWriter, _ *http.Request, _ payment) {
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = connection.(*net.TCPConn).SetLinger(0)
		_ = connection.Close()
	}
}

func drip(w http.ResponseWriter, r *http.Request, _ payment) {
	for r.Context().Err() == nil {
		_, _ = io.WriteString(w, " ")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(50 * time.Millisecond)
	}
}

func status(code int) behaviour {
	return func(w http.ResponseWriter, _ *http.Request, _ payment) { w.WriteHeader(code) }
}

func flap(period time.Duration, down behaviour) behaviour {
	start := time.Now()
	return only(func(payment) bool { return time.Since(start)%period > period/3 }, down)
}

// only misbehaves for some payments.
func only(chosen func(payment) bool, misbehave behaviour) behaviour {
	return func(w http.ResponseWriter, r *http.Request, p payment) {
		if chosen(p) {
			misbehave(w, r, p)
		} else {
			answer(w, r, p)
		}
	}
}

func hasID(id int) func(payment) bool { return func(p payment) bool { return p.ID == id } }

// until answers once the gate is closed.
func until(gate <-chan struct{}) behaviour {
	return func(w http.ResponseWriter, r *http.Request, p payment) {
		select {
		case <-gate:
			answer(w, r, p)
		case <-r.Context().Done():
		}
	}
}
