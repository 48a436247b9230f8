package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// keepCommitting commits once an interval at most, and sets no timer while nothing is written.
func (w *writer) keepCommitting(ctx context.Context) {
	for sleep(ctx, w.session.plan.Properties.CommitInterval) {
		select {
		case <-w.written:
			w.commit()
		case <-ctx.Done():
		}
	}
}

// commit stores the offsets of all that was written before the call, or else aborts the session.
func (w *writer) commit() {
	w.committing.Lock()
	defer w.committing.Unlock()
	s := w.session
	exactlyOnce := s.plan.Properties.ExactlyOnce

	w.gate.Lock()
	closed := w.batch
	if len(closed.offsets) == 0 || s.alive.Err() != nil {
		w.gate.Unlock()
		return
	}
	w.batch = w.newBatch()
	inTransaction := exactlyOnce && closed.produced.Load()
	if inTransaction {
		defer w.gate.Unlock()
	} else {
		w.gate.Unlock()
	}

	closed.acknowledge()
	w.refuseReplacedTopics(closed)
	select {
	case <-closed.acked:
	case <-s.alive.Done():
	}
	if s.alive.Err() != nil {
		return
	}
	// A batch with no outputs needs no transaction: its offsets alone are atomic.
	store := w.storeOffsets
	if inTransaction {
		store = w.commitTransaction
	}
	if err := store(closed); err != nil {
		s.abort(s.classify(s.options.Cluster.ExplainGroup(fmt.Errorf("committing: %w", err), s.plan.Group)))
	}
}

// persist repeats a request while the coordinator is merely between two states: a rebalance that
// left this member's partitions alone, or the end of the last transaction.
func (w *writer) persist(request func() error) error {
	deadline := time.Now().Add(10 * time.Second)
	for {
		err := request()
		passing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) ||
			errors.Is(err, kerr.ConcurrentTransactions)
		if !passing || time.Now().After(deadline) || !sleep(w.session.alive, 10*time.Millisecond) {
			return err
		}
	}
}

// storeOffsets sends its own request. The client's would wait for a rebalance to end, which takes as
// long as the slowest member does, and a stop cannot wait so long.
func (w *writer) storeOffsets(b *batch) error {
	s := w.session
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.InstanceID = s.plan.Group, &s.home.identity
	for name, offsets := range b.offsets {
		topic := kmsg.NewOffsetCommitRequestTopic()
		topic.Topic, topic.TopicID = name, s.topics[name].ID
		for id, at := range offsets {
			p := kmsg.NewOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.LeaderEpoch = id, at.Offset, at.Epoch
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	return w.persist(func() (err error) {
		if request.MemberID, request.Generation, err = s.generation(); err != nil {
			return err
		}
		response, err := request.RequestWith(s.alive, s.consumer)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = firstError(err, p.ErrorCode)
			}
		}
		return err
	})
}

// refuseReplacedTopics aborts the session if the batch's offsets are those of a deleted topic. Most
// commits go by name, and would make the group skip that many records of its successor. A cluster
// that does not answer is left to the commit itself.
func (w *writer) refuseReplacedTopics(b *batch) {
	s := w.session
	ctx, cancel := context.WithTimeout(s.alive, time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	for name := range b.offsets {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, s.consumer)
	if err != nil {
		return
	}
	for _, now := range response.Topics {
		if now.ErrorCode == 0 && now.Topic != nil && now.TopicID != s.topics[*now.Topic].ID {
			s.abort(topicDeleted(*now.Topic))
		}
	}
}

func firstError(earlier error, code int16) error {
	if earlier != nil {
		return earlier
	}
	return kerr.ErrorForCode(code)
}

func (s *session) transactionalID() string { return s.plan.Group + "-" + s.home.identity }

func (s *session) transactionOptions() []kgo.Opt {
	// Up to this version the request means the same to every broker, whichever transaction protocol it speaks.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	return []kgo.Opt{
		kgo.MaxVersions(versions),
		kgo.TransactionalID(s.transactionalID()),
		// This is how long an instance that died for good holds up the readers of its outputs.
		kgo.TransactionTimeout(s.plan.Properties.CommitInterval + 10*time.Second),
	}
}

// beginFirstTransaction takes over the transactional id, which aborts what a predecessor left open.
func (w *writer) beginFirstTransaction() error {
	if _, _, err := w.client.ProducerID(w.session.ctx); err != nil {
		return fmt.Errorf("starting transactions as '%s': %w", w.session.transactionalID(), err)
	}
	return w.client.BeginTransaction()
}

// commitTransaction adds the batch's offsets to the transaction, ends it, and begins the next. The
// offsets carry the group's generation, so a member that was dropped cannot commit.
func (w *writer) commitTransaction(b *batch) error {
	s := w.session
	producer, epoch, err := w.client.ProducerID(s.alive)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = s.transactionalID(), producer, epoch, s.plan.Group
	err = w.persist(func() error {
		response, err := add.RequestWith(s.alive, w.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return err
	}
	request := offsetsRequest(b)
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = add.TransactionalID, producer, epoch
	request.Group, request.InstanceID = s.plan.Group, &s.home.identity
	if err := w.persist(func() error { return w.sendOffsets(request) }); err != nil {
		return err
	}
	if err := w.client.EndTransaction(s.alive, kgo.TryCommit); err != nil {
		return err
	}
	return w.client.BeginTransaction()
}

func offsetsRequest(b *batch) *kmsg.TxnOffsetCommitRequest {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	for name, offsets := range b.offsets {
		topic := kmsg.NewTxnOffsetCommitRequestTopic()
		topic.Topic = name
		for id, at := range offsets {
			p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.LeaderEpoch = id, at.Offset, at.Epoch
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

func (w *writer) sendOffsets(request *kmsg.TxnOffsetCommitRequest) (err error) {
	if request.MemberID, request.Generation, err = w.session.generation(); err != nil {
		return err
	}
	response, err := request.RequestWith(w.session.alive, w.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = firstError(err, p.ErrorCode)
		}
	}
	return err
}

// abortTransaction may fail: then the next start, or the timeout, aborts it.
func (w *writer) abortTransaction(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.gate.Lock()
		defer w.gate.Unlock()
		if w.client.AbortBufferedRecords(ctx) == nil {
			_ = w.client.EndTransaction(ctx, kgo.TryAbort)
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
