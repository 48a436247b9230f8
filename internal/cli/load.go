package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/inputfile"
	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/serde"
)

type loadCommand struct {
	env                           *environment
	key, encoding                 string
	keySerde, valueSerde, subject string
	partitions                    int32
	samples                       bool

	topic        kafka.Topic
	keys, values serde.Serde
}

func newLoadCommand(env *environment) *cobra.Command {
	c := &loadCommand{env: env}
	command := &cobra.Command{
		Use:   "load TOPIC FILE",
		Short: "Send the values of a file to a topic",
		Long: `Sends the values of a JSON or JSON Lines file to a topic; "-" is standard input.
A JSON file that is one array gives a record for each element.

With --key, each object, or each line of a CSV file, becomes the keyed row
{"key":…,"data":{the other fields}}, which a table node reads as it is. Cells stay text.

With --samples, each value is a whole record, {"key":…,"value":…,"headers":…}, as
garnish tail prints it.

The whole file is checked before anything is sent. A missing topic is created,
and with --key it is compacted.`,
		Example: `  garnish load cves cves.jsonl
  garnish load devices inventory.csv --key "Device ID"
  garnish load devices inventory.csv --key device --encoding windows-1252
  garnish load payments payments.jsonl --value-serde avro
  garnish tail orders -n 100 | garnish load orders-copy - --samples
  echo '{"key":"KC-1","data":null}' | garnish load devices - --key key    # deletes a row`,
		Args: exactly("TOPIC", "FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case !design.IsTopicName(args[0]):
				return wrongUsage("'%s' is not a topic's name, which is letters, digits, '.', '-' and '_'", args[0])
			case c.samples && command.Flags().Changed("key"):
				return wrongUsage("--samples takes each record's own key; leave out --key")
			case !c.samples && c.key == "" && (command.Flags().Changed("key-serde") || command.Flags().Changed("key")):
				return wrongUsage("--key must name the field that holds the key")
			case c.subject != "" && !serde.NeedsRegistry(c.valueSerde):
				return wrongUsage("--subject needs a --value-serde that uses the schema registry")
			case command.Flags().Changed("partitions") && c.partitions < 1:
				return wrongUsage("--partitions must be 1 or more")
			}
			return withInput(command.Context(), args[1], func(file inputfile.File) error {
				file.Key, file.Encoding = c.key, c.encoding
				return c.run(command.Context(), args[0], file)
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&c.key, "key", "", "make rows, keyed by this `FIELD` or column")
	flags.BoolVar(&c.samples, "samples", false, "read whole records, with keys and headers, as garnish tail prints them")
	flags.StringVar(&c.encoding, "encoding", "", "the file's encoding, such as windows-1252 or utf-16 (default UTF-8)")
	addSerdeFlag(command, &c.keySerde, "key-serde", serde.String, "how keys are written")
	addSerdeFlag(command, &c.valueSerde, "value-serde", serde.JSON, "how values are written")
	flags.StringVar(&c.subject, "subject", "", "the registry's subject for values (default TOPIC-value)")
	flags.Int32Var(&c.partitions, "partitions", 0, "the partitions of a topic that is created (default: the broker's)")
	return command
}

func (c *loadCommand) run(ctx context.Context, topic string, file inputfile.File) (err error) {
	if c.keys, err = c.env.reachSerde(ctx, c.keySerde, topic+"-key"); err != nil {
		return err
	}
	if c.values, err = c.env.reachSerde(ctx, c.valueSerde, cmp.Or(c.subject, topic+"-value")); err != nil {
		return err
	}
	// The file comes first, so that its faults show without a broker.
	c.topic = kafka.Topic{Name: topic, MaxMessageBytes: math.MaxInt}
	total, largest, err := c.check(ctx, file)
	if err != nil {
		return fmt.Errorf("%w (nothing was sent)", err)
	}
	cluster, err := c.env.reachCluster(ctx)
	if err != nil {
		return err
	}
	if err := c.prepareTopic(ctx, cluster); err != nil {
		return err
	}
	if largest > c.topic.MaxMessageBytes || c.samples && c.topic.Compacted {
		// This finds the line, now that the topic's rules are known.
		if _, _, err := c.check(ctx, file); err != nil {
			return fmt.Errorf("%w (nothing was sent)", err)
		}
	}

	bar, sent := c.env.newProgress("sending", int64(total)), 0
	err = cluster.Send(ctx, c.records(ctx, file), func(acknowledged int) {
		sent = acknowledged
		bar.set(int64(sent))
	})
	bar.close()
	if err != nil {
		return fmt.Errorf("%w (at least %d of %s were sent)", err, sent, plural(total, "record"))
	}
	_, err = fmt.Fprintf(c.env.stdout, "Sent %s to topic '%s'.\n", plural(sent, "record"), topic)
	return err
}

// check reads and encodes the whole file, and returns its number of records and the size of the largest.
func (c *loadCommand) check(ctx context.Context, file inputfile.File) (total, largest int, err error) {
	bar := c.env.newProgress("checking", -1)
	defer bar.close()
	var lastKey []byte
	for encoded, err := range c.records(ctx, file) {
		if err != nil {
			return 0, 0, err
		}
		lastKey = encoded.Key
		total, largest = total+1, max(largest, kafka.FramedSize(encoded))
		bar.set(int64(total))
	}
	if total == 0 {
		return 0, 0, fmt.Errorf("%s holds no values", file.Name)
	}
	if c.key != "" && totalsRow.Match(lastKey) {
		c.env.notef("warning: the last row, '%s', is loaded like any other; if it is a spreadsheet's totals, remove it", lastKey)
	}
	return total, largest, nil
}

var totalsRow = regexp.MustCompile(`^(?i)((grand )?totals?|sum):?$`)

func (c *loadCommand) prepareTopic(ctx context.Context, cluster *kafka.Cluster) (err error) {
	configs := map[string]string{}
	if c.key != "" {
		configs["cleanup.policy"] = "compact"
	}
	c.topic, err = cluster.EnsureTopic(ctx, c.topic.Name, c.partitions, configs)
	switch {
	case err != nil:
		return err
	case c.partitions > 0 && c.partitions != c.topic.Partitions:
		return fmt.Errorf("topic '%s' exists with %s; leave out --partitions", c.topic.Name, plural(int(c.topic.Partitions), "partition"))
	case c.topic.Compacted && c.key == "" && !c.samples:
		return fmt.Errorf("topic '%s' is compacted, so every record needs a key; name its field with --key", c.topic.Name)
	case c.key != "" && c.topic.Retention >= 0:
		c.env.notef("warning: topic '%s' deletes records after %s; set its cleanup.policy to compact to keep the rows", c.topic.Name, c.topic.Retention)
	}
	return nil
}

func (c *loadCommand) records(ctx context.Context, file inputfile.File) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		for item, err := range file.Items() {
			var encoded *kgo.Record
			if err == nil {
				encoded, err = c.encode(ctx, item)
			}
			if ctx.Err() != nil {
				err = errInterrupted
			}
			if !yield(encoded, err) || err != nil {
				return
			}
		}
	}
}

