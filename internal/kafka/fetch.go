package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/garnish/garnish/internal/budget"
)

const (
	// MaxBatchBytes is the most that one record batch may decompress to.
	MaxBatchBytes = 64 << 20
	// ReaderFetchBytes is the budget of a Fetcher that belongs to no stream.
	ReaderFetchBytes = 16 << 20

	// recordOverhead is about what a kgo.Record takes beside its key, value and headers.
	recordOverhead = 200
	// leastFetchBytes keeps fetches worth their round trip, however well the records compress.
	leastFetchBytes = 16 << 10
)

// ErrBatchTooLarge is a fetch's error for a batch that decompresses to more than MaxBatchBytes.
var ErrBatchTooLarge = fmt.Errorf("decompresses to more than %d MiB, which is the limit", MaxBatchBytes>>20)

var errFetchFull = errors.New("the fetch has used its budget")

// RecordBytes is about how much memory a record takes.
func RecordBytes(r *kgo.Record) int64 {
	bytes := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		bytes += len(header.Key) + len(header.Value)
	}
	return int64(bytes)
}

// Fetcher bounds the memory of what one client has fetched and not yet returned.
//
// Kafka's fetch limits count compressed bytes, and JSON can expand several hundred times. So the
// Fetcher stops decompressing once its budget is used, and the client fetches the rest again
// later. To make that rare, it sizes each fetch by how much the last one expanded.
//
// Give Options to the client, and call Poll in place of its PollFetches, from one goroutine.
type Fetcher struct {
	// PartitionLimits may give, by topic, the most bytes of records to aim at from one partition in
	// a fetch. Kafka's client has one size for all, so the least among the topics that are behind holds.
	PartitionLimits map[string]func() int64

	memory *budget.Budget
	// wire is the size of what memory counts, as it was fetched.
	wire atomic.Int64
}

// NewFetcher returns a Fetcher that counts against the budget's limit. It can pass the limit by one batch,
// or for uncompressed records by one fetch, from each broker.
func NewFetcher(memory *budget.Budget) *Fetcher {
	return &Fetcher{memory: memory.Part(1, 1)}
}

// Options are the client's. The first fetch is small, since nothing is known of the records yet.
func (f *Fetcher) Options() []kgo.Opt {
	first := int32(min(1<<20, max(f.memory.Limit()/16, leastFetchBytes)))
	return []kgo.Opt{kgo.FetchMaxBytes(first), kgo.FetchMaxPartitionBytes(first / 4), kgo.WithDecompressor(f), kgo.WithHooks(f)}
}

// decompressor is the client's own. Only one that a client has made observes a limit.
var decompressor = sync.OnceValue(func() kgo.Decompressor {
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(MaxBatchBytes))
	if err != nil {
		panic(err) // the options are constant, and it connects to nothing
	}
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
})

// Decompress implements [kgo.Decompressor].
func (f *Fetcher) Decompress(batch []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.memory.Used() > 0 && f.memory.Full() {
		return nil, errFetchFull
	}
	return decompressor().Decompress(batch, codec)
}

// OnFetchBatchRead implements [kgo.HookFetchBatchRead].
func (f *Fetcher) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords > 0 {
		f.wire.Add(int64(batch.CompressedBytes))
		f.memory.Add(int64(batch.UncompressedBytes + batch.NumRecords*recordOverhead))
	}
}

// Poll is the client's PollFetches. It may return with no records and no error.
func (f *Fetcher) Poll(ctx context.Context, client *kgo.Client) kgo.Fetches {
	fetches := client.PollFetches(ctx)
	// A poll that was cut short takes nothing, and a fetch may be decompressing just now.
	if ctx.Err() != nil && errors.Is(fetches.Err0(), ctx.Err()) {
		return fetches
	}
	used, wire := f.memory.Used(), f.wire.Swap(0)
	f.memory.Release(used)
	var behind int64
	partitionLimit := int64(math.MaxInt64)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				if n := len(p.Records); errors.Is(p.Err, errFetchFull) || n > 0 && p.Records[n-1].Offset+1 < p.LastStableOffset {
					behind++
					if limit := f.PartitionLimits[topic.Topic]; limit != nil {
						partitionLimit = min(partitionLimit, limit())
					}
				}
				p.Err = explainFetch(p.Err)
				for _, r := range p.Records {
					r.Timestamp = unwrapTimestamp(r.Timestamp)
				}
			}
		}
	}
	if behind > 0 && used > 0 {
		f.resize(client, float64(wire)/float64(used), int64(len(fetches)), behind, partitionLimit)
	}
	return fetches
}

// resize aims the brokers' next fetches at half of the budget, shared by the partitions that are
// behind. It leaves room for one more partition, which is how their number grows to all of them.
func (f *Fetcher) resize(client *kgo.Client, compression float64, brokers, behind, partitionLimit int64) {
	whole := f.memory.Limit() / 2
	partition := min(whole/(behind+1), partitionLimit)
	onWire := func(bytes int64) int32 { return int32(max(float64(bytes)*min(compression, 1), leastFetchBytes)) }
	client.UpdateFetchMaxBytes(onWire(whole/brokers), onWire(partition))
}

// readFirstBatches decodes about 1 MiB of a raw fetch's records, and returns the offset after them.
func readFirstBatches(options kgo.ProcessFetchPartitionOpts, raw *kmsg.FetchResponseTopicPartition) (kgo.FetchPartition, int64) {
	f := NewFetcher(budget.New(1 << 20))
	fetched, next := kgo.ProcessFetchPartition(options, raw, f, func(batch kgo.FetchBatchMetrics) {
		f.OnFetchBatchRead(kgo.BrokerMetadata{}, options.Topic, options.Partition, batch)
	})
	fetched.Err = explainFetch(fetched.Err)
	return fetched, next
}

func explainFetch(err error) error {
	if errors.Is(err, errFetchFull) {
		return nil
	}
	if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		return fmt.Errorf("the record batch at offsets %d to %d of partition %d %w; lower its producer's batch.size, and delete or move past these records",
			batch.Offset, batch.NextOffset-1, batch.Partition, ErrBatchTooLarge)
	}
	return err
}
