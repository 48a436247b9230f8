package kafka

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	sendBufferBytes = 32 << 20
	sendTimeout     = 20 * time.Second
	// batchOverhead and headerOverhead are the most that Kafka's framing adds
	// to a batch of one record, and to each of its headers.
	batchOverhead  = 128
	headerOverhead = 10
)

// Send writes records, which all name one existing topic, in order. It stops
// at the first error, its own or the iterator's; what came before is still
// delivered. progress, if not nil, gets the number acknowledged so far, from
// one goroutine at a time, and must not block.
func (c *Cluster) Send(ctx context.Context, records iter.Seq2[*kgo.Record, error], progress func(int)) error {
	s := sender{cluster: c, progress: progress}
	stopped := s.produce(ctx, records)
	if s.client == nil {
		return stopped
	}
	defer s.client.Close()
	if err := s.client.Flush(ctx); err != nil {
		return err
	}
	if failure := s.failure.Load(); failure != nil {
		return c.ExplainTopic(fmt.Errorf("writing to topic '%s': %w", s.topic.Name, *failure), s.topic.Name)
	}
	return stopped
}

type sender struct {
	cluster      *Cluster
	progress     func(int)
	topic        Topic
	client       *kgo.Client
	acknowledged int
	failure      atomic.Pointer[error]
}

func (s *sender) produce(ctx context.Context, records iter.Seq2[*kgo.Record, error]) error {
	count, delivered := 0, s.delivered
	for record, err := range records {
		if err == nil && s.client == nil {
			err = s.open(ctx, record.Topic)
		}
		if err != nil || s.failure.Load() != nil {
			return err
		}
		count++
		// The client would refuse it too, but only after letting later records through.
		if size := FramedSize(record); size > s.topic.MaxMessageBytes {
			return fmt.Errorf("record %d takes %d bytes, but topic '%s' allows %d (max.message.bytes)", count, size, s.topic.Name, s.topic.MaxMessageBytes)
		}
		s.client.Produce(ctx, record, delivered)
	}
	return nil
}

func (s *sender) open(ctx context.Context, name string) error {
	topics, err := s.cluster.Describe(ctx, name)
	if err != nil {
		return err
	}
	var exists bool
	if s.topic, exists = topics[name]; !exists {
		return fmt.Errorf("topic '%s' does not exist", name)
	}
	s.client, err = s.cluster.Client(
		kgo.ProducerBatchMaxBytes(BatchBytes(s.topic.MaxMessageBytes)),
		kgo.MaxBufferedBytes(max(sendBufferBytes, s.topic.MaxMessageBytes)),
		kgo.RecordDeliveryTimeout(sendTimeout),
	)
	return err
}

func (s *sender) delivered(_ *kgo.Record, err error) {
	if err != nil {
		first := err
		s.failure.CompareAndSwap(nil, &first)
		return
	}
	s.acknowledged++
	if s.progress != nil {
		s.progress(s.acknowledged)
	}
}

// BatchBytes is a topic's max.message.bytes within the range that kgo.ProducerBatchMaxBytes takes.
func BatchBytes(maxMessageBytes int) int32 {
	return int32(min(max(maxMessageBytes, 512), 100<<20))
}

// FramedSize is the most that a record can count against max.message.bytes.
func FramedSize(record *kgo.Record) int {
	size := batchOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}
