package main

import (
	"context"
	"flag"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// copyCommand is the floor: what the Kafka client costs with no enrichment at all.
func copyCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("copy", flag.ExitOnError)
	brokers := flags.String("brokers", "127.0.0.1:9092", "a broker's address")
	from := flags.String("from", "", "the topic to read")
	to := flags.String("to", "", "the topic to write")
	via := flags.String("via", "", "a topic to write and read in between, as a partitioned table does")
	linger := flags.Duration("linger", 10*time.Millisecond, "how long a batch waits to fill")
	if err := flags.Parse(args); err != nil {
		return err
	}
	next := map[string]string{*from: *to}
	if *via != "" {
		next[*from], next[*via] = *via, *to
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(*brokers), kgo.ConsumerGroup(*to), kgo.ConsumeTopics(slices.Collect(maps.Keys(next))...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.ProducerLinger(*linger), kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.MaxBufferedRecords(50_000),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	written := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			r.Topic = next[r.Topic]
			client.Produce(ctx, r, written)
		})
	}
	return context.Cause(ctx)
}
