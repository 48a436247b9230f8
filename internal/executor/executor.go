// Package executor runs jobs side by side, and releases them in the order in which they came.
//
// One goroutine at a time has the lead. It takes a job and runs it, then the next, until a job
// yields because it is about to wait. Only then does the lead pass to another goroutine. So jobs
// start in order, one that never waits costs no hand-off, and there are only as many goroutines
// as waiting jobs. A fixed pool would fill up with jobs that wait for long, and a barrier after
// each batch would run at the pace of the batch's slowest job.
package executor

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// Work is what an Executor does with jobs of type J. A job carries its own result.
type Work[J any] struct {
	// Next waits for a job, and reports false when there are no more or ctx has ended. It is never
	// called twice at once. It is where the caller limits the jobs in progress.
	Next func(ctx context.Context) (J, bool)
	// NewWorker is called once by each goroutine, and returns what runs that goroutine's jobs.
	NewWorker func() func(ctx context.Context, job J, lead *Lead) error
	// Release gets finished jobs, in order, and must not keep the slice. It is never called twice
	// at once. Neither a job that failed nor any after it is released.
	Release func(jobs []J)
	// Discard gets each job that Next gave and that was not released, when none runs any more.
	Discard func(job J)
}

// Executor runs one sequence of jobs.
type Executor[J any] struct {
	work Work[J]
	// starting ends when no more jobs are to start, and running when those started are cancelled.
	starting, running context.Context
	drain             context.CancelFunc
	cancel            context.CancelCauseFunc

	workers sync.WaitGroup
	// started counts the jobs, and belongs to the goroutine that has the lead.
	started int

	mu sync.Mutex
	// queue has the started jobs that are not being released yet, oldest first.
	queue     []*entry[J]
	releasing bool
	// ready belongs to the goroutine that is releasing.
	ready []J
	// idle has a channel that wakes each idle goroutine. The last is woken first, since its
	// stack is still in the processor's cache.
	idle []chan struct{}
}

type entry[J any] struct {
	job      J
	finished bool
	err      error
}

// Lead is a running job's right to hold back the next one.
type Lead struct {
	held bool
	pass func()
}

// Yield lets the next job start. A job calls it, from its own goroutine, before it waits.
func (l *Lead) Yield() {
	if l.held {
		l.held = false
		l.pass()
	}
}

// Panic is Run's error when a function of Work panicked.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("internal error: %v", p.Value) }

// maxIdle bounds the goroutines that are kept for their grown stacks.
const maxIdle = 1024

// goschedEvery is how many jobs start between two calls of runtime.Gosched. A higher number slows
// jobs that each make a call, and a lower one those that share a call.
const goschedEvery = 2

// New returns an executor that is cancelled when ctx ends.
func New[J any](ctx context.Context, work Work[J]) *Executor[J] {
	e := &Executor[J]{work: work}
	e.running, e.cancel = context.WithCancelCause(ctx)
	e.starting, e.drain = context.WithCancel(e.running)
	return e
}

// Run returns when no job runs and none will start. Its error is that of the oldest job that
// failed, or why the executor was cancelled.
func (e *Executor[J]) Run() error {
	defer e.cancel(nil)
	e.passLead()
	<-e.starting.Done()
	for e.wakeOne() {
	}
	e.workers.Wait()
	e.mu.Lock()
	left := e.queue
	e.queue = nil
	e.mu.Unlock()
	for _, unreleased := range left {
		e.work.Discard(unreleased.job)
	}
	return context.Cause(e.running)
}

// Drain starts no more jobs. Those that have started finish and are released.
func (e *Executor[J]) Drain() { e.drain() }

// Oldest returns the started job that all others wait for, if there is one.
func (e *Executor[J]) Oldest() (job J, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 {
		return job, false
	}
	return e.queue[0].job, true
}

func (e *Executor[J]) passLead() {
	if !e.wakeOne() {
		e.workers.Go(e.runWorker)
	}
}

// wakeOne reports false if no goroutine is idle.
func (e *Executor[J]) wakeOne() bool {
	e.mu.Lock()
	last := len(e.idle) - 1
	if last < 0 {
		e.mu.Unlock()
		return false
	}
	wake := e.idle[last]
	e.idle = e.idle[:last]
	e.mu.Unlock()
	wake <- struct{}{}
	return true
}

func (e *Executor[J]) runWorker() {
	defer func() {
		if value := recover(); value != nil {
			e.cancel(&Panic{value, debug.Stack()})
		}
	}()
	run, lead, wake := e.work.NewWorker(), &Lead{held: true, pass: e.passLead}, make(chan struct{}, 1)
	for fresh := true; e.starting.Err() == nil; {
		if e.started++; fresh && e.started%goschedEvery == 0 {
			// Go runs a goroutine that was just woken first. Leaders would follow each other up to
			// the caller's limit, while started jobs that could finish hold their memory.
			runtime.Gosched()
		}
		job, ok := e.work.Next(e.starting)
		if !ok {
			e.drain()
			return
		}
		started := &entry[J]{job: job}
		e.mu.Lock()
		e.queue = append(e.queue, started)
		e.mu.Unlock()
		e.finish(started, run(e.running, job, lead))
		if fresh = !lead.held; fresh {
			if lead.held = e.awaitLead(wake); !lead.held {
				return
			}
		}
	}
}

// awaitLead reports false if the goroutine is not needed. It is also woken when no more jobs start.
func (e *Executor[J]) awaitLead(wake chan struct{}) bool {
	e.mu.Lock()
	if len(e.idle) >= maxIdle || e.starting.Err() != nil {
		e.mu.Unlock()
		return false
	}
	e.idle = append(e.idle, wake)
	e.mu.Unlock()
	<-wake
	return true
}

// finish releases the finished jobs at the front of the queue. One goroutine at a time does so,
// for as long as there are any, and the others go on with their jobs.
func (e *Executor[J]) finish(done *entry[J], err error) {
	if err != nil {
		e.drain() // nothing after it can be released
	}
	e.mu.Lock()
	done.finished, done.err = true, err
	if e.releasing {
		e.mu.Unlock()
		return
	}
	e.releasing = true
	for e.takeReady() {
		e.mu.Unlock()
		e.work.Release(e.ready)
		clear(e.ready)
		e.mu.Lock()
	}
	e.releasing = false
	if len(e.queue) > 0 && e.queue[0].err != nil {
		e.cancel(e.queue[0].err)
	}
	e.mu.Unlock()
}

func (e *Executor[J]) takeReady() bool {
	e.ready = e.ready[:0]
	for len(e.queue) > 0 && e.queue[0].finished && e.queue[0].err == nil {
		e.ready = append(e.ready, e.queue[0].job)
		e.queue[0], e.queue = nil, e.queue[1:]
	}
	return len(e.ready) > 0
}
