package engine

import (
	"cmp"
	"sync/atomic"

	"github.com/garnish/garnish/internal/budget"
	"github.com/garnish/garnish/internal/plan"
)

// A stream's budget is its share of the process's, within these sizes.
const leastStreamBytes, mostStreamBytes = 8 << 20, 128 << 20

// A queue is full above these sizes, or above its share of the stage's budget. One that waits is
// paused when full, and needs enough in hand to outlast the fetch in flight when it resumes.
const inlineQueueLimit, waitingQueueLimit = 1 << 20, 4 << 20

// streamMemory divides a stream's budget. docs/architecture.md has the parts in a table.
type streamMemory struct {
	// fetched is what the consumer holds, and unacknowledged what the producer does.
	fetched, unacknowledged *budget.Budget
	stages                  map[*plan.Stage]*stageMemory
	giveBack                func()
}

// stageMemory is shared by a stage's tasks. Input has a budget of its own, since a backlog would
// otherwise leave no room to work on it.
type stageMemory struct {
	// waits says that the stage's records may wait for a service or a row.
	waits bool
	// input counts fetched records until their outputs are written.
	input *budget.Budget
	// results counts answers and outputs, from before they are made until they are written.
	results *budget.Budget
	// usual is about the largest result of the last few hundred records.
	usual atomic.Int64
	tasks atomic.Int64
}

func newStreamMemory(process *budget.Budget, p *plan.Plan) *streamMemory {
	whole, giveBack := cmp.Or(process, budget.Unlimited()).Share(leastStreamBytes, mostStreamBytes)
	m := &streamMemory{fetched: whole.Part(1, 8), unacknowledged: whole.Part(1, 8), stages: map[*plan.Stage]*stageMemory{}, giveBack: giveBack}
	for _, stage := range p.Stages {
		m.stages[stage] = &stageMemory{waits: stage.Waits, input: whole.Part(3, 8*len(p.Stages)), results: whole.Part(3, 8*len(p.Stages))}
	}
	return m
}

// held is the size of the unfinished records and their results.
func (m *streamMemory) held() (bytes int64) {
	for _, stage := range m.stages {
		bytes += stage.input.Used() + stage.results.Used()
	}
	return bytes
}

// queueShare is what one task may hold of input. The other half is for the fetches that pass that.
func (m *stageMemory) queueShare() int64 { return m.input.Limit() / 2 / max(1, m.tasks.Load()) }

// queueLimit is what one task may have queued and not yet started.
func (m *stageMemory) queueLimit() int64 {
	if m.waits {
		return min(waitingQueueLimit, m.queueShare())
	}
	return min(inlineQueueLimit, m.queueShare())
}

func (m *stageMemory) observe(resultBytes int64) {
	usual := m.usual.Load()
	if next := max(resultBytes, usual-usual/256); next != usual {
		m.usual.Store(next)
	}
}