// encode gives a tombstone for null, as a sample does.
func (c *loadCommand) encode(ctx context.Context, item inputfile.Item) (*kgo.Record, error) {
	sample := record.Sample{Key: item.Key, Value: item.Value}
	if c.samples {
		var err error
		if sample, err = item.Sample("leave out --samples"); err != nil {
			return nil, err
		}
	}
	rec := sample.Record()
	key, keyErr := c.keys.Encode(ctx, rec.Key.Decoded)
	value, valueErr := c.values.Encode(ctx, rec.Value)
	encoded := &kgo.Record{Topic: c.topic.Name, Key: key, Value: value, Headers: rec.Headers}
	switch err, size := cmp.Or(keyErr, valueErr), kafka.FramedSize(encoded); {
	case errors.Is(err, serde.ErrRegistry):
		return nil, err
	case keyErr != nil:
		return nil, &inputfile.Fault{Line: item.Line, Message: "the key: " + err.Error()}
	case err != nil:
		return nil, &inputfile.Fault{Line: item.Line, Message: err.Error()}
	case key == nil && c.topic.Compacted:
		return nil, &inputfile.Fault{Line: item.Line, Message: fmt.Sprintf("this record has no key, and topic '%s' is compacted", c.topic.Name)}
	case size > c.topic.MaxMessageBytes:
		return nil, &inputfile.Fault{Line: item.Line, Message: fmt.Sprintf(
			"this record takes %d bytes, and topic '%s' allows %d (max.message.bytes)", size, c.topic.Name, c.topic.MaxMessageBytes)}
	}
	return encoded, nil
}
