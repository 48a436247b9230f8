package kafka

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/budget"
)

// fetching writes one batch for each value, to the partitions in turn, and returns a way to poll them.
func fetching(t *testing.T, codec kgo.CompressionCodec, fetcher *Fetcher, partitions int32, count int, value []byte) func() kgo.Fetches {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t"))
	t.Cleanup(broker.Close)
	client, err := kgo.NewClient(append(fetcher.Options(), kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(90<<20), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	for i := range int32(count) {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: i % partitions, Value: value}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	client.AddConsumeTopics("t")
	return func() kgo.Fetches { return fetcher.Poll(t.Context(), client) }
}

func TestAFetchStopsDecompressingAtItsBudget(t *testing.T) {
	t.Parallel()
	const limit, size, count = 1 << 20, 200 << 10, 120
	poll := fetching(t, kgo.ZstdCompression(), NewFetcher(budget.New(limit)), 3, count, bytes.Repeat([]byte("a"), size))
	next := map[int32]int64{}
	for got := 0; got < count; {
		fetches := poll()
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		// The client's next fetch may start just before Poll has emptied the budget.
		if bytes := fetches.NumRecords() * size; bytes > 2*(limit+size) {
			t.Fatalf("one poll brought %d bytes", bytes)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset != next[r.Partition] {
				t.Fatalf("partition %d gave offset %d, want %d", r.Partition, r.Offset, next[r.Partition])
			}
			next[r.Partition]++
			got++
		}
	}
}

func TestAPollThatIsCutShortFreesNothing(t *testing.T) {
	fetcher := NewFetcher(budget.New(1))
	client, err := kgo.NewClient(fetcher.Options()...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	fetcher.OnFetchBatchRead(kgo.BrokerMetadata{}, "t", 0, kgo.FetchBatchMetrics{NumRecords: 1})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fetcher.Poll(ctx, client)
	if _, err := fetcher.Decompress(nil, kgo.CodecNone); !errors.Is(err, errFetchFull) {
		t.Fatalf("got %v", err)
	}
}

func TestFetchesGrowForAPartitionThatIsBehind(t *testing.T) {
	t.Parallel()
	const size, count = 100 << 10, 100
	poll := fetching(t, kgo.NoCompression(), NewFetcher(budget.New(ReaderFetchBytes)), 1, count, make([]byte, size))
	largest := 0
	for got := 0; got < count; {
		n := poll().NumRecords()
		got, largest = got+n, max(largest, n*size)
	}
	if largest < 3<<20 {
		t.Fatalf("the largest fetch had %d bytes", largest)
	}
}

func TestNoFetchPassesItsTopicsPartitionLimit(t *testing.T) {
	t.Parallel()
	const limit, size, count = 1 << 20, 100 << 10, 60
	fetcher := NewFetcher(budget.New(ReaderFetchBytes))
	fetcher.PartitionLimits = map[string]func() int64{"t": func() int64 { return limit }, "quiet": func() int64 { return 1 }}
	poll := fetching(t, kgo.NoCompression(), fetcher, 1, count, make([]byte, size))
	largest := 0
	for got := 0; got < count; {
		n := poll().NumRecords()
		got, largest = got+n, max(largest, n*size)
	}
	if largest > limit || largest < limit/2 {
		t.Fatalf("the largest fetch had %d bytes", largest)
	}
}

func TestABatchPastTheLimitIsNamed(t *testing.T) {
	t.Parallel()
	err := fetching(t, kgo.ZstdCompression(), NewFetcher(budget.New(ReaderFetchBytes)), 1, 1, make([]byte, MaxBatchBytes+1))().Err()
	if !errors.Is(err, ErrBatchTooLarge) || !strings.Contains(err.Error(), "offsets 0 to 0 of partition 0") {
		t.Fatal(err)
	}
}
