package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/plan"
)

// ErrUnprocessed is the refusal to change an internal topic that still holds records.
var ErrUnprocessed = errors.New("it still holds unprocessed records; run the earlier design until it has caught up (garnish run --until-end), then change it")

// internalTopicsOf finds a stream's internal topics among those that its group has offsets for.
// The names alone would not do: stream 'a' with node 'b-c' spells like stream 'a-b' with node 'c'.
func internalTopicsOf(ctx context.Context, cluster *kafka.Cluster, group string) (map[string]kafka.Topic, error) {
	committed, err := committedOffsets(ctx, cluster, group)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(committed.topics())), func(name string) bool {
		return !strings.HasPrefix(name, group+"-") || !strings.HasSuffix(name, "-repartition")
	})
	if len(names) == 0 {
		return map[string]kafka.Topic{}, nil
	}
	return cluster.Describe(ctx, names...)
}

// ErrSharedTopic is the refusal to use an internal topic that another stream has entered in its group.
var ErrSharedTopic = errors.New("the two names spell alike; rename the node or the stream")

// refuseSharedTopics asks the group of each other stream that could spell one of the plan's internal
// topics. Two streams on one topic would process, and trim, each other's records.
func refuseSharedTopics(ctx context.Context, cluster *kafka.Cluster, p *plan.Plan) error {
	for _, stage := range p.Stages {
		if !stage.Internal {
			continue
		}
		words := strings.Split(strings.TrimPrefix(stage.Topic, plan.GroupOf("")), "-")
		for n := 1; n < len(words)-1; n++ {
			other := strings.Join(words[:n], "-")
			if other == p.Name {
				continue
			}
			committed, err := committedOffsets(ctx, cluster, plan.GroupOf(other))
			if err != nil && !errors.Is(err, kerr.GroupAuthorizationFailed) {
				return err
			}
			if committed.topics()[stage.Topic] {
				return fmt.Errorf("node '%s' needs the internal topic '%s', which belongs to stream '%s': %w", stage.Node, stage.Topic, other, ErrSharedTopic)
			}
		}
	}
	return nil
}

// CheckInternalTopics refuses, with ErrUnprocessed, a plan that would remove, re-key or resize an
// internal topic that holds unprocessed records; and with ErrSharedTopic, one that needs another stream's.
func CheckInternalTopics(ctx context.Context, cluster *kafka.Cluster, p *plan.Plan) error {
	_, err := outdatedTopics(ctx, cluster, p)
	return err
}

// outdatedTopics returns the internal topics that the plan removes or resizes.
func outdatedTopics(ctx context.Context, cluster *kafka.Cluster, p *plan.Plan) ([]string, error) {
	if err := refuseSharedTopics(ctx, cluster, p); err != nil {
		return nil, err
	}
	topics, err := internalTopicsOf(ctx, cluster, p.Group)
	if err != nil {
		return nil, err
	}
	// The group may have no offsets for them any more: Kafka forgets those of an idle group.
	var planned []string
	for _, stage := range p.Stages {
		if stage.Internal {
			planned = append(planned, stage.Topic)
		}
	}
	existing, err := cluster.Describe(ctx, planned...)
	if err != nil {
		return nil, err
	}
	maps.Copy(topics, existing)
	var outdated []string
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		keying, pending, err := pendingKeying(ctx, cluster, p.Group, name)
		if err != nil {
			return nil, err
		}
		var change string
		switch i := slices.Index(stageTopics(p), name); {
		case i < 0:
			change = "remove"
		case p.Stages[i].Partitions > 0 && p.Stages[i].Partitions != topics[name].Partitions:
			change = "resize"
		case pending && keying != p.Stages[i].Keying:
			change = "re-key"
		default:
			continue
		}
		if pending {
			return nil, fmt.Errorf("this design would %s the internal topic '%s', but %w", change, name, ErrUnprocessed)
		}
		outdated = append(outdated, name)
	}
	return outdated, nil
}

// pendingKeying reports whether an internal topic holds an unprocessed record, and how that was keyed.
func pendingKeying(ctx context.Context, cluster *kafka.Cluster, group, topic string) (keying string, pending bool, err error) {
	from, err := positions(ctx, cluster, group, topic)
	if err != nil {
		return "", false, err
	}
	ends, err := listOffsets(ctx, cluster.Admin().ListCommittedOffsets, topic)
	if err != nil {
		return "", false, err
	}
	left, err := unprocessed(ctx, cluster, from, ends)
	if err != nil || len(left) == 0 {
		return "", false, err
	}
	start := map[int32]int64{}
	for p, offset := range from {
		start[p.id] = offset
	}
	reader, err := cluster.NewReader(ctx, topic, start)
	if err != nil {
		return "", false, err
	}
	defer reader.Close()
	for !reader.CaughtUp() {
		records, err := reader.Poll(ctx)
		if err != nil {
			return "", false, err
		}
		if len(records) > 0 {
			return plan.KeyingOf(records[0]), true, nil
		}
	}
	return "", false, nil
}

