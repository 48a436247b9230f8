package table

import (
	"math/rand/v2"
	"sync"
)

// readers lets the writer know when no look-up can still see memory that it has unlinked. A
// look-up holds one of many locks for reading, so look-ups seldom share a cache line, and the
// writer takes each only for an instant.
type readers struct {
	stripes [32]struct {
		sync.RWMutex
		_ [104]byte // to two cache lines
	}
}

// enter returns the lock to release with RUnlock.
func (r *readers) enter() *sync.RWMutex {
	lock := &r.stripes[rand.IntN(len(r.stripes))].RWMutex
	lock.RLock()
	return lock
}

// drain returns when every look-up that had begun has ended.
func (r *readers) drain() {
	for i := range r.stripes {
		r.stripes[i].Lock()
		r.stripes[i].Unlock() //nolint:staticcheck // getting the lock is the point
	}
}
