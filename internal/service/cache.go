package service

import (
	"context"
	"crypto/sha256"
	"io"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// CacheBytes is the budget of one node's answer cache.
	CacheBytes = 32 << 20
	// entryBytes is what the cache spends on an entry besides its answer.
	entryBytes = 160
)

// digest stands for a request, however large, in the cache.
type digest [sha256.Size]byte

// cache lets equal requests share an answer, and a call in flight.
//
// A call runs on the context and the turn of the record that asked first. If that record is
// handed over, the call ends with nothing to share, and the next one in line makes its own.
type cache struct {
	answers *otter.Cache[digest, Answer]

	mu      sync.Mutex
	flights map[digest]*flight
}

type flight struct {
	landed chan struct{}
	// shared is false if the call was cut short.
	shared bool
	answer Answer
	err    error
}

func newCache(ttl time.Duration) *cache {
	return &cache{
		flights: map[digest]*flight{},
		answers: otter.Must(&otter.Options[digest, Answer]{
			MaximumWeight:    CacheBytes,
			Weigher:          func(_ digest, a Answer) uint32 { return uint32(entryBytes + cap(a.Body)) }, //nolint:gosec // An answer has a few MiB at most.
			ExpiryCalculator: otter.ExpiryWriting[digest, Answer](ttl),
		}),
	}
}

func (c *cache) share(ctx context.Context, request Request, turn Turn, ask func(context.Context, Request, Turn) (Answer, error)) (Answer, error) {
	key := digestOf(request)
	for {
		// One lock covers both, or a flight could land between the two looks and be made again.
		c.mu.Lock()
		if answer, found := c.answers.GetIfPresent(key); found {
			c.mu.Unlock()
			return answer, nil
		}
		f, found := c.flights[key]
		if !found {
			f = &flight{landed: make(chan struct{})}
			c.flights[key] = f
			c.mu.Unlock()
			return c.fly(ctx, key, f, func() (Answer, error) { return ask(ctx, request, turn) })
		}
		c.mu.Unlock()
		turn.Park()
		select {
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		case <-f.landed:
			if f.shared {
				return f.answer, f.err
			}
		}
	}
}

func (c *cache) fly(ctx context.Context, key digest, f *flight, ask func() (Answer, error)) (Answer, error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if f.shared && f.err == nil {
			c.answers.Set(key, f.answer)
		}
		delete(c.flights, key)
		close(f.landed)
	}()
	f.answer, f.err = ask()
	f.shared = f.err == nil || ctx.Err() == nil
	return f.answer, f.err
}

func digestOf(request Request) digest {
	if request.Path == "" {
		return sha256.Sum256(request.Body)
	}
	// JSON holds no zero byte, so the first one ends the body.
	hash := sha256.New()
	hash.Write(request.Body)
	_, _ = io.WriteString(hash, "\x00"+request.Path)
	return digest(hash.Sum(nil))
}

func (c *cache) close() {
	c.answers.StopAllGoroutines()
	c.answers.InvalidateAll()
}
