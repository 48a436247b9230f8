package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/serde"
)

type tailCommand struct {
	env                  *environment
	newest               int // -1: all
	follow               bool
	keySerde, valueSerde string

	registry     *serde.Registry
	keys, values serde.Serde // nil: told from the bytes
	undecodable  int
}

func newTailCommand(env *environment) *cobra.Command {
	c := &tailCommand{env: env}
	command := &cobra.Command{
		Use:   "tail TOPIC",
		Short: "Print a topic's records as JSON Lines",
		Long: `Prints a topic's committed records, one sample {"key", "value", "headers"} a line,
and ends at the end of the topic. It joins no consumer group.

Unless a serde is named, a value is shown as its registry schema says, or else
as JSON, text or base64, whichever fits first.`,
		Example: `  garnish tail cves-triaged -n 5
  garnish tail cves-triaged -n 0 --follow
  garnish tail counters --value-serde long
  garnish tail cves -n 100 > samples.jsonl && garnish preview triage.yaml --samples cves=samples.jsonl`,
		Args: exactly("TOPIC"),
		RunE: func(command *cobra.Command, args []string) error {
			if !command.Flags().Changed("records") {
				c.newest = -1
			} else if c.newest < 0 {
				return wrongUsage("-n must be 0 or more")
			}
			return c.run(command.Context(), args[0])
		},
	}
	command.Flags().IntVarP(&c.newest, "records", "n", 0, "print only the newest `N` records (default: all)")
	command.Flags().BoolVarP(&c.follow, "follow", "f", false, "go on printing new records until interrupted")
	addSerdeFlag(command, &c.keySerde, "key-serde", "", "how keys are read")
	addSerdeFlag(command, &c.valueSerde, "value-serde", "", "how values are read")
	return command
}

func (c *tailCommand) run(ctx context.Context, topic string) (err error) {
	if c.registry, err = c.env.registry(); err != nil {
		return err
	}
	if c.keySerde != "" {
		if c.keys, err = c.env.reachSerde(ctx, c.keySerde, ""); err != nil {
			return err
		}
	}
	if c.valueSerde != "" {
		if c.values, err = c.env.reachSerde(ctx, c.valueSerde, ""); err != nil {
			return err
		}
	}
	switch err = c.read(ctx, topic); {
	case ctx.Err() != nil && !c.follow:
		return errInterrupted
	case ctx.Err() == nil && err != nil:
		return err
	case c.undecodable > 0:
		return fmt.Errorf("%s could not be decoded", plural(c.undecodable, "record"))
	}
	return nil
}

func (c *tailCommand) read(ctx context.Context, topic string) error {
	cluster, err := c.env.reachCluster(ctx)
	if err != nil {
		return err
	}
	var reader *kafka.Reader
	var records []*kgo.Record
	if c.newest < 0 {
		reader, err = cluster.NewReader(ctx, topic, nil)
	} else {
		reader, records, err = readNewest(ctx, cluster, topic, c.newest)
	}
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		if err := c.print(ctx, records); err != nil || reader.CaughtUp() && !c.follow {
			return err
		}
		if records, err = reader.Poll(ctx); err != nil {
			return err
		}
	}
}

func (c *tailCommand) print(ctx context.Context, records []*kgo.Record) error {
	out := bufio.NewWriter(c.env.stdout)
	encoder := newLineEncoder(out)
	for _, raw := range records {
		sample, err := c.decode(ctx, raw)
		if err == nil {
			err = encoder.Encode(sample)
		} else if ctx.Err() == nil && !errors.Is(err, serde.ErrRegistry) {
			c.env.notef("partition %d, offset %d: %s", raw.Partition, raw.Offset, forTerminal(err.Error()))
			c.undecodable++
			continue
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	return out.Flush()
}

func (c *tailCommand) decode(ctx context.Context, raw *kgo.Record) (sample record.Sample, err error) {
	sample.Headers = raw.Headers
	if c.keys != nil {
		if sample.Key, err = c.keys.Decode(ctx, raw.Key); err != nil {
			return sample, fmt.Errorf("the key: %w", err)
		}
	} else if raw.Key != nil {
		var guessed string
		if sample.Key, guessed = serde.Display(ctx, c.registry, raw.Key); guessed == serde.JSON {
			sample.Key = record.Quote(string(raw.Key)) // as a source reads it by default
		}
	}
	if c.values == nil {
		sample.Value, _ = serde.Display(ctx, c.registry, raw.Value)
		return sample, nil
	}
	sample.Value, err = c.values.Decode(ctx, raw.Value)
	return sample, err
}

// readNewest returns exactly the newest n records, and a reader that goes on
// after them. Offsets may hold markers or nothing, so it reaches further back
// until each partition has given n records or all that it has.
func readNewest(ctx context.Context, cluster *kafka.Cluster, topic string, n int) (*kafka.Reader, []*kgo.Record, error) {
	extent, err := cluster.Extent(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	for reach := int64(n); ; reach *= 8 {
		from := map[int32]int64{}
		for partition, end := range extent.Ends {
			from[partition] = end - reach
		}
		reader, err := cluster.NewReader(ctx, topic, from)
		if err != nil {
			return nil, nil, err
		}
		tails, err := readTails(ctx, reader, n)
		enough := err == nil
		for partition, start := range extent.Starts {
			enough = enough && (len(tails[partition]) == n || from[partition] <= start)
		}
		if enough {
			return reader, mergeNewest(tails, n), nil
		}
		if reader.Close(); err != nil {
			return nil, nil, err
		}
	}
}

// readTails returns the last n records of each partition.
func readTails(ctx context.Context, reader *kafka.Reader, n int) (map[int32][]*kgo.Record, error) {
	tails := map[int32][]*kgo.Record{}
	for !reader.CaughtUp() {
		records, err := reader.Poll(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			tail := append(tails[r.Partition], r)
			tails[r.Partition] = tail[max(len(tail)-n, 0):]
		}
	}
	return tails, nil
}

// mergeNewest goes by timestamp across partitions, and keeps each partition's own order.
func mergeNewest(tails map[int32][]*kgo.Record, n int) (merged []*kgo.Record) {
	for len(merged) < n {
		var newest *kgo.Record
		for _, tail := range tails {
			if len(tail) == 0 {
				continue
			}
			last := tail[len(tail)-1]
			if newest == nil || last.Timestamp.After(newest.Timestamp) || last.Timestamp.Equal(newest.Timestamp) && last.Partition > newest.Partition {
				newest = last
			}
		}
		if newest == nil {
			break
		}
		merged = append(merged, newest)
		tails[newest.Partition] = tails[newest.Partition][:len(tails[newest.Partition])-1]
	}
	slices.Reverse(merged)
	return merged
}
