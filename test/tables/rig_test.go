//go:build kafka

// Package tables proves the table's promises on Apache Kafka, with the real binary.
package tables

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/harness"
)

// stream is a design that enriches events from rows, with its topics and a data-dir.
type stream struct {
	*harness.Kafka
	t                          *testing.T
	name, events, rows, output string
	// settings are more fields of the enrich-table node.
	settings []string
	dir      string
	// sent numbers the events.
	sent int
}

func newStream(t *testing.T, rowPartitions int32, rowConfigs ...string) *stream {
	k := harness.Shared(t)
	return &stream{
		Kafka: k, t: t, name: harness.Name("tables"), dir: t.TempDir(),
		events: k.Topic("events", 4), rows: k.Topic("rows", rowPartitions, rowConfigs...), output: k.Topic("enriched", 1),
	}
}

func onBothStorages(t *testing.T, rowPartitions int32, test func(*stream)) {
	t.Parallel()
	for _, storage := range []string{"memory", "disk"} {
		t.Run(storage, func(t *testing.T) {
			t.Parallel()
			s := newStream(t, rowPartitions)
			s.settings = []string{"storage: " + storage}
			test(s)
		})
	}
}

func (s *stream) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stream) command(dir string, flags ...string) harness.Command {
	design := fmt.Sprintf(`version: 1
name: %s
properties: {session.timeout.ms: 6000, commit.interval.ms: 100}
nodes:
  - {id: in, type: source, topic: %s}
  - {id: rows, type: table, topic: %s}
  - {%s}
  - {id: out, type: sink, from: join, topic: %s}
`, s.name, s.events, s.rows, strings.Join(append([]string{"id: join, type: enrich-table, from: in, table: rows"}, s.settings...), ", "), s.output)
	return harness.Command{Args: append([]string{"run", harness.WriteFile(s.t, "design.yaml", design)}, flags...), Config: s.Config(), Dir: dir}
}

func (s *stream) start() *harness.Garnish { return harness.Start(s.t, s.command(s.dir)) }

// runToEnd returns the log.
func (s *stream) runToEnd() string {
	s.t.Helper()
	return harness.Run(s.t, 0, s.command(s.dir, "--until-end")).Stderr()
}

func (s *stream) tableDir() string {
	return filepath.Join(s.dir, "garnish-data", "streams", s.name, "tables", "join")
}

func row(key, version string) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: fmt.Appendf(nil, `{"key":%q,"data":{"version":%q}}`, key, version)}
}

func keyOf(n int) string { return "KC-" + strconv.Itoa(n) }

// writeRows spreads the rows from first up to end over the partitions.
func (s *stream) writeRows(first, end int, partitions int32, version string) {
	var records []*kgo.Record
	for n := first; n < end; n++ {
		records = append(records, row(keyOf(n), version))
		records[len(records)-1].Partition = int32(n) % partitions
	}
	s.Produce(s.rows, records...)
}

// probe is some events, and the version that each must get; an empty one stands for a miss.
type probe map[int]struct{ key, version string }

// send writes an unkeyed event for each key.
func (s *stream) send(versions map[string]string) probe {
	sent := probe{}
	var records []*kgo.Record
	for key, version := range versions {
		s.sent++
		sent[s.sent] = struct{ key, version string }{key, version}
		records = append(records, &kgo.Record{Partition: int32(s.sent % 4), Value: fmt.Appendf(nil, `{"n":%d,"instance":%q}`, s.sent, key)})
	}
	s.Produce(s.events, records...)
	return sent
}

// expect waits for the events to come out, and checks every copy of each.
func (s *stream) expect(want probe) {
	s.t.Helper()
	harness.Eventually(s.t, "the events to come out", func() bool {
		missing := maps.Clone(want)
		for _, record := range s.Read(s.output) {
			var event struct {
				N    int
				Tags struct{ Version string }
			}
			s.must(json.Unmarshal(record.Value, &event))
			if wanted, ok := want[event.N]; ok && event.Tags.Version != wanted.version {
				s.t.Fatalf("got %s, want the version %q", record.Value, wanted.version)
			}
			delete(missing, event.N)
		}
		return len(missing) == 0
	})
}

// check runs events for the keys through the stream, and returns its log.
func (s *stream) check(versions map[string]string) string {
	s.t.Helper()
	sent := s.send(versions)
	log := s.runToEnd()
	s.expect(sent)
	return log
}

// expectLog checks that the log matches each pattern, and warns of nothing else.
func (s *stream) expectLog(log string, patterns ...string) {
	s.t.Helper()
	unexplained := log
	for _, pattern := range patterns {
		lines := regexp.MustCompile(".*" + pattern + ".*")
		if !lines.MatchString(log) {
			s.t.Errorf("the log lacks %q:\n%s", pattern, log)
		}
		unexplained = lines.ReplaceAllString(unexplained, "")
	}
	if strings.Contains(unexplained, "WARN") {
		s.t.Errorf("unexpected warning:\n%s", log)
	}
}

// transaction writes rows in a transaction that stays open until the returned function ends it.
func (s *stream) transaction(records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	client := s.Client(kgo.TransactionalID(harness.Name("rows")), kgo.TransactionTimeout(harness.Patience), kgo.DefaultProduceTopic(s.rows))
	s.must(client.BeginTransaction())
	s.must(client.ProduceSync(s.t.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) { s.must(client.EndTransaction(s.t.Context(), how)) }
}

func (s *stream) recreateRows(partitions int32) {
	_, err := s.Admin.DeleteTopic(s.t.Context(), s.rows)
	s.must(err)
	s.CreateTopic(s.rows, partitions)
}
