package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/plan"
)

// describeInputs describes the source and table topics, which are the user's to create.
func (s *Stream) describeInputs(ctx context.Context) (map[string]kafka.Topic, error) {
	var names []string
	for _, stage := range s.plan.Stages {
		if !stage.Internal {
			names = append(names, stage.Topic)
		}
	}
	for _, use := range s.plan.Tables {
		names = append(names, use.Topic)
	}
	topics, err := s.options.Cluster.Describe(ctx, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, ok := topics[name]; ok {
			continue
		}
		missing := fmt.Errorf("topic '%s' does not exist", name)
		if s.options.UntilEnd {
			return nil, missing
		}
		return nil, retryError{missing, true}
	}
	return topics, nil
}

// prepareTopics creates the missing internal, sink and dead-letter topics, and adds them all to topics.
func (s *Stream) prepareTopics(ctx context.Context, topics map[string]kafka.Topic) error {
	cluster := s.options.Cluster
	if err := s.retireInternalTopics(ctx); err != nil {
		return err
	}
	var partitions int32
	var largest int
	for _, stage := range s.plan.Stages {
		partitions = max(partitions, topics[stage.Topic].Partitions)
		largest = max(largest, topics[stage.Topic].MaxMessageBytes)
	}
	// Whatever was read must fit where Garnish adds its own headers to it.
	const headroom = 1 << 20
	roomy := strconv.Itoa(min(largest+headroom, 1<<30))
	ensure := func(name string, partitions int32, configs map[string]string) (err error) {
		topics[name], err = cluster.EnsureTopic(ctx, name, partitions, configs)
		return err
	}
	for _, stage := range s.plan.Stages {
		if !stage.Internal {
			continue
		}
		// Records keep their old timestamps, so age must not delete them; what is committed is trimmed instead.
		configs := map[string]string{
			"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "segment.bytes": strconv.Itoa(max(64<<20, 2*min(largest, 1<<28))),
			"message.timestamp.type": "CreateTime", "max.message.bytes": roomy,
		}
		if err := ensure(stage.Topic, internalPartitions(stage, topics), configs); err != nil {
			return err
		}
	}
	for _, name := range s.plan.SinkTopics {
		if err := ensure(name, partitions, nil); err != nil {
			return err
		}
	}
	if name := s.plan.DeadLetterTopic; name != "" {
		return ensure(name, partitions, map[string]string{"max.message.bytes": roomy})
	}
	return nil
}

func internalPartitions(stage *plan.Stage, topics map[string]kafka.Topic) int32 {
	if stage.Partitions > 0 {
		return stage.Partitions
	}
	var most int32
	for _, upstream := range stage.Upstream {
		most = max(most, topics[upstream.Topic].Partitions)
	}
	return most
}

// watchTopics notices an outage or a replaced topic, of which an idle client says nothing for a long
// while, and trims the internal topics.
func (s *session) watchTopics(ctx context.Context) {
	const interval = 10 * time.Second
	names := slices.Collect(maps.Keys(s.topics))
	for sleep(ctx, interval) {
		look, cancel := context.WithTimeout(ctx, interval)
		now, err := s.options.Cluster.Outline(look, names...)
		if err == nil {
			s.waitFor("")
			s.compareTopics(now)
			s.trimInternalTopics(look)
		} else if ctx.Err() == nil && (kafka.IsOutage(err) || errors.Is(err, context.DeadlineExceeded)) {
			s.waitFor(err.Error())
		}
		cancel()
	}
}

func topicDeleted(name string) error {
	return retryError{error: fmt.Errorf("topic '%s' was deleted", name)}
}

func (s *session) compareTopics(now map[string]kafka.Topic) {
	for _, stage := range s.plan.Stages {
		before, after := s.topics[stage.Topic], now[stage.Topic]
		switch {
		case after.Name == "" || after.ID != before.ID:
			s.abort(topicDeleted(stage.Topic))
		case after.Partitions > before.Partitions:
			s.consumer.ForceMetadataRefresh()
		}
	}
}
