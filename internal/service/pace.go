package service

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxPause is the most that one call waits for Retry-After, in all.
	maxPause   = 60 * time.Second
	firstWait  = 100 * time.Millisecond
	longerWait = time.Second
)

// pace spaces the attempts on one service: by its rate-limit, and by the pauses it asks for.
type pace struct {
	limiter *rate.Limiter

	mu          sync.Mutex
	pausedUntil time.Time
}

// await returns when an attempt may start. It takes the time spent paused from patience,
// and stops heeding pauses when that is used up.
func (p *pace) await(ctx context.Context, patience *time.Duration) error {
	for {
		if pause := min(p.pauseLeft(), *patience); pause > 0 {
			*patience -= pause
			if err := sleep(ctx, pause); err != nil {
				return err
			}
			continue
		}
		if p.limiter == nil {
			return nil
		}
		reservation := p.limiter.Reserve()
		if err := sleep(ctx, reservation.Delay()); err != nil {
			reservation.Cancel()
			return err
		}
		// Attempts that came due during a pause queue again, or they would all leave as it ends.
		if min(p.pauseLeft(), *patience) <= 0 {
			return nil
		}
	}
}

func (p *pace) pauseLeft() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pausedUntil.IsZero() {
		return 0
	}
	return time.Until(p.pausedUntil)
}

// heed starts the pause that a response asks for, if it asks for one.
func (p *pace) heed(header http.Header) {
	pause := retryAfter(header)
	if pause <= 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(pause); until.After(p.pausedUntil) {
		p.pausedUntil = until
	}
}

// retryAfter reads seconds or a date. A date is taken by the service's own clock where it sends one.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(text, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
		return time.Duration(min(seconds, maxPause.Seconds()) * float64(time.Second))
	}
	date, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(date.Sub(now), maxPause)
}

// backoff gives waits that double from 100 ms to 1 s, each cut by up to half at random.
type backoff struct {
	last time.Duration
}

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, firstWait), longerWait)
	return b.last - rand.N(b.last/2) //nolint:gosec // Jitter need not be unpredictable.
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
