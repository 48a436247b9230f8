package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/plan"
)

type offsets map[partition]int64

// lister is one of the admin client's ways to list offsets.
type lister func(context.Context, ...string) (kadm.ListedOffsets, error)

// listOffsets leaves out topics that do not exist.
func listOffsets(ctx context.Context, list lister, topics ...string) (offsets, error) {
	found := offsets{}
	if len(topics) == 0 {
		return found, nil
	}
	listed, err := list(ctx, topics...)
	listed.Each(func(at kadm.ListedOffset) {
		switch {
		case at.Err == nil:
			found[partition{at.Topic, at.Partition}] = at.Offset
		case at.Partition >= 0 || !errors.Is(at.Err, kerr.UnknownTopicOrPartition):
			err = at.Err
		}
	})
	return found, err
}

func committedOffsets(ctx context.Context, cluster *kafka.Cluster, group string) (offsets, error) {
	found := offsets{}
	fetched, err := cluster.Admin().FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return found, nil
	}
	fetched.Each(func(at kadm.OffsetResponse) {
		if at.Err != nil {
			err = at.Err
		} else if at.At >= 0 {
			found[partition{at.Topic, at.Partition}] = at.At
		}
	})
	return found, cluster.ExplainGroup(err, group)
}

// positions returns where the group would go on reading each partition of the topics.
func positions(ctx context.Context, cluster *kafka.Cluster, group string, topics ...string) (offsets, error) {
	committed, err := committedOffsets(ctx, cluster, group)
	if err != nil {
		return nil, err
	}
	starts, err := listOffsets(ctx, cluster.Admin().ListStartOffsets, topics...)
	for p, start := range starts {
		starts[p] = max(start, committed[p])
	}
	return starts, err
}

// Lag returns how many offsets of the stream's sources and internal topics are not committed yet.
func Lag(ctx context.Context, cluster *kafka.Cluster, p *plan.Plan) (int64, error) {
	from, err := positions(ctx, cluster, p.Group, stageTopics(p)...)
	if err != nil {
		return 0, err
	}
	ends, err := listOffsets(ctx, cluster.Admin().ListCommittedOffsets, stageTopics(p)...)
	var lag int64
	for at, end := range ends {
		lag += max(0, end-from[at])
	}
	return lag, err
}

// commitFirstOffsets fixes where a `start: latest` source begins, so that a restart before its first
// record skips nothing, and enters each internal topic in the group, by which it is found again.
// A partition that is added later has no such offset, and is read whole.
func (s *Stream) commitFirstOffsets(ctx context.Context) error {
	cluster := s.options.Cluster
	committed, err := committedOffsets(ctx, cluster, s.plan.Group)
	if err != nil {
		return err
	}
	known := committed.topics()
	for _, stage := range s.plan.Stages {
		if known[stage.Topic] || !stage.StartLatest && !stage.Internal {
			continue
		}
		list := cluster.Admin().ListStartOffsets
		if stage.StartLatest {
			list = cluster.Admin().ListCommittedOffsets
		}
		first, err := listOffsets(ctx, list, stage.Topic)
		if err != nil {
			return err
		}
		if err := commitOutside(ctx, cluster, s.plan.Group, first); err != nil {
			return err
		}
	}
	return nil
}

// commitOutside commits without being a member, which Kafka allows only while the group is empty.
func commitOutside(ctx context.Context, cluster *kafka.Cluster, group string, at offsets) error {
	var request kadm.Offsets
	for p, offset := range at {
		request.AddOffset(p.topic, p.id, offset, -1)
	}
	responses, err := cluster.Admin().CommitOffsets(ctx, group, request)
	if err == nil {
		err = responses.Error()
	}
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) {
		return othersRunning(group)
	}
	return cluster.ExplainGroup(err, group)
}

func othersRunning(group string) error {
	return retryError{fmt.Errorf("group '%s' has members that run another version of the design; stop them", group), true}
}

func (o offsets) topics() map[string]bool {
	names := map[string]bool{}
	for p := range o {
		names[p.topic] = true
	}
	return names
}

// unprocessed returns the group's position in each partition that has a record left before its end.
func unprocessed(ctx context.Context, cluster *kafka.Cluster, from, ends offsets) (offsets, error) {
	left := offsets{}
	for p, end := range ends {
		if from[p] >= end {
			continue
		}
		nothing, err := cluster.NothingBetween(ctx, p.topic, p.id, from[p], end)
		if err != nil {
			return nil, err
		}
		if !nothing {
			left[p] = from[p]
		}
	}
	return left, nil
}

// fixEnds notes where each source ends, once. A source that is replaced may never reach that end.
func (s *session) fixEnds() error {
	sources := map[string][16]byte{}
	for _, stage := range s.plan.Stages {
		if !stage.Internal {
			sources[stage.Topic] = s.topics[stage.Topic].ID
		}
	}
	for name, id := range s.endsOf {
		if sources[name] != id {
			return fmt.Errorf("topic '%s' was deleted before its end was reached", name)
		}
	}
	if s.endsOf != nil {
		return nil
	}
	ends, err := listOffsets(s.ctx, s.options.Cluster.Admin().ListEndOffsets, slices.Collect(maps.Keys(sources))...)
	if err == nil {
		s.ends, s.endsOf = ends, sources
	}
	return err
}

// stopAtEnd stops the stream when the group has committed the end of each stage, upstream first.
// It goes by the group and not by its own lanes, so several processes can share such a run.
func (s *session) stopAtEnd(ctx context.Context) {
	for _, stage := range s.plan.Stages {
		ends := maps.Clone(s.ends)
		maps.DeleteFunc(ends, func(p partition, _ int64) bool { return p.topic != stage.Topic })
		var err error
		if stage.Internal {
			ends, err = listOffsets(ctx, s.options.Cluster.Admin().ListEndOffsets, stage.Topic)
		}
		if err == nil {
			err = s.awaitCommitted(ctx, stage.Topic, ends)
		}
		if err != nil {
			if ctx.Err() == nil {
				s.abort(s.classify(s.options.Cluster.ExplainTopic(err, stage.Topic)))
			}
			return
		}
	}
	s.end(errStopped)
}

func (s *session) awaitCommitted(ctx context.Context, topic string, ends offsets) error {
	const look, gapLook = 50 * time.Millisecond, 2 * time.Second
	var before offsets
	moved := time.Now()
	for sleep(ctx, look) {
		// While records are in hand the commit interval applies; once there are none, why wait?
		if _, joined := s.assignment(); !joined || s.busy(topic) {
			continue
		}
		s.writer.commit()
		at, err := positions(ctx, s.options.Cluster, s.plan.Group, topic)
		if err != nil {
			return err
		}
		maps.DeleteFunc(ends, func(p partition, end int64) bool { return at[p] >= end })
		if !maps.Equal(at, before) {
			before, moved = at, time.Now()
		}
		done := len(ends) == 0
		// A partition that stands still may end in a gap that compaction left.
		if !done && time.Since(moved) > gapLook {
			left, err := unprocessed(ctx, s.options.Cluster, at, ends)
			if err != nil {
				return err
			}
			done, moved = len(left) == 0, time.Now()
		}
		if done {
			return nil
		}
	}
	return ctx.Err()
}

// busy reports whether a lane of the topic holds records.
func (s *session) busy(topic string) bool {
	s.lanesMu.Lock()
	defer s.lanesMu.Unlock()
	for _, l := range s.lanes {
		l.mu.Lock()
		held := l.held
		l.mu.Unlock()
		if l.topic == topic && held > 0 {
			return true
		}
	}
	return false
}
