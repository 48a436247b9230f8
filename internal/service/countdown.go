package service

import (
	"context"
	"sync/atomic"
	"time"
)

// countdown is a context with a timeout that can be paused.
type countdown struct {
	context.Context
	cancel context.CancelFunc
	timer  *time.Timer
	// The deadline is later than first by the nanoseconds of the pauses.
	first  time.Time
	paused atomic.Int64
}

func (c *countdown) start(parent context.Context, timeout time.Duration) {
	c.Context, c.cancel = context.WithCancel(parent)
	c.first, c.timer = time.Now().Add(timeout), time.AfterFunc(timeout, c.cancel)
}

func (c *countdown) Deadline() (time.Time, bool) {
	return c.first.Add(time.Duration(c.paused.Load())), true
}

func (c *countdown) left() time.Duration {
	deadline, _ := c.Deadline()
	return time.Until(deadline)
}

// pause stops the clock until resume is called, unless the time is up.
func (c *countdown) pause() (resume func()) {
	since, running := time.Now(), c.timer.Stop()
	return func() {
		if running {
			c.paused.Add(int64(time.Since(since)))
			c.timer.Reset(c.left())
		}
	}
}

func (c *countdown) end() {
	c.timer.Stop()
	c.cancel()
}
