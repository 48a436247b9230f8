package engine

import (
	"context"
	"iter"

	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/table/store"
)

// aheadBytes bounds what is decoded ahead.
const aheadBytes = 64 << 10

// inline processes the records of a stage that calls no service and has no miss-wait: one after
// another, in one goroutine. It decodes a few ahead, so that their rows can be prefetched.
type inline struct {
	worker *worker
	units  unitReader
	outbox outbox
	// The first ahead jobs are decoded.
	jobs  [store.PrefetchKeys]job
	ahead int
	// keys are what those will look up in that table, or nil.
	keys  iter.Seq[[]byte]
	table int
}

func newInline(tools *taskTools, stage *plan.Stage, queue *recordQueue) *inline {
	p := &inline{worker: newWorker(tools, queue), outbox: outbox{writer: tools.writer, queue: queue}}
	p.units = unitReader{queue: queue, stage: stage, walker: p.worker.walker}
	p.worker.isOldest, p.worker.park = func(*job) bool { return true }, p.flush
	p.table, p.keys = p.worker.walker.FirstKeys(stage, func(yield func(*plan.Unit) bool) {
		for i := range p.ahead {
			if j := &p.jobs[i]; !j.marker && !yield(&j.unit) {
				return
			}
		}
	})
	return p
}

func (p *inline) run(starting, running context.Context) error {
	defer p.units.close()
	defer p.flush()
	for {
		more, decoding := p.decodeAhead(starting)
		if p.keys != nil && p.ahead > 1 {
			p.worker.tools.tables.all()[p.table].Prefetch(p.keys)
		}
		for i := range p.ahead {
			if err := p.process(running, &p.jobs[i]); err != nil {
				return err
			}
		}
		if !more {
			return decoding
		}
	}
}

// decodeAhead stops at the end of a chunk, since it would have to wait for the next.
func (p *inline) decodeAhead(ctx context.Context) (more bool, _ error) {
	p.ahead = 0
	for bytes := 0; p.ahead < len(p.jobs) && bytes < aheadBytes; {
		j := &p.jobs[p.ahead]
		if ok, err := p.units.next(ctx, &j.item); !ok || err != nil {
			return false, err
		}
		if p.ahead, bytes = p.ahead+1, bytes+j.unit.Size(); j.ends > 0 {
			break
		}
	}
	return true, nil
}

func (p *inline) process(ctx context.Context, j *job) error {
	p.worker.job = j
	err := p.worker.walk(ctx)
	if j.reserved > 0 {
		p.worker.memory.results.Release(j.reserved)
		j.reserved = 0
	}
	if err != nil {
		return err
	}
	if j.ends > 0 {
		p.worker.collectCounts()
	}
	p.outbox.add(&j.item, j.outputs)
	if clear(j.outputs); j.ends > 0 {
		for i := range p.jobs {
			p.jobs[i].item = item{} // an idle task must not keep a fetched batch alive
		}
	}
	return nil
}

func (p *inline) flush() {
	p.worker.collectCounts()
	p.outbox.flush()
}

func (p *inline) isBlocked() bool {
	for i := range p.jobs {
		if p.jobs[i].isBlocked() {
			return true
		}
	}
	return false
}
