package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/budget"
	"github.com/garnish/garnish/internal/kafka"
)

const (
	// stallLimit is how long a full task that never waits may hold up the others before it is paused.
	stallLimit = 200 * time.Millisecond
	// fetchWait is how long a broker may hold a fetch that has nothing to bring. A partition that the
	// fetch left out waits that long: one that is resumed, gained, or has its leader epoch checked
	// at a start. idleWhenQuiet saves a quiet stream the cost of such short fetches.
	fetchWait = 200 * time.Millisecond
)

// poller deals fetched records out to the tasks, and stops fetching for those that have enough.
type poller struct {
	*resources
	tasks   *taskSet
	abort   func(error)
	fetcher *kafka.Fetcher
	// paused holds the topics whose stage's budget is full.
	paused   sync.Map
	resuming sync.WaitGroup
}

func newPoller(r *resources, tasks *taskSet, abort func(error)) *poller {
	fetcher := kafka.NewFetcher(r.memory.fetched)
	fetcher.PartitionLimits = map[string]func() int64{}
	for stage, memory := range r.memory.stages {
		if stage.Waits {
			// A queue is paused only after a fetch has filled it, so one fetch brings half of it at most.
			fetcher.PartitionLimits[stage.Topic] = func() int64 { return memory.queueLimit() / 2 }
		}
	}
	return &poller{resources: r, tasks: tasks, abort: abort, fetcher: fetcher}
}

// clientOptions are the consumer's.
func (p *poller) clientOptions() []kgo.Opt {
	return append(p.fetcher.Options(),
		kgo.FetchMaxWait(fetchWait),
		// A topic may end in a transaction's marker, and the committed offset has to pass it.
		kgo.KeepControlRecords(),
	)
}

// run polls until ctx ends. Rebalances wait only while it deals, which never blocks.
func (p *poller) run(ctx context.Context, consumer *kgo.Client) {
	defer p.resuming.Wait()
	for ctx.Err() == nil {
		fed := p.deal(ctx, p.fetcher.Poll(ctx, consumer))
		consumer.AllowRebalance()
		p.holdBack(ctx, consumer, fed)
	}
}

// holdBack is the back-pressure. A pause throws away what the client has fetched ahead, so a task
// that is merely busy is waited for, and only one that waits itself is paused at once.
func (p *poller) holdBack(ctx context.Context, consumer *kgo.Client, fed []*recordQueue) {
	patient, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	for _, q := range fed {
		if input := q.memory.input; !q.memory.waits {
			_ = input.Await(patient, func() bool { return !q.full() && !input.Full() })
		}
		q.pauseIfFull()
		p.pauseTopicIfFull(ctx, consumer, q.partition.Topic, q.memory.input)
	}
}

func (p *poller) deal(ctx context.Context, fetches kgo.Fetches) (fed []*recordQueue) {
	now := time.Now()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if t := p.tasks.get(fetched.Topic, fetched.Partition); t != nil && len(fetched.Records) > 0 {
			first := min(fetched.LogStartOffset, fetched.Records[0].Offset)
			t.noteLoss(t.queue.add(fetched.FetchPartition, now), first)
			fed = append(fed, t.queue)
		}
		if loss, ok := errors.AsType[*kgo.ErrDataLoss](fetched.Err); ok {
			p.warnings.raise(inputTruncated(loss))
		} else if fetched.Err != nil && ctx.Err() == nil {
			p.abort(p.options.Cluster.ExplainTopic(fmt.Errorf("reading topic '%s': %w", fetched.Topic, fetched.Err), fetched.Topic))
		}
	})
	return fed
}

// pauseTopicIfFull holds a stage to its budget when batches are larger than its queues' shares.
// The other stages go on.
func (p *poller) pauseTopicIfFull(ctx context.Context, consumer *kgo.Client, topic string, input *budget.Budget) {
	if !input.Full() {
		return
	}
	if _, paused := p.paused.LoadOrStore(topic, true); paused {
		return
	}
	consumer.PauseFetchTopics(topic)
	p.resuming.Go(func() {
		_ = input.Await(ctx, func() bool { return !input.Full() })
		consumer.ResumeFetchTopics(topic)
		p.paused.Delete(topic)
	})
}
