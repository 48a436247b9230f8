package engine

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// awaitDoze waits until the stream's consumer has stopped fetching.
func (r *rig) awaitDoze(s *Stream) {
	r.t.Helper()
	r.eventually("a doze", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.session != nil && len(s.session.consumer.PauseFetchTopics()) > 0
	})
}

func TestADozingStreamMissesNoRecord(t *testing.T) {
	const pass = "type: filter, where: 'true'"
	send := func(r *rig, partition int32) {
		r.produce(&kgo.Record{Topic: "in", Partition: partition, Value: []byte(`{"n":3}`)})
	}
	for name, stir := range map[string]func(*rig){
		"a record on the first broker": func(r *rig) { send(r, 0) },
		"a record on the last broker":  func(r *rig) { send(r, 2) },
		"a moved leader": func(r *rig) {
			r.lead(0, 1)
			send(r, 0)
		},
		"a recreated topic": func(r *rig) {
			r.recreate("in")
			send(r, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigOf(t, 3, nil)
			r.topic("in", 3)
			for id := range int32(3) {
				r.lead(id, id)
			}
			r.numbers(0, 3, 2) // the last partition has no offset to start from
			s := r.start(through(pass))
			r.await("out", 3)
			r.awaitDoze(s)
			stir(r)
			r.await("out", 4)
			r.wantOnceInOrder(4)
		})
	}
}

func TestADozingStreamReadsAPartitionThatItGains(t *testing.T) {
	r := newRig(t, nil)
	r.topic("in", 2)
	body := "properties: {session.timeout.ms: 3000}\n" + through("type: filter, where: 'true'")
	staying, leaving := r.start(body), r.start(body)
	var theirs []int32
	r.eventually("a partition each", func() bool {
		theirs = leaving.Status().Partitions["in"]
		return len(theirs) == 1 && len(staying.Status().Partitions["in"]) == 1
	})
	r.awaitDoze(staying)
	if err := leaving.Stop(); err != nil {
		t.Fatal(err)
	}
	r.produce(&kgo.Record{Topic: "in", Partition: theirs[0], Value: []byte(`{"n":0}`)})
	r.await("out", 1)
}

func (r *rig) lead(partition, broker int32) {
	r.t.Helper()
	if err := r.broker.MoveTopicPartition("in", partition, broker); err != nil {
		r.t.Fatal(err)
	}
}
