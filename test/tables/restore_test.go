//go:build kafka

package tables

import (
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/garnish/garnish/test/harness"
)

func TestAWaitingEventGetsTheLastOfManyRows(t *testing.T) {
	onBothStorages(t, 3, func(s *stream) {
		const rows = 200_000
		s.writeRows(0, rows, 3, "v1")
		log := s.check(map[string]string{keyOf(rows - 1): "v1", keyOf(rows - 2): "v1", keyOf(rows - 3): "v1", keyOf(rows): ""})
		s.expectLog(log, "table restored.* rows=200000 read=200000")

		s.writeRows(rows-1, rows+1, 3, "v2")
		log = s.check(map[string]string{keyOf(0): "v1", keyOf(rows - 1): "v2", keyOf(rows): "v2"})
		s.expectLog(log, "table restored.* rows=200001 read=2 ")
	})
}

func TestAnEmptyTableBecomesReady(t *testing.T) {
	t.Parallel()
	s := newStream(t, 2)
	s.expectLog(s.check(map[string]string{"a": ""}), "WARN.*the table is empty")
}

func TestRestoreEndsAtMarkers(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.transaction(row("a", "committed"))(kgo.TryCommit)
	s.expectLog(s.check(map[string]string{"a": "committed"}))

	s.transaction(row("a", "aborted"), row("b", "aborted"))(kgo.TryAbort)
	want := map[string]string{"a": "committed", "b": ""}
	s.expectLog(s.check(want))
	s.dir = t.TempDir()
	s.expectLog(s.check(want))
}

// writeUnkeyedRow always sends the same sequence number, so a second call is a duplicate. If it is
// late enough, the broker starts a new segment for it and then appends nothing.
func (s *stream) writeUnkeyedRow(at time.Time) {
	unkeyed := kmsg.Record{Value: row("unkeyed", "v1").Value}
	unkeyed.Length = int32(len(unkeyed.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{Magic: 2, FirstTimestamp: at.UnixMilli(), MaxTimestamp: at.UnixMilli(), ProducerID: 1 << 40, NumRecords: 1, Records: unkeyed.AppendTo(nil)}
	const beforeLengthEnds, beforeChecksumEnds = 12, 21
	batch.Length = int32(len(batch.AppendTo(nil)) - beforeLengthEnds)
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[beforeChecksumEnds:], crc32.MakeTable(crc32.Castagnoli)))
	topics, err := s.Admin.ListTopics(s.t.Context(), s.rows)
	s.must(err)
	request := kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: s.rows, TopicID: topics[s.rows].ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}},
	}}}
	response, err := request.RequestWith(s.t.Context(), s.Client().Broker(int(topics[s.rows].Partitions[0].Leader)))
	s.must(err)
	s.must(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// The cleaner drops a record with no Kafka key at its first pass, even the last of the topic.
func TestRestoreEndsInACompactedGap(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1, "min.cleanable.dirty.ratio=0", "segment.ms=60000")
	s.Produce(s.rows, row("kept", "v1"))
	s.writeUnkeyedRow(time.Now())
	s.writeUnkeyedRow(time.Now().Add(10 * time.Minute))
	_, err := s.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: kadm.StringPtr("compact")}}, s.rows)
	s.must(err)
	harness.Eventually(t, "compaction to leave only the first record", func() bool {
		client := s.Client(kgo.ConsumeTopics(s.rows))
		defer client.Close()
		return client.PollFetches(t.Context()).NumRecords() == 1
	})
	s.expectLog(s.check(map[string]string{"kept": "v1", "unkeyed": ""}), "table restored.* rows=1 read=2 ")
}

func (s *stream) expireRows() {
	ends, err := s.Admin.ListEndOffsets(s.t.Context(), s.rows)
	s.must(err)
	var deleted kadm.DeleteRecordsResponses
	deleted, err = s.Admin.DeleteRecords(s.t.Context(), ends.Offsets())
	s.must(err)
	s.must(deleted.Error())
}

func TestRetention(t *testing.T) {
	t.Parallel()
	const warning = "WARN.*retention removed.*cleanup.policy=compact"
	s := newStream(t, 1)
	s.Produce(s.rows, row("a", "v1"))
	s.check(map[string]string{"a": "v1"})
	s.expireRows()
	s.expectLog(s.check(map[string]string{"a": "v1"}))

	s.Produce(s.rows, row("b", "v1"))
	s.expireRows()
	s.expectLog(s.check(map[string]string{"a": "v1", "b": ""}), warning)

	// With no checkpoint, the start offset equals the end.
	s.dir = t.TempDir()
	s.expectLog(s.check(map[string]string{"a": ""}), warning, "the table is empty")
}

func TestRowsBehindAnOpenTransactionAreWaitedFor(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	end := s.transaction(row("undecided", "aborted"))
	s.transaction(row("behind", "committed"))(kgo.TryCommit)
	sent := s.send(map[string]string{"behind": "committed", "undecided": ""})
	g := s.start()
	g.AwaitLog("partitions assigned")
	harness.Eventually(t, "two progress lines", func() bool { return strings.Count(g.Stderr(), "percent=0") >= 2 })
	if early := s.Read(s.output); len(early) > 0 {
		t.Fatalf("%s came out during the restore", early[0].Value)
	}
	end(kgo.TryAbort)
	s.expect(sent)
	g.Stop()
}

func TestMissWait(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.settings = []string{"miss-wait: " + harness.Patience.String()}
	g := s.start()
	g.AwaitLog("RUNNING")
	versions := map[string]string{}
	for n := range 200 {
		versions[keyOf(n)] = "late"
	}
	sent := s.send(versions)
	time.Sleep(time.Second) // any delay will do; this one lets the events be first
	s.writeRows(0, 200, 1, "late")
	s.expect(sent)
	g.Stop()
}

func TestPartitionsAddedToTheTableTopic(t *testing.T) {
	t.Parallel()
	s := newStream(t, 1)
	s.settings = []string{"miss-wait: " + harness.Patience.String()}
	g := s.start()
	g.AwaitLog("RUNNING")
	_, err := s.Admin.UpdatePartitions(t.Context(), 3, s.rows)
	s.must(err)
	harness.Eventually(t, "a new partition to take a row", func() bool {
		late := row("late", "v1")
		late.Topic, late.Partition = s.rows, 2
		client := s.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
		defer client.Close()
		return client.ProduceSync(t.Context(), late).FirstErr() == nil
	})
	s.expect(s.send(map[string]string{"late": "v1"}))
	g.Stop()
}
