//go:build kafka && unix

package incidents_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/garnish/garnish/internal/engine"
)

func sinkRefuses(s *scene) {
	s.CreateTopic(s.out, 1, "cleanup.policy=compact", "message.timestamp.before.max.ms=3600000")
	var batch []*kgo.Record
	for n := range 6 {
		r := s.event(n)
		r.Partition, r.Key, batch = 0, fmt.Append(nil, n), append(batch, r)
	}
	batch[1].Key, batch[3].Timestamp = nil, time.Now().Add(-2*time.Hour)
	s.Produce(s.in, batch...)
	s.deploy("on-error: dead-letter\n" + chain())
	s.contains(fmt.Sprint(s.deadLetters(2)), "is compacted", "message.timestamp.before.max.ms")
	s.awaitNoLag()
	if got := s.events(s.Read(s.out)); !slices.EqualFunc(got, []int{0, 2, 4, 5}, func(e event, n int) bool { return e.N == n }) {
		s.t.Errorf("the sink holds %v", got)
	}
}

func microseconds(s *scene) {
	s.Delete(s.in)
	s.CreateTopic(s.in, 1, "message.timestamp.after.max.ms=9223372036854775807")
	// The client cannot write such a timestamp, so this builds the batch itself.
	micros := time.Now().UnixMicro()
	one := kmsg.Record{Value: []byte(`{}`)}
	one.Length = int32(len(one.AppendTo(nil)) - 1)
	batch := (&kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: micros, MaxTimestamp: micros,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: one.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	leader := s.Partition(s.in, 0).Leader
	topics, err := s.Admin.ListTopics(s.t.Context(), s.in)
	s.ok(err)
	request := kmsg.NewPtrProduceRequest()
	request.TimeoutMillis, request.Topics = 60000, []kmsg.ProduceRequestTopic{{
		Topic: s.in, TopicID: topics[s.in].ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
	}}
	response, err := request.RequestWith(s.t.Context(), s.Client().Broker(int(leader)))
	s.ok(err)
	s.ok(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))

	s.deploy("on-error: dead-letter\n" + chain())
	s.contains(s.deadLetters(1)[0], "microseconds", fmt.Sprint(micros))
}

func tombstoneInFilter(s *scene) {
	s.Produce(s.in, &kgo.Record{Key: []byte("gone")})
	s.deploy(chain("id: large, type: filter, where: value.amount > 1"))
	s.contains(s.api.AwaitState(s.name, engine.Failed).Failure.Message, "is a tombstone", "value != null")
}
