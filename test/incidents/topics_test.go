//go:build kafka && unix

package incidents_test

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/console"
	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/harness"
)

func sourceRecreated(s *scene) {
	s.send(0, 10)
	s.deploy(strings.Replace(chain(), "NAME-in", "NAME-in, start: latest", 1))
	s.api.AwaitState(s.name, engine.Running)
	s.send(10, 20)
	s.awaitNoLag()
	s.Recreate(s.in, 2)
	s.send(20, 520)
	s.wantNumbers(10, 520)

	s.do("stop")
	s.Recreate(s.in, 2)
	s.send(520, 1020)
	s.do("start")
	s.wantNumbers(10, 1020)
}

func sourceMissing(s *scene) {
	s.contains(s.finish(1, strings.Replace(chain(), "NAME-in", "NAME-missing", 1)), s.name+"-missing")
}

// The three brokers keep offsets for a minute. The playground's broker keeps them for ever.
func stoppedForLong(s *scene) {
	s.send(0, 6)
	s.finish(0, chain())
	if s.site.brokers != nil {
		var at kadm.Offsets
		at.AddOffset(s.in, 0, 1, -1)
		s.ok(s.Admin.CommitAllOffsets(s.t.Context(), s.name+"-ordinary", at))
		harness.Eventually(s.t, "a younger group's offsets to expire", func() bool { return len(s.Committed(s.name+"-ordinary", s.in)) == 0 })
	}
	s.finish(0, chain())
	s.wantNumbers(0, 6)

	_, err := s.Admin.DeleteGroup(s.t.Context(), "garnish-"+s.name)
	s.ok(err)
	s.finish(0, chain())
	if n := len(s.Read(s.out)); n != 12 {
		s.t.Errorf("there are %d outputs after the group was deleted", n)
	}
}

func inputExpires(s *scene) {
	s.send(0, 4)
	s.deploy(chain())
	s.awaitNoLag()
	s.do("stop")
	s.send(4, 24)
	var cut kadm.Offsets
	cut.AddOffset(s.in, 1, 9, -1)
	deleted, err := s.Admin.DeleteRecords(s.t.Context(), cut)
	s.ok(err)
	s.ok(deleted.Error())
	s.do("start")
	s.contains(s.awaitWarning("input-lost"), "partition 1", "7 records")
	s.awaitMetric("garnish_stream_lost_records_total{", `partition="1"`, "} 7")
	s.Await(s.out, 24-7)
}

func internalTopicDeleted(s *scene) {
	s.leaveWaiting(once+chain(repartition+", partitions: 1", ask), 7)
	s.do("stop")
	s.Delete(s.internalTopic())
	s.answer(http.StatusOK)
	s.do("start")
	s.contains(s.awaitWarning("internal-topic-lost"), "in partition 0")
	s.awaitMetric("garnish_stream_lost_records_total{", s.internalTopic())
	s.send(7, 9)
	s.wantNumbers(7, 9)
}

// untrimmed counts the internal topic's records by their offsets, since a consumer would hang if they were deleted meanwhile.
func (s *scene) untrimmed() (records int64) {
	starts, err := s.Admin.ListStartOffsets(s.t.Context(), s.internalTopic())
	s.ok(cmp.Or(err, starts.Error()))
	ends, err := s.Admin.ListEndOffsets(s.t.Context(), s.internalTopic())
	s.ok(cmp.Or(err, ends.Error()))
	ends.Each(func(end kadm.ListedOffset) { records += end.Offset - starts[end.Topic][end.Partition].Offset })
	return records
}

func shortRunEnds(s *scene) {
	s.send(0, 10)
	s.finish(0, chain(repartition))
	if s.wantNumbers(0, 10); s.untrimmed() > 0 {
		s.t.Error("the internal topic is not trimmed")
	}
}

// Kafka deletes no records on request from a topic that is only compacted. Such a topic needs keys.
func trimRefused(s *scene) {
	s.deploy(chain(repartition))
	s.api.AwaitState(s.name, engine.Running)
	setPolicy := func(policy string) {
		altered, err := s.Admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, s.internalTopic())
		s.ok(err)
		s.ok(altered[0].Err)
	}
	setPolicy("compact")
	// A trim can succeed before the broker has the new policy, so records are sent until one fails.
	sent := 0
	s.await("a trim to fail", func(stream console.Stream) bool {
		keyed := s.event(sent)
		keyed.Key, sent = []byte(strconv.Itoa(sent)), sent+1
		s.Produce(s.in, keyed)
		return len(stream.ActiveWarnings) > 0
	})
	s.contains(s.awaitWarning("trim-failed"), "POLICY_VIOLATION")
	if s.wantNumbers(0, sent); s.untrimmed() == 0 {
		s.t.Fatal("the internal topic holds nothing to trim")
	}
	setPolicy("delete")
	harness.Eventually(s.t, "the trim", func() bool { return s.untrimmed() == 0 })
}

// openTransaction writes a record, and returns the client whose transaction it is in.
func (s *scene) openTransaction(r *kgo.Record) *kgo.Client {
	client := s.Client(kgo.TransactionalID(s.name+"-other"), kgo.TransactionTimeout(5*time.Minute))
	s.ok(client.BeginTransaction())
	s.ok(client.ProduceSync(s.t.Context(), r).FirstErr())
	return client
}

func sinkHasOpenTransaction(s *scene) {
	s.CreateTopic(s.out, 1)
	other := s.openTransaction(&kgo.Record{Topic: s.out, Value: []byte("1")})
	s.send(0, 4)
	s.deploy(once + chain())
	s.contains(s.awaitWarning("stable-offset-stuck"), s.out+"-0 at offset 0")
	s.ok(other.EndTransaction(s.t.Context(), kgo.TryAbort))
	s.wantNumbers(0, 4)
}
