package plan

import "github.com/garnish/garnish/internal/record"

// Trace is the story of one walk. Only the preview asks for it.
type Trace struct {
	// Visits is in the order of the walk. While a step runs, its visit is the last.
	Visits []Visit
}

// Visit is one record at one node.
type Visit struct {
	// Node indexes Plan.Nodes.
	Node int
	// Previous is the visit that the record came from, or -1 at the start of the stage.
	Previous int
	Input    record.Record
	// Output is nil if the record was dropped, or failed.
	Output *record.Record
	// Branch is the exit of a split.
	Branch string
	// Wrote is whether the visit made an output. If the walk succeeds, such visits pair off with its outputs.
	Wrote bool
	// Broken is whether the record stopped because the node of a draft has an error.
	Broken bool
	Err    error
}

// TraceInto makes the next walk record its visits in trace, which must be empty.
func (w *Walker) TraceInto(trace *Trace) { w.trace = trace }

func (t *Trace) current() *Visit { return &t.Visits[len(t.Visits)-1] }

func (t *Trace) arrive(v *vertex, rec *record.Record, previous int) {
	t.Visits = append(t.Visits, Visit{Node: int(v.index), Previous: previous, Input: *rec, Broken: v.broken})
}

func (t *Trace) leave(rec *record.Record, branch string) {
	t.current().Output, t.current().Branch = new(*rec), branch
}

func (t *Trace) write(rec *record.Record) {
	t.current().Output, t.current().Wrote = new(*rec), true
}

func (t *Trace) fail(err error) { t.current().Err = err }