// retireInternalTopics deletes the drained internal topics that the plan removes or resizes.
func (s *Stream) retireInternalTopics(ctx context.Context) error {
	cluster := s.options.Cluster
	outdated, err := outdatedTopics(ctx, cluster, s.plan)
	if err != nil || len(outdated) == 0 {
		return err
	}
	vacant, err := isVacant(ctx, cluster, s.plan.Group)
	if err != nil {
		return err
	}
	if !vacant {
		return othersRunning(s.plan.Group)
	}
	// A topic that outlives its offsets, because this is cut short, must have nothing to read again.
	ends, err := listOffsets(ctx, cluster.Admin().ListEndOffsets, outdated...)
	if err != nil {
		return err
	}
	var all kadm.Offsets
	for p, end := range ends {
		all.AddOffset(p.topic, p.id, end, -1)
	}
	if err := deleteRecords(ctx, cluster, all); err != nil {
		return err
	}
	// Kafka forgets a deleted topic's offsets only in time, and its successor must not start from them.
	if _, err := cluster.Admin().DeleteOffsets(ctx, s.plan.Group, all.TopicsSet()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return cluster.ExplainGroup(err, s.plan.Group)
	}
	s.log.Info("deleting the internal topics that the design has removed or resized", "topics", outdated)
	return deleteTopics(ctx, cluster, outdated)
}

// deleteTopics returns once the cluster no longer lists the topics.
func deleteTopics(ctx context.Context, cluster *kafka.Cluster, names []string) error {
	if len(names) == 0 {
		return nil
	}
	responses, err := cluster.Admin().DeleteTopics(ctx, names...)
	if err != nil {
		return cluster.Explain(err)
	}
	for name, response := range responses {
		if response.Err != nil && !errors.Is(response.Err, kerr.UnknownTopicOrPartition) {
			return cluster.ExplainTopic(response.Err, name)
		}
	}
	for {
		left, err := cluster.Describe(ctx, names...)
		if err != nil || len(left) == 0 {
			return err
		}
		sleep(ctx, 50*time.Millisecond)
	}
}

// trimInternalTopics deletes the committed records of this instance's internal partitions.
func (s *session) trimInternalTopics(ctx context.Context) {
	if !s.hasInternalTopics() {
		return
	}
	committed, err := committedOffsets(ctx, s.options.Cluster, s.plan.Group)
	var trim kadm.Offsets
	for p, offset := range committed {
		if l := s.lane(p); l != nil && l.stage.Internal && offset > l.trimmed {
			trim.AddOffset(p.topic, p.id, offset, -1)
			l.trimmed = offset
		}
	}
	if err != nil || len(trim) == 0 {
		return
	}
	if err := deleteRecords(ctx, s.options.Cluster, trim); err != nil && ctx.Err() == nil && !kafka.IsOutage(err) {
		s.warn(fmt.Sprintf("the internal topics grow, since processed records cannot be deleted: %v", err))
	}
}

func deleteRecords(ctx context.Context, cluster *kafka.Cluster, before kadm.Offsets) error {
	responses, err := cluster.Admin().DeleteRecords(ctx, before)
	if err == nil {
		err = responses.Error()
	}
	return cluster.Explain(err)
}

// isVacant goes by the group's state, as Kafka does. A group whose members all left during its first
// rebalance has none, yet cannot be changed or deleted until group.initial.rebalance.delay.ms is over.
func isVacant(ctx context.Context, cluster *kafka.Cluster, group string) (bool, error) {
	groups, err := cluster.Admin().DescribeGroups(ctx, group)
	if err == nil {
		err = groups[group].Err
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return true, nil
	}
	state := groups[group].State
	return state == "Empty" || state == "Dead", cluster.ExplainGroup(err, group)
}

// AwaitNoMembers waits until every instance of the named stream has left its group.
func AwaitNoMembers(ctx context.Context, cluster *kafka.Cluster, name string) error {
	for {
		vacant, err := isVacant(ctx, cluster, plan.GroupOf(name))
		if err != nil || vacant {
			return err
		}
		if !sleep(ctx, 100*time.Millisecond) {
			return fmt.Errorf("group '%s' still has members: %w", plan.GroupOf(name), ctx.Err())
		}
	}
}

// EraseTopics deletes the named stream's internal topics and its group, which must have no members.
func EraseTopics(ctx context.Context, cluster *kafka.Cluster, name string) error {
	group := plan.GroupOf(name)
	topics, err := internalTopicsOf(ctx, cluster, group)
	if err != nil {
		return err
	}
	if err := deleteTopics(ctx, cluster, slices.Collect(maps.Keys(topics))); err != nil {
		return err
	}
	if _, err := cluster.Admin().DeleteGroup(ctx, group); !errors.Is(err, kerr.GroupIDNotFound) {
		return cluster.ExplainGroup(err, group)
	}
	return nil
}

func (s *Stream) hasInternalTopics() bool {
	return slices.ContainsFunc(s.plan.Stages, func(stage *plan.Stage) bool { return stage.Internal })
}
