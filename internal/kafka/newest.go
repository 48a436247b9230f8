package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	sampleBytes   = 16 << 20
	sampleTimeout = 5 * time.Second
)

// ReadNewest returns exactly a topic's last n committed records, oldest first,
// and a reader that goes on after them.
func (c *Cluster) ReadNewest(ctx context.Context, topic string, n int) (*Reader, []*kgo.Record, error) {
	return c.readNewest(ctx, topic, n, math.MaxInt)
}

// Newest is ReadNewest for samples. It returns fewer records rather than hold
// more than 16 MiB (or one record a partition), and after 5 seconds, as behind
// an open transaction, it returns what it has. If that is nothing, it is an
// error, or the topic would pass for empty.
func (c *Cluster) Newest(ctx context.Context, topic string, n int) ([]*kgo.Record, error) {
	if err := c.Ping(ctx); err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	reader, records, err := c.readNewest(bounded, topic, n, sampleBytes)
	switch {
	case err == nil:
		reader.Close()
	case !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		return nil, err
	case len(records) == 0:
		return nil, fmt.Errorf("no record of topic '%s' could be read in %s; a transaction is still open, or a broker is slow or down", topic, sampleTimeout)
	}
	return records, nil
}

// readNewest reaches further and further back, since offsets may hold markers
// or nothing, until each partition has given enough or all that it has. With
// an error come the records found so far.
func (c *Cluster) readNewest(ctx context.Context, topic string, n, maxBytes int) (*Reader, []*kgo.Record, error) {
	extent, err := c.Extent(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	var found []*kgo.Record
	for reach := int64(n); ; reach *= 8 {
		from := map[int32]int64{}
		for partition, end := range extent.Ends {
			from[partition] = end - reach
		}
		reader, err := c.NewReader(ctx, topic, from)
		if err != nil {
			return nil, found, err
		}
		tails, err := readTails(ctx, reader, n, maxBytes/len(extent.Ends))
		enough := err == nil
		for partition, start := range extent.Starts {
			enough = enough && (tails[partition].full || n == 0 || from[partition] <= start)
		}
		if merged := mergeNewest(tails, n); len(merged) >= len(found) {
			found = merged
		}
		if enough {
			return reader, found, nil
		}
		if reader.Close(); err != nil {
			return nil, found, err
		}
	}
}

// tail is the last records of a partition. When full, older ones are of no use.
type tail struct {
	records []*kgo.Record
	bytes   int
	full    bool
}

func readTails(ctx context.Context, reader *Reader, n, maxBytes int) (map[int32]tail, error) {
	tails := map[int32]tail{}
	for !reader.CaughtUp() {
		records, err := reader.Poll(ctx)
		if err != nil {
			return tails, err
		}
		for _, record := range records {
			t := tails[record.Partition]
			t.records, t.bytes = append(t.records, record), t.bytes+FramedSize(record)
			t.full = t.full || len(t.records) >= n || t.bytes > maxBytes
			for len(t.records) > n || (t.bytes > maxBytes && len(t.records) > 1) {
				t.bytes -= FramedSize(t.records[0])
				t.records[0], t.records = nil, t.records[1:]
			}
			tails[record.Partition] = t
		}
	}
	return tails, nil
}

// mergeNewest empties the tails by timestamp, and keeps each partition's own order.
func mergeNewest(tails map[int32]tail, n int) (merged []*kgo.Record) {
	for len(merged) < n {
		var newest *kgo.Record
		for _, t := range tails {
			if len(t.records) > 0 && isNewer(t.records[len(t.records)-1], newest) {
				newest = t.records[len(t.records)-1]
			}
		}
		if newest == nil {
			break
		}
		rest := tails[newest.Partition].records
		merged, tails[newest.Partition] = append(merged, newest), tail{records: rest[:len(rest)-1]}
	}
	slices.Reverse(merged)
	return merged
}

func isNewer(a, b *kgo.Record) bool {
	return b == nil || a.Timestamp.After(b.Timestamp) || (a.Timestamp.Equal(b.Timestamp) && a.Partition > b.Partition)
}
