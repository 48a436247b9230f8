package playground

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/serde"
)

const (
	rowsTopic = "dataInput"
	// firstBurst records go to each topic at the start, and one more at each interval.
	firstBurst      = 20
	collectInterval = 2 * time.Second
)

// inventory has the devices KC-1 and on. One more device reports, with no row, to show a miss.
var inventory = []struct{ priority, site, vendor string }{
	{"HIGH", "Ottawa-North", "Nordwave"}, {"LOW", "Kanata", "Fibrex"}, {"MEDIUM", "Gatineau", "Nordwave"}, {"HIGH", "Toronto-Core", "Lumetra"},
	{"LOW", "Barrie", "Fibrex"}, {"MEDIUM", "Kingston", "Lumetra"}, {"HIGH", "Montreal-East", "Nordwave"}, {"LOW", "Laval", "Fibrex"},
}

var flaws = []string{
	"heap overflow in the parser", "typo in the help text", "remote code execution through the update feed",
	"memory leak on reconnect", "SQL injection in the search form", "version shown in an error page", "denial of service by a long header",
}

// feed makes the nth simulated record of a topic.
type feed struct {
	topic, serde string
	make         func(n int) (key, value string)
}

var feeds = []feed{
	{"metrics", serde.JSON, func(n int) (string, string) {
		return device(n), fmt.Sprintf(`{"instance":%q,"properties":{"dataSource":"snmp-%s","interval":60},"metrics":{"cpu":%d.%d,"rxBytes":%d},"tags":{"region":%[2]q}}`,
			device(n), pick(n, "east", "west"), (41+n*37)%100, (5+n)%10, 18230411+n*7919)
	}},
	{"events", serde.JSON, func(n int) (string, string) {
		return device(n), fmt.Sprintf(`{"InstanceName":%q,"Name":%q,"Severity":%d,"tags":{"source":"snmp"}}`,
			device(n), pick(n, "LinkDown", "HighTemperature", "LinkUp", "FanFailure"), 1+n%5)
	}},
	{"topology", serde.JSON, func(n int) (string, string) {
		return device(n), fmt.Sprintf(`{"ID":%q,"type":%q,"connectedTo":[%q]}`, device(n), pick(n%(len(inventory)+1), "Router", "Switch"), device(n+1))
	}},
	{"cves", serde.JSON, func(n int) (string, string) {
		id := fmt.Sprintf("CVE-2026-%04d", n+1)
		return id, fmt.Sprintf(`{"id":%q,"description":%q}`, id, pick(n, flaws...))
	}},
	{"orders", serde.Avro, func(n int) (string, string) {
		return device(n), fmt.Sprintf(`{"id":%d,"device":%q,"amount":%d.99,"placed":%q}`,
			9007199254740993+int64(n), device(n), 19+n*13%400, time.Now().UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano))
	}},
	{"findings", serde.Protobuf, func(n int) (string, string) {
		return device(n), fmt.Sprintf(`{"id":%d,"device":%q,"summary":%q}`, n+1, device(n), pick(n, flaws...))
	}},
}

func device(n int) string { return fmt.Sprintf("KC-%d", n%(len(inventory)+1)+1) }

func pick(n int, choices ...string) string { return choices[n%len(choices)] }

// sendRows fills the inventory unless it ever had a row, so that the user's changes stay.
func sendRows(ctx context.Context, cluster *kafka.Cluster) error {
	if _, err := cluster.EnsureTopic(ctx, rowsTopic, 1, map[string]string{"cleanup.policy": "compact"}); err != nil {
		return err
	}
	if extent, err := cluster.Extent(ctx, rowsTopic); err != nil || extent.Ends[0] > 0 {
		return err
	}
	return cluster.Send(ctx, func(yield func(*kgo.Record, error) bool) {
		for n, row := range inventory {
			value := fmt.Sprintf(`{"key":%q,"data":{"priority":%q,"site":%q,"vendor":%q}}`, device(n), row.priority, row.site, row.vendor)
			if !yield(&kgo.Record{Topic: rowsTopic, Key: []byte(device(n)), Value: []byte(value)}, nil) {
				return
			}
		}
	}, nil)
}

// collector stands for the systems that would feed the examples' topics.
type collector struct {
	client *kgo.Client
	log    *slog.Logger
	// encoders has a place for each feed, which is nil once that feed has ended.
	encoders []serde.Serde
	sent     int
}

func newCollector(cluster *kafka.Cluster, registry *serde.Registry, log *slog.Logger) (*collector, error) {
	c := &collector{log: log}
	for _, f := range feeds {
		encoder, err := serde.New(f.serde, registry, f.topic+"-value")
		if err != nil {
			return nil, err
		}
		c.encoders = append(c.encoders, encoder)
	}
	var err error
	c.client, err = cluster.Client()
	return c, err
}

// send writes the next count records of every feed. A feed whose topic or schema the user
// has made unfit for it ends with a warning.
func (c *collector) send(ctx context.Context, count int) {
	for i, f := range feeds {
		if c.encoders[i] == nil {
			continue
		}
		if err := c.sendFeed(ctx, f, c.encoders[i], count); err != nil && ctx.Err() == nil {
			c.log.Warn("the collector no longer feeds this topic", "topic", f.topic, "cause", err)
			c.encoders[i] = nil
		}
	}
	c.sent += count
}

func (c *collector) sendFeed(ctx context.Context, f feed, encoder serde.Serde, count int) error {
	records := make([]*kgo.Record, count)
	for i := range records {
		key, text := f.make(c.sent + i)
		value, err := encoder.Encode(ctx, record.JSON(text))
		if err != nil {
			return err
		}
		records[i] = &kgo.Record{Topic: f.topic, Key: []byte(key), Value: value}
	}
	return c.client.ProduceSync(ctx, records...).FirstErr()
}

func (c *collector) run(ctx context.Context) {
	ticks := time.Tick(collectInterval)
	for {
		select {
		case <-ticks:
			c.send(ctx, 1)
		case <-ctx.Done():
			return
		}
	}
}
