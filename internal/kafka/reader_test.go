package kafka

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// readerRig has a broker with the topic "rows".
type readerRig struct {
	t       *testing.T
	ctx     context.Context
	broker  *kfake.Cluster
	cluster *Cluster
}

func newReaderRig(t *testing.T, partitions int32, configs map[string]string) *readerRig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	rig := &readerRig{t: t, ctx: ctx, broker: kfake.MustCluster(kfake.NumBrokers(2))}
	t.Cleanup(rig.broker.Close)
	var err error
	rig.cluster, err = NewCluster(Settings{Brokers: rig.broker.ListenAddrs()})
	rig.must(err)
	t.Cleanup(rig.cluster.Close)
	rig.must(rig.broker.CreateTopic("rows", partitions, configs))
	return rig
}

func (rig *readerRig) must(err error) {
	rig.t.Helper()
	if err != nil {
		rig.t.Fatal(err)
	}
}

// write leaves a transaction open if it is given an id.
func (rig *readerRig) write(transaction string, partition int32, keys ...string) *kgo.Client {
	options := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())}
	if transaction != "" {
		options = append(options, kgo.TransactionalID(transaction))
	}
	client, err := rig.cluster.Client(options...)
	rig.must(err)
	rig.t.Cleanup(client.Close)
	if transaction != "" {
		rig.must(client.BeginTransaction())
	}
	for _, key := range keys {
		rig.must(client.ProduceSync(rig.ctx, &kgo.Record{Topic: "rows", Partition: partition, Key: []byte(key), Value: []byte("{}")}).FirstErr())
	}
	return client
}

func (rig *readerRig) reader(from map[int32]int64) *Reader {
	reader, err := rig.cluster.NewReader(rig.ctx, "rows", from)
	rig.must(err)
	rig.t.Cleanup(reader.Close)
	return reader
}

func (rig *readerRig) expectKeys(reader *Reader, want ...string) {
	rig.t.Helper()
	var got []string
	for !reader.CaughtUp() || len(got) < len(want) {
		records, err := reader.Poll(rig.ctx)
		rig.must(err)
		for _, record := range records {
			got = append(got, string(record.Key))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		rig.t.Errorf("got %q, want %q", got, want)
	}
}

func (rig *readerRig) expectNothingBetween(from, end int64, want bool) {
	rig.t.Helper()
	if got, err := rig.cluster.NothingBetween(rig.ctx, "rows", 0, from, end); got != want || err != nil {
		rig.t.Errorf("nothing in [%d,%d): got %t, %v", from, end, got, err)
	}
}

func TestReaderCatchesUpPastMarkers(t *testing.T) {
	rig := newReaderRig(t, 3, nil)
	rig.must(rig.write("one", 0, "committed").EndTransaction(rig.ctx, kgo.TryCommit))
	rig.must(rig.write("two", 0, "aborted").EndTransaction(rig.ctx, kgo.TryAbort))
	rig.must(rig.write("three", 1, "also committed").EndTransaction(rig.ctx, kgo.TryCommit))
	reader := rig.reader(nil)
	rig.expectKeys(reader, "also committed", "committed")
	if positions := reader.Positions(); positions[0] != 4 || positions[1] != 2 || reader.Expired() != 0 {
		t.Errorf("ended at %v, with %d expired", positions, reader.Expired())
	}
	rig.expectNothingBetween(0, 4, false)
	rig.expectNothingBetween(1, 4, true)
}

func TestSampleDoesNotWaitOutAFirstFetchThatBringsNothing(t *testing.T) {
	rig := newReaderRig(t, 2, nil)
	rig.write("", 0, "a")
	rig.write("", 1, "b")
	rig.broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FetchRequest).MaxWaitMillis == int32(readerFetchWait.Milliseconds()) {
			rig.broker.DropControl()
			rig.broker.SleepControl(func() { <-rig.ctx.Done() })
		}
		return nil, nil, false
	})
	if records, err := rig.cluster.Newest(rig.ctx, "rows", 5); len(records) != 2 || err != nil {
		t.Errorf("got %d records, %v", len(records), err)
	}
}

func TestSampleBehindAnOpenTransactionDoesNotPassForEmpty(t *testing.T) {
	rig := newReaderRig(t, 1, nil)
	rig.write("slow", 0, "undecided")
	rig.write("", 0, "behind")
	if records, err := rig.cluster.Newest(rig.ctx, "rows", 5); err == nil || !strings.Contains(err.Error(), "a transaction is still open") {
		t.Errorf("got %d records, %v", len(records), err)
	}
}

func TestReaderWaitsBehindAnOpenTransaction(t *testing.T) {
	rig := newReaderRig(t, 1, nil)
	undecided := rig.write("slow", 0, "aborted")
	rig.write("", 0, "behind")
	rig.expectNothingBetween(0, 2, false)
	reader := rig.reader(nil)
	brief, cancel := context.WithTimeout(rig.ctx, 3*readerPatience)
	defer cancel()
	if _, err := reader.Poll(brief); !errors.Is(err, context.DeadlineExceeded) || reader.CaughtUp() {
		t.Fatalf("got %v, and caught up is %t", err, reader.CaughtUp())
	}
	rig.must(undecided.EndTransaction(rig.ctx, kgo.TryAbort))
	rig.expectKeys(reader, "behind")
}

func TestReaderStartsWithinTheLog(t *testing.T) {
	rig := newReaderRig(t, 2, nil)
	rig.write("", 0, "a", "b", "c")
	rig.write("", 1, "d", "e")
	rig.must(rig.broker.DeleteRecords("rows", 0, 2))
	rig.must(rig.broker.DeleteRecords("rows", 1, 2))
	rig.expectNothingBetween(0, 2, true)
	rig.expectNothingBetween(0, 3, false)

	behind := rig.reader(map[int32]int64{0: 1})
	rig.expectKeys(behind, "c")
	ahead := rig.reader(map[int32]int64{0: math.MaxInt64, 1: 2})
	if behind.Expired() != 3 || ahead.Expired() != 0 || !ahead.CaughtUp() {
		t.Errorf("%d and %d expired; caught up is %t", behind.Expired(), ahead.Expired(), ahead.CaughtUp())
	}
	rig.write("", 0, "new")
	rig.expectKeys(ahead, "new")
}

func TestReaderFindsAddedPartitions(t *testing.T) {
	rig := newReaderRig(t, 1, nil)
	reader := rig.reader(nil)
	_, err := rig.cluster.Admin().UpdatePartitions(rig.ctx, 3, "rows")
	rig.must(err)
	rig.write("", 2, "late")
	rig.expectKeys(reader, "late")
}

func TestReaderEndsWhenItsTopicIsReplaced(t *testing.T) {
	for name, recreate := range map[string]bool{"deleted": false, "recreated": true} {
		t.Run(name, func(t *testing.T) {
			rig := newReaderRig(t, 1, nil)
			rig.write("", 0, "old")
			reader := rig.reader(nil)
			rig.expectKeys(reader, "old")
			rig.must(rig.broker.DeleteTopic("rows"))
			if recreate {
				rig.must(rig.broker.CreateTopic("rows", 1, nil))
				rig.write("", 0, "new", "newer")
			} else if _, err := rig.cluster.NewReader(rig.ctx, "rows", nil); !errors.Is(err, ErrNoTopic) {
				t.Errorf("a new reader gives %v", err)
			}
			if records, err := reader.Poll(rig.ctx); !errors.Is(err, ErrTopicReplaced) {
				t.Errorf("got %d records and %v", len(records), err)
			}
		})
	}
}
