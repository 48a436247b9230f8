package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/service"
)

// window runs a lane's records side by side, and releases them in input order.
//
// One worker at a time has the lead: it starts records, one after another, until one of them is
// about to wait, and only then passes the lead on. So records reach the service in input order,
// those that need no call cost no hand-off, and there are only as many goroutines as waiting
// records. A fixed pool would be filled by records that wait out an outage or a miss; a barrier
// after each batch would run at the pace of its slowest call.
//
// A job leaves only from the head, when all its units have finished. A job with an error never
// leaves, so nothing after it is written.
type window struct {
	lane    *lane
	workers sync.WaitGroup
	lead    chan struct{}
	idle    atomic.Int32
	// advanced wakes a leader that waits for answers to be written.
	advanced chan struct{}

	// These belong to the leader: the chunk and the job that it is part-way through.
	chunk   chunk
	current *job

	mu        sync.Mutex
	jobs      []*job
	releasing bool

	// These belong to the worker that is releasing.
	outputs []plan.Output
}

// job is one input record, which may have several units: the elements of a split array.
type job struct {
	in      *kgo.Record
	arrived time.Time
	thread  *thread
	// weight is what the job takes of the thread's max.poll.records.
	weight  int64
	units   []plan.Unit
	started int
	// running holds the units in hand to that weight; nil when the job has no more than that.
	running chan struct{}
	// asking is the caller that a unit is in, and missing counts the units that wait for a row.
	asking  atomic.Pointer[service.Caller]
	missing atomic.Int32

	// These are guarded by the window's lock.
	outputs    [][]plan.Output
	unfinished int
	answered   int64
	err        error
}

// maxIdleWorkers bounds the goroutines kept for their grown stacks.
const maxIdleWorkers = 256

func newWindow(l *lane) *window {
	return &window{lane: l, lead: make(chan struct{}), advanced: make(chan struct{}, 1)}
}

func (w *window) run() {
	w.passLead()
	w.workers.Wait()
	for _, j := range w.jobs {
		j.thread.unfinished.Release(j.weight)
		w.lane.session.answered.Add(-j.answered)
	}
}

func (w *window) passLead() {
	select {
	case w.lead <- struct{}{}:
	default:
		w.workers.Go(func() { w.lane.session.guard(w.work) })
	}
}

func (w *window) work() {
	self := newWorker(w.lane)
	for {
		for self.leading = true; self.leading; {
			j, unit := w.next(self)
			if j == nil {
				return
			}
			self.job = j
			outputs, err := self.walker.Walk(w.lane.working, &j.units[unit], nil)
			self.job = nil
			w.lane.session.tally.collect(self.walker)
			w.finish(j, unit, outputs, err)
		}
		if !w.awaitLead() {
			return
		}
	}
}

func (w *window) awaitLead() bool {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdleWorkers {
		return false
	}
	select {
	case <-w.lead:
		return true
	case <-w.lane.taking.Done():
		return false
	}
}

// next waits until a unit may start, and returns it; or nil, when no more are to be started.
func (w *window) next(leader *worker) (*job, int) {
	for w.lane.taking.Err() == nil {
		if j := w.current; j != nil && j.started < len(j.units) {
			if j.running != nil {
				select {
				case j.running <- struct{}{}:
				case <-w.lane.taking.Done():
					return nil, 0
				}
			}
			j.started++
			return j, j.started - 1
		}
		if len(w.chunk.records) == 0 {
			w.current = nil
			w.chunk, _ = w.lane.take()
			continue
		}
		w.current = w.admit(leader, w.chunk.records[0])
		w.chunk.records = w.chunk.records[1:]
	}
	return nil, 0
}

// admit decodes a record, and adds it to the window once there is room.
func (w *window) admit(leader *worker, in *kgo.Record) *job {
	l := w.lane
	for l.session.answered.Load() >= heldLimit && w.head() != nil {
		select {
		case <-w.advanced:
		case <-l.taking.Done():
			return nil
		}
	}
	j := &job{in: in, arrived: w.chunk.arrived, thread: l.thread.Load()}
	if j.units, j.err = leader.decode(in, nil); j.err != nil {
		j.units = nil
	}
	j.outputs, j.unfinished = make([][]plan.Output, len(j.units)), len(j.units)
	j.weight = int64(min(max(1, len(j.units)), l.session.plan.Properties.MaxPollRecords))
	if int64(len(j.units)) > j.weight {
		j.running = make(chan struct{}, j.weight)
	}
	if j.thread.unfinished.Acquire(l.taking, j.weight) != nil {
		return nil
	}
	w.mu.Lock()
	w.jobs = append(w.jobs, j)
	w.mu.Unlock()
	if len(j.units) == 0 {
		w.release(j)
	}
	return j
}

func (w *window) finish(j *job, unit int, outputs []plan.Output, err error) {
	bytes := valueBytes(outputs)
	w.lane.hold(bytes)
	w.lane.session.answered.Add(bytes)
	w.mu.Lock()
	j.outputs[unit] = outputs
	j.answered += bytes
	j.unfinished--
	if j.err == nil {
		j.err = err
	}
	w.mu.Unlock()
	w.release(j)
	if j.running != nil {
		<-j.running
	}
}

// release writes the finished jobs at the head, after a change to one job. One worker at a time
// does so, for as long as there are any, and the others go on with their records.
func (w *window) release(changed *job) {
	w.mu.Lock()
	if changed.err != nil {
		w.lane.stopTaking() // nothing after it can be written, so no more calls are paid for
	}
	if w.releasing {
		w.mu.Unlock()
		return
	}
	w.releasing = true
	for {
		n := 0
		for bytes := int64(0); bytes < writeLimit && n < len(w.jobs) && w.jobs[n].unfinished == 0 && w.jobs[n].err == nil; n++ {
			bytes += w.jobs[n].answered
		}
		if n == 0 {
			break
		}
		ready := w.jobs[:n]
		w.jobs = w.jobs[n:]
		w.mu.Unlock()
		w.write(ready)
		w.mu.Lock()
	}
	w.releasing = false
	var failure error
	if len(w.jobs) > 0 {
		failure = w.jobs[0].err
	}
	w.mu.Unlock()
	if failure != nil {
		w.lane.fail(failure)
	}
}

func (w *window) write(ready []*job) {
	var held, answered int64
	for _, j := range ready {
		for _, outputs := range j.outputs {
			w.outputs = append(w.outputs, outputs...)
		}
		held, answered = held+size(j.in)+j.answered, answered+j.answered
	}
	w.lane.session.writer.write(ready[len(ready)-1].in, w.outputs)
	for _, j := range ready {
		j.thread.unfinished.Release(j.weight)
	}
	clear(ready)
	clear(w.outputs)
	w.outputs = w.outputs[:0]
	w.lane.hold(-held)
	w.lane.session.answered.Add(-answered)
	wake(w.advanced)
}

func (w *window) head() *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.jobs) == 0 {
		return nil
	}
	return w.jobs[0]
}

func (w *window) headIsStuck() bool {
	if j := w.head(); j != nil {
		caller := j.asking.Load()
		return j.missing.Load() > 0 || caller != nil && caller.Outage() != nil
	}
	return false
}
