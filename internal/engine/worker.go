package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/service"
	"github.com/garnish/garnish/internal/tablereader"
)

// job is the work on one item.
type job struct {
	item
	// err is why the record could not be decoded.
	err     error
	outputs []plan.Output
	room    [1]plan.Output
	limits  *limits
	// reserved is what the job holds of its stage's budget for results.
	reserved int64
	// calling is the caller that the job is in, and awaitsRow says that it waits for a table.
	calling   atomic.Pointer[service.Caller]
	awaitsRow atomic.Bool
}

func (j *job) isBlocked() bool {
	caller := j.calling.Load()
	return j.awaitsRow.Load() || caller != nil && caller.Outage() != nil
}

// worker walks one goroutine's jobs. It is their [node.Lookups] and their [service.Slot].
type worker struct {
	tools     *taskTools
	partition int32
	memory    *stageMemory
	walker    *plan.Walker
	// park is called before the job waits, so that the task can do something else meanwhile.
	park     func()
	isOldest func(*job) bool

	job *job
	// slots is the concurrency of the node that is calling.
	slots chan struct{}
	event tablereader.Event

	// reserving guards these and job.reserved, since a job's calls run side by side.
	reserving sync.Mutex
	asked     int64
	overdrawn bool
}

func newWorker(tools *taskTools, queue *recordQueue) *worker {
	w := &worker{tools: tools, partition: queue.partition.ID, memory: queue.memory}
	w.walker = tools.newWalker(w)
	return w
}

// walk replaces the job's outputs.
func (w *worker) walk(ctx context.Context) (err error) {
	j := w.job
	if w.asked, w.overdrawn, j.outputs = 0, false, j.outputs[:0]; !j.marker {
		j.outputs, err = w.walker.Walk(ctx, &j.unit, j.outputs)
	}
	return err
}

func (w *worker) collectCounts() { w.tools.counters.collect(w.walker) }

// Call makes the requests within the concurrency of the job's thread.
func (w *worker) Call(ctx context.Context, index int, requests []service.Request, results []service.Result) {
	caller := w.tools.callers[index]
	w.slots = w.job.limits.calls[index]
	w.job.calling.Store(caller)
	defer w.job.calling.Store(nil)
	caller.Call(ctx, requests, results, w)
}

// Take waits for a free slot. The job has not parked yet, so a task at its concurrency starts nothing new.
func (w *worker) Take(ctx context.Context) error {
	select {
	case w.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case w.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Give frees the slot.
func (w *worker) Give() { <-w.slots }

// Park says that the job is about to wait.
func (w *worker) Park() { w.park() }

// Reserve draws on the stage's budget, once the job needs more than it reserved at its start. A job
// that has had to pass the limit does not wait again.
func (w *worker) Reserve(ctx context.Context, bytes int) (err error) {
	w.reserving.Lock()
	defer w.reserving.Unlock()
	j := w.job
	more := w.asked + int64(bytes) - j.reserved
	if more > 0 && w.overdrawn {
		w.memory.results.Add(more)
	} else if more > 0 {
		w.overdrawn, err = w.memory.results.Grow(ctx, more, func() bool { return w.isOldest(j) })
	}
	if err == nil {
		w.asked, j.reserved = w.asked+int64(bytes), j.reserved+max(more, 0)
	}
	return err
}

// waiting is called before the job waits for a table, and done after. A drain cancels such a wait.
func (w *worker) waiting() (done func()) {
	w.park()
	w.job.awaitsRow.Store(true)
	return func() { w.job.awaitsRow.Store(false) }
}
