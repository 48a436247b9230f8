//go:build kafka

package tables

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/harness"
)

const sharedRows = 3000

// loadWithKcat has the rows placed by librdkafka's partitioner, which is not Java's.
func (s *stream) loadWithKcat() {
	var lines strings.Builder
	for n := range sharedRows {
		r := row(keyOf(n), fmt.Sprint("v", n))
		fmt.Fprintf(&lines, "%s\t%s\n", r.Key, r.Value)
	}
	kcat := exec.CommandContext(s.t.Context(), "kcat", "-P", "-b", s.Brokers, "-t", s.rows, "-K", "\t")
	kcat.Stdin = strings.NewReader(lines.String())
	if output, err := kcat.CombinedOutput(); err != nil {
		s.t.Fatalf("kcat: %v\n%s", err, output)
	}
}

// someKeys returns every so many of the loaded keys, and one that has no row.
func someKeys(every int) map[string]string {
	versions := map[string]string{"absent": ""}
	for n := 0; n < sharedRows; n += every {
		versions[keyOf(n)] = fmt.Sprint("v", n)
	}
	return versions
}

var shareLine = regexp.MustCompile(`table (?:restored|share changed).* rows=(\d+)`)

// settled reports whether each process holds some of the rows, and each row is held once.
func settled(processes []*harness.Garnish) bool {
	total := 0
	for _, g := range processes {
		lines := shareLine.FindAllStringSubmatch(g.Stderr(), -1)
		if len(lines) == 0 || lines[len(lines)-1][1] == "0" {
			return false
		}
		rows, _ := strconv.Atoi(lines[len(lines)-1][1])
		total += rows
	}
	return total == sharedRows
}

// outputSet is the output without its order and repeats.
func (s *stream) outputSet() []string {
	var lines []string
	for _, record := range s.Read(s.output) {
		lines = append(lines, fmt.Sprintf("%q %s %q", record.Key, record.Value, record.Headers))
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

func TestPartitionedEqualsReplicatedWhileProcessesComeAndGo(t *testing.T) {
	onBothStorages(t, 7, func(s *stream) {
		s.loadWithKcat()
		s.settings = append(s.settings, "data-type: partitioned")
		sent := probe{}
		var processes []*harness.Garnish
		// Events keep coming during each rebalance, and then every row is asked for.
		rebalance := func() {
			harness.Eventually(s.t, fmt.Sprint(len(processes), " processes to share the rows"), func() bool {
				maps.Copy(sent, s.send(someKeys(101)))
				return settled(processes)
			})
			maps.Copy(sent, s.send(someKeys(1)))
			s.expect(sent)
		}
		for range 3 {
			processes = append(processes, harness.Start(s.t, s.command(s.t.TempDir())))
			rebalance()
		}
		for _, end := range []func(*harness.Garnish){(*harness.Garnish).Stop, (*harness.Garnish).Kill} {
			end(processes[0])
			processes = processes[1:]
			rebalance()
		}
		processes[0].Stop()

		partitioned := s.outputSet()
		s.name, s.output, s.settings = harness.Name("replicated"), s.Topic("enriched", 1), nil
		s.runToEnd()
		if replicated := s.outputSet(); !slices.Equal(partitioned, replicated) || len(replicated) != len(sent) {
			s.t.Errorf("of %d events, partitioned gave %d outputs and replicated %d, and they differ", len(sent), len(partitioned), len(replicated))
		}
	})
}

func TestARowMovesWithItsPartitionKey(t *testing.T) {
	t.Parallel()
	s := newStream(t, 2)
	// An event's instance is the row's zone, and every event asks for the same key.
	s.settings = []string{"data-type: partitioned", "event-key: $key", "event-partition-key: instance", "data-partition-key: zone"}
	zones := []string{"east", "west", "north", "south"}
	for i, zone := range zones {
		s.Produce(s.rows, &kgo.Record{Partition: int32(i % 2), Value: fmt.Appendf(nil, `{"key":"ship","zone":%q,"data":{"version":%[1]q}}`, zone)})
		sent := probe{}
		for _, asked := range zones {
			s.sent++
			want := struct{ key, version string }{key: asked}
			if asked == zone {
				want.version = zone
			}
			sent[s.sent] = want
			s.Produce(s.events, &kgo.Record{Key: []byte("ship"), Value: fmt.Appendf(nil, `{"n":%d,"instance":%q}`, s.sent, asked)})
		}
		s.expectLog(s.runToEnd(), "table restored.* rows=1 .*read=1 ")
		s.expect(sent)
	}
}
