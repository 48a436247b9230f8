package engine

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/node"
	"github.com/garnish/garnish/internal/offsets"
	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/serde"
)

// taskTools are what all of a session's tasks work with.
type taskTools struct {
	*resources
	writer *writer
	abort  func(error)
	// topics and maxBytes say what each topic takes, as it was described at opened.
	topics   map[string]*kafka.Topic
	maxBytes map[string]int
	opened   time.Time
}

func newTaskTools(r *resources, described map[string]kafka.Topic, w *writer, abort func(error)) *taskTools {
	tools := &taskTools{resources: r, writer: w, abort: abort, topics: map[string]*kafka.Topic{}, maxBytes: map[string]int{}, opened: time.Now()}
	for name, topic := range described {
		tools.topics[name], tools.maxBytes[name] = &topic, topic.MaxMessageBytes
	}
	return tools
}

func (t *taskTools) newWalker(lookups node.Lookups) *plan.Walker {
	walker := t.plan.NewWalker(lookups, t.maxBytes)
	var last *kafka.Topic
	walker.Refusal = func(topic string, key []byte, timestamp time.Time) error {
		if last == nil || last.Name != topic {
			last = t.topics[topic]
		}
		return last.Refusal(key, timestamp, t.opened)
	}
	return walker
}

// task takes one partition's records through its stage, and gives their outputs to the writer in
// input order. So what is written is always a prefix of the partition.
type task struct {
	partition offsets.Partition
	stage     *plan.Stage
	tools     *taskTools
	queue     *recordQueue
	limits    atomic.Pointer[limits]
	assigned  time.Time
	processor processor
	// registry says whether a record waits for the schema registry.
	registry serde.Waits

	// starting ends when no more records are to be started; running when those started are cancelled.
	starting, running context.Context
	drain, cancel     context.CancelFunc
	done              chan struct{}
}

// processor is one of the two ways to work through a task's records.
type processor interface {
	// run returns once starting has ended and the records in hand are written, or at one that fails.
	run(starting, running context.Context) error
	// isBlocked reports whether the oldest record waits for something that may take long.
	isBlocked() bool
}

func newTask(ctx context.Context, tools *taskTools, consumer *kgo.Client, stage *plan.Stage, id int32) *task {
	t := &task{partition: offsets.Partition{Topic: stage.Topic, ID: id}, stage: stage, tools: tools, assigned: time.Now(), done: make(chan struct{})}
	end := int64(math.MaxInt64)
	if tools.options.UntilEnd && !stage.Internal {
		end = tools.admin.End(t.partition)
	}
	t.queue = newRecordQueue(consumer, t.partition, tools.memory.stages[stage], end)
	t.running, t.cancel = context.WithCancel(t.registry.Watch(ctx))
	t.starting, t.drain = context.WithCancel(t.running)
	if stage.Waits {
		t.processor = newOrdered(t.running, tools, stage, t.queue, t.limits.Load)
	} else {
		t.processor = newInline(tools, stage, t.queue)
	}
	return t
}

// run processes records until the task is drained or cancelled, or one stops the stream.
func (t *task) run() {
	defer close(t.done)
	defer t.queue.close()
	defer t.cancel()
	err := t.tools.tables.awaitReady(t.starting, t.stage.Tables, t.partition.ID)
	if err == nil {
		err = t.processor.run(t.starting, t.running)
	} else if t.starting.Err() != nil {
		return
	}
	switch {
	case err == nil || t.running.Err() != nil || errors.Is(err, context.Canceled) && t.starting.Err() != nil:
	case !t.tools.tables.rebuildFor(err):
		t.tools.end(err)
	}
}

func (t *task) isBlocked() bool { return t.registry.Outage() != nil || t.processor.isBlocked() }

// noteLoss reports offsets that were deleted before the task could fetch them, if there are any.
func (t *task) noteLoss(from, to int64) {
	if from >= 0 && from < to {
		t.tools.counters.addLost(t.partition, to-from)
		t.tools.warnings.raise(inputLost(t.partition, from, to))
	}
}
