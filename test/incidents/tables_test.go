//go:build kafka && unix

package incidents_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/harness"
)

const join = "id: join, type: enrich-table, table: rows, event-key: n"

func withRows(body string) string { return body + "  - {id: rows, type: table, topic: NAME-rows}\n" }

func (s *scene) rowsTopic() string { return s.name + "-rows" }

func (s *scene) row(key, value int) *kgo.Record {
	return &kgo.Record{Topic: s.rowsTopic(), Key: fmt.Append(nil, key), Value: fmt.Appendf(nil, `{"key":%d,"data":{"row":%d}}`, key, value)}
}

// writeRows gives the keys below n that value.
func (s *scene) writeRows(n, value int) {
	var rows []*kgo.Record
	for key := range n {
		rows = append(rows, s.row(key, value))
	}
	s.Produce(s.rowsTopic(), rows...)
}

func (s *scene) loadRows(n int, configs ...string) {
	s.CreateTopic(s.rowsTopic(), 1, append(configs, "cleanup.policy=compact")...)
	s.writeRows(n, 1)
}

func rowDeletedWhileFrozen(s *scene) {
	s.loadRows(2, "delete.retention.ms=1000", "segment.ms=100", "min.cleanable.dirty.ratio=0")
	g := harness.Start(s.t, s.command(withRows(chain(join)), "run"))
	s.send(0, 1)
	s.contains(string(s.Await(s.out, 1)[0].Value), `"row":1`)

	g.Signal(syscall.SIGSTOP)
	// The first row answers the fetch in flight. The later ones roll the segments, so that they are compacted.
	s.Produce(s.rowsTopic(), s.row(1, 2))
	s.Read(s.rowsTopic())
	s.Produce(s.rowsTopic(), &kgo.Record{Key: []byte("0")})
	harness.Eventually(s.t, "compaction to remove the tombstone", func() bool {
		s.Produce(s.rowsTopic(), s.row(1, 2))
		return !slices.ContainsFunc(s.Read(s.rowsTopic()), func(r *kgo.Record) bool { return string(r.Key) == "0" })
	})
	g.Signal(syscall.SIGCONT)

	g.AwaitLog("may have missed deletes")
	s.send(0, 1)
	outputs := s.Await(s.out, 2)
	harness.Eventually(s.t, "the second event", func() bool {
		outputs = s.Read(s.out) // The first may be repeated.
		return outputs[len(outputs)-1].Timestamp.After(outputs[0].Timestamp)
	})
	if last := string(outputs[len(outputs)-1].Value); strings.Contains(last, "row") {
		s.t.Errorf("the deleted row lives on: %s", last)
	}
}

func tableIsBehind(s *scene) {
	s.loadRows(1)
	s.deploy(withRows(chain(join)))
	s.api.AwaitState(s.name, engine.Running)
	other := s.openTransaction(s.row(1, 1))
	s.awaitWarning("table-behind")
	s.ok(other.EndTransaction(s.t.Context(), kgo.TryCommit))
	harness.Eventually(s.t, "the warning to end", func() bool { return len(s.api.Stream(s.name).ActiveWarnings) == 0 })
}

// Whichever checkpoints the stop has written when it is killed, each table goes on from a valid one.
func stopIsCutShort(s *scene) {
	const rows = 100_000
	s.loadRows(rows)
	var joins []string
	for _, id := range []string{"a", "b", "c"} {
		joins = append(joins, fmt.Sprintf("id: %s, type: enrich-table, table: rows, event-key: n, event-map: %[1]s", id))
	}
	body, dir := once+withRows(chain(joins...)), s.t.TempDir()
	start := func(arguments ...string) *harness.Garnish {
		command := s.command(body, arguments...)
		command.Dir = dir
		return harness.Start(s.t, command)
	}
	s.send(0, 1)
	if start("run", "--until-end").Wait() != 0 {
		s.t.Fatal("the first run failed")
	}
	s.writeRows(rows, 2)
	g := start("run")
	s.send(1, 2)
	s.Await(s.out, 2)
	g.Signal(syscall.SIGTERM)
	harness.Eventually(s.t, "the process to leave its group, which the checkpoints follow", func() bool {
		groups, err := s.Admin.DescribeGroups(s.t.Context(), "garnish-"+s.name)
		return err == nil && len(groups["garnish-"+s.name].Members) == 0
	})
	g.Kill()

	s.send(rows-1, rows)
	g = start("run", "--until-end")
	if g.Wait() != 0 || strings.Contains(g.Stderr(), "table-rebuilt") {
		s.t.Error("the last run did not go on from the checkpoints")
	}
	for _, out := range s.Read(s.out) {
		if e := s.events([]*kgo.Record{out})[0]; e.N > 0 && strings.Count(string(out.Value), `{"row":2}`) != len(joins) {
			s.t.Errorf("got %s", out.Value)
		}
	}
	s.Await(s.out, 3)
}
