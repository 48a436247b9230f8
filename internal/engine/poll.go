package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/kafka"
)

const (
	// heldLimit is the size of unfinished records and their answers at which fetching pauses.
	heldLimit = 64 << 20
	// fetchLimit bounds one response of one broker, as compressed; partitionFetchLimit one partition of it.
	fetchLimit          = 1 << 20
	partitionFetchLimit = 256 << 10
	// stallLimit is how long a full lane that never waits may hold up the others before it is paused.
	stallLimit = 200 * time.Millisecond
)

// bufferScale doubles the fetch and the send buffer of a stream with an internal topic, whose
// records pass through both twice. Its requests would otherwise carry half as much of each topic.
func (s *session) bufferScale() int32 {
	if s.hasInternalTopics() {
		return 2
	}
	return 1
}

func (s *session) fetchOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchMaxBytes(fetchLimit * s.bufferScale()),
		kgo.FetchMaxPartitionBytes(partitionFetchLimit),
		// A resumed partition waits for the fetch in flight; see dozeWhenIdle.
		kgo.FetchMaxWait(500 * time.Millisecond),
		// A topic may end in a transaction's marker, and the committed offset has to pass it.
		kgo.KeepControlRecords(),
	}
}

// poll deals fetched records out to the lanes. Rebalances wait only while it deals, which never blocks.
func (s *session) poll(ctx context.Context) {
	for ctx.Err() == nil {
		fetches := s.consumer.PollFetches(ctx)
		var fed []*lane
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if l := s.lane(partition{fetched.Topic, fetched.Partition}); l != nil && len(fetched.Records) > 0 {
				l.feed(fetched.FetchPartition)
				fed = append(fed, l)
			}
			if fetched.Err != nil && ctx.Err() == nil {
				s.fetchFailed(fetched.Topic, fetched.Err)
			}
		})
		s.consumer.AllowRebalance()
		if len(fed) > 0 {
			s.fed.Store(true)
		}
		s.awaitRoom(ctx, fed)
	}
}

// awaitRoom is the back-pressure. Pausing a partition throws away what the client has fetched ahead,
// so a lane that is merely busy is waited for, and only one that waits itself is paused.
func (s *session) awaitRoom(ctx context.Context, fed []*lane) {
	var stalled <-chan time.Time
	for {
		fed = slices.DeleteFunc(fed, func(l *lane) bool { return !l.full(l.stage.Waits) || l.stage.Waits })
		if len(fed) == 0 && s.held.Load() < heldLimit {
			return
		}
		if stalled == nil {
			stalled = time.After(stallLimit)
		}
		select {
		case <-s.room:
		case <-stalled:
			for _, l := range fed {
				l.full(true)
			}
			fed = nil
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) release(bytes int64) {
	s.held.Add(-bytes)
	wake(s.room)
}

func (s *session) fetchFailed(topic string, err error) {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
		s.warn(fmt.Sprintf("topic '%s' partition %d was cut back on the broker; reading resumes at offset %d", loss.Topic, loss.Partition, loss.ResetTo))
		return
	}
	s.abort(s.classify(s.options.Cluster.ExplainTopic(fmt.Errorf("reading topic '%s': %w", topic, err), topic)))
}

// startOver lists the errors by which Kafka says that a session's view is out of date.
var startOver = []error{
	kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.GroupIDNotFound,
	kerr.UnknownTopicID, kerr.UnknownTopicOrPartition,
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
	kerr.OutOfOrderSequenceNumber, kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.OperationNotAttempted,
	// The last transaction cannot end while a broker that holds part of it is down.
	kerr.ConcurrentTransactions, kerr.TransactionCoordinatorFenced,
}

// classify marks an error of Kafka's as one to start over from, where it is not the stream's failure.
func (s *session) classify(err error) error {
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		return fmt.Errorf("another process runs this stream from a copy of garnish.data-dir '%s'; give each process an empty data-dir of its own: %w", s.options.DataDir, err)
	case slices.ContainsFunc(startOver, func(known error) bool { return errors.Is(err, known) }):
		return retryError{error: err}
	case kafka.IsOutage(err):
		return retryError{error: err, waiting: true}
	}
	return err
}
