package engine

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/table"
)

// inline is the fast path, for a stage that never waits: a chunk at a time, in one goroutine.
// It decodes a few records ahead, so that their rows can be fetched from memory side by side.
type inline struct {
	*worker
	// units are those of the records in hand; ends says where each record's end.
	units []plan.Unit
	ends  []int
	// outputs are those not yet written, of the records up to finished.
	outputs     []plan.Output
	outputBytes int64
	finished    *kgo.Record
	// keys are the units' keys in the table of that index; nil if they cannot be known ahead.
	keys  iter.Seq[[]byte]
	table int
}

func (l *lane) runInline() {
	r := &inline{worker: newWorker(l)}
	r.table, r.keys = r.walker.FirstLookUp(l.stage, &r.units)
	for {
		next, ok := l.take()
		if !ok {
			return
		}
		err := r.process(next.records)
		r.write()
		if err != nil {
			l.fail(err)
			return
		}
		l.hold(-next.bytes)
	}
}

// process gathers the outputs of the records before the first that fails.
func (r *inline) process(records []*kgo.Record) (err error) {
	for len(records) > 0 && err == nil {
		err = r.decodeSome(records)
		if r.keys != nil && len(r.units) > 1 {
			r.lane.session.tables[r.table].Warm(r.keys)
		}
		start := 0
		for _, end := range r.ends {
			if err := r.walk(r.units[start:end]); err != nil {
				return err
			}
			start, r.finished, records = end, records[0], records[1:]
			if r.outputBytes >= writeLimit {
				r.write()
			}
		}
	}
	return err
}

func (r *inline) write() {
	r.lane.session.tally.collect(r.walker)
	if r.finished != nil {
		r.lane.session.writer.write(r.finished, r.outputs)
	}
	clear(r.outputs)
	r.finished, r.outputs, r.outputBytes = nil, r.outputs[:0], 0
}

// decodeSome takes records in hand, up to one that fails.
func (r *inline) decodeSome(records []*kgo.Record) (err error) {
	const mostBytes = 64 << 10
	r.units, r.ends = r.units[:0], r.ends[:0]
	for i, bytes := 0, 0; i < len(records) && len(r.units) < table.WarmKeys && bytes < mostBytes; i++ {
		if r.units, err = r.decode(records[i], r.units); err != nil {
			return err
		}
		if r.ends = append(r.ends, len(r.units)); len(r.units) > 0 {
			bytes += r.units[len(r.units)-1].Size()
		}
	}
	return nil
}

// walk adds the outputs of all of a record's units, or of none.
func (r *inline) walk(units []plan.Unit) (err error) {
	outputs := r.outputs
	for i := range units {
		if outputs, err = r.walker.Walk(r.lane.working, &units[i], outputs); err != nil {
			return err
		}
	}
	r.outputBytes += valueBytes(outputs[len(r.outputs):])
	r.outputs = outputs
	return nil
}
