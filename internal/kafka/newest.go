package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	newestBytes   = 16 << 20
	newestTimeout = 5 * time.Second
)

// Newest returns a topic's last n committed records, oldest first. It is for
// samples: it returns fewer rather than hold more than 16 MiB, and after 5
// seconds, as behind an open transaction, it returns what it has.
func (c *Cluster) Newest(ctx context.Context, topic string, n int) ([]*kgo.Record, error) {
	extent, err := c.Extent(ctx, topic)
	if err != nil || n <= 0 {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, newestTimeout)
	defer cancel()
	var best []*kgo.Record
	// Markers, aborted records and compaction leave gaps, so a reach that
	// finds too few is tried again from further back.
	for reach := 2 * int64(n); ; reach *= 8 {
		from, whole := map[int32]int64{}, true
		for partition, end := range extent.Ends {
			from[partition] = max(end-reach, extent.Starts[partition])
			whole = whole && from[partition] == extent.Starts[partition]
		}
		found, err := c.readNewest(bounded, topic, from, n)
		if len(found.records) >= len(best) {
			best = found.records
		}
		switch {
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			return best, nil
		case err != nil:
			return nil, err
		case whole || found.full:
			return best, nil
		}
	}
}

// newest holds the last records seen.
type newest struct {
	records []*kgo.Record
	// full says that a limit was reached, so older records are of no use.
	full bool
}

func (c *Cluster) readNewest(ctx context.Context, topic string, from map[int32]int64, n int) (found newest, err error) {
	reader, err := c.NewReader(ctx, topic, from)
	if err != nil {
		return found, err
	}
	defer reader.Close()
	// Times are taken as never going back within a partition, which keeps its order.
	times, latest := map[*kgo.Record]time.Time{}, map[int32]time.Time{}
	for !reader.CaughtUp() {
		polled, err := reader.Poll(ctx)
		if err != nil {
			return found, err
		}
		for _, record := range polled {
			if record.Timestamp.After(latest[record.Partition]) {
				latest[record.Partition] = record.Timestamp
			}
			times[record] = latest[record.Partition]
		}
		found.records = append(found.records, polled...)
		slices.SortStableFunc(found.records, func(a, b *kgo.Record) int {
			return cmp.Or(times[a].Compare(times[b]), cmp.Compare(a.Partition, b.Partition))
		})
		for _, dropped := range found.keep(n) {
			delete(times, dropped)
		}
	}
	return found, nil
}

// keep cuts the records down to the limits, and returns those that it dropped.
func (f *newest) keep(n int) (dropped []*kgo.Record) {
	first, bytes := len(f.records), 0
	for first > 0 && len(f.records)-first < n {
		if bytes += FramedSize(f.records[first-1]); bytes > newestBytes && first < len(f.records) {
			break
		}
		first--
	}
	dropped, f.records = f.records[:first], slices.Clone(f.records[first:])
	f.full = f.full || first > 0 || len(f.records) == n
	return dropped
}
