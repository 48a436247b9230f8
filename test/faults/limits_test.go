//go:build kafka && unix

package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/harness"
)

// underMemoryCap makes the process die if it ever maps more than 512 MiB of data.
func underMemoryCap(t *testing.T, c harness.Command) harness.Command {
	c.Args = append([]string{"-c", `ulimit -d 524288 && exec "$0" "$@"`, harness.Binary(t)}, c.Args...)
	c.Binary = "sh"
	return c
}

func TestOutputTooLargeForItsTopicIsABadRecord(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 1)
		s.out = s.kafka.Topic("scored", 1, "max.message.bytes=1000000")
		s.scorer.set(only(hasID(0), func(w http.ResponseWriter, _ *http.Request, _ payment) {
			_, _ = fmt.Fprintf(w, `"%s"`, strings.Repeat("a", 200_000))
		}))
		s.kafka.Produce(s.in, s.pay(oversized, 0, strings.Repeat("r", 900_000)), s.pay(scored, 0, ""))
		s.start("")
		cause := strings.ReplaceAll(header(s.reconcile(false)[0], "garnish-error"), ",", "")
		if !regexp.MustCompile(`\b1100\d{3}\b.*\b1000000\b`).MatchString(cause) {
			t.Errorf("%q lacks the two sizes", cause)
		}
	})
}

func TestAnswersPastTheLimitsAreRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Shared(t), atLeastOnce, 4)
	s.capped, s.ask["concurrency"] = true, 32
	gibibyte := bytes.Repeat(zipped(bytes.Repeat([]byte(" "), 1<<20)), 1024)
	deep := strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001)
	s.scorer.set(only(func(p payment) bool { return p.Fate == oversized && p.ID >= 8 }, func(w http.ResponseWriter, _ *http.Request, p payment) {
		if p.ID == 8 {
			_, _ = w.Write([]byte(deep))
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(gibibyte)
	}))
	for partition := range int32(4) {
		s.send(32, oversized, partition)
		s.send(1, scored, partition)
	}
	s.start("")
	for _, r := range s.reconcile(false) {
		limit := "4 MiB"
		if s.identify(r).ID == 8 {
			limit = "10000"
		}
		s.wantWords(header(r, "garnish-error"), limit)
	}
}

func TestRecordsPastTheLimitsAreRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Shared(t), atLeastOnce, 1)
	s.capped = true
	s.extra = []object{{"id": "extra", "type": "filter", "from": "in",
		"where": "!has(value.list) || size(value.list.map(a, value.list.map(b, value.list.map(c, a + b + c)))) > 0"}}
	nested := func(depth int) string {
		return `","deep":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `,"end":"`
	}
	s.kafka.Produce(s.in,
		s.pay(oversized, 0, nested(400_000)),
		s.pay(oversized, 0, `","list":[`+strings.Repeat("1,", 50_000)+`1],"end":"`),
		s.pay(scored, 0, nested(9_999)))
	s.start("")
	deadLetters := s.reconcile(false)
	s.wantWords(strings.ReplaceAll(header(deadLetters[0], "garnish-error"), ",", ""), "10000")
	s.wantWords(header(deadLetters[1], "garnish-error"), "cost limit")
}

func TestDesignsPastTheLimitsAreRefused(t *testing.T) {
	t.Parallel()
	const start = "version: 1\nname: large\nnodes:\n  - id: n0\n    type: source\n    topic: in\n"
	aliases, nodes := start+"    samples:\n      - value: &a0 [lol, lol, lol]\n", start
	for i := 1; i <= 30; i++ {
		aliases += fmt.Sprintf("      - value: &a%d [*a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for i := 1; i <= 500; i++ {
		nodes += fmt.Sprintf("  - {id: n%d, type: filter, from: n%d, where: 'true'}\n", i, i-1)
	}
	for design, limit := range map[string]string{aliases: "900 KiB", start + "description: " + strings.Repeat("x", 50<<20): "900 KiB", nodes: "500"} {
		command := harness.Command{Args: []string{"run", harness.WriteFile(t, "design.yaml", design)}, Config: harness.Shared(t).Config()}
		if refusal := harness.Run(t, 1, underMemoryCap(t, command)).Stderr(); !strings.Contains(refusal, limit) {
			t.Errorf("%.500q does not name the limit %s", refusal, limit)
		}
	}
}

// In both cases more is waiting behind one slow call than the process may hold.
func TestUnfinishedWorkIsBounded(t *testing.T) {
	t.Parallel()
	const count = 800
	large := strings.Repeat("x", 800_000)
	for name, padding := range map[string]string{"large records": large, "large answers": ""} {
		t.Run(name, func(t *testing.T) {
			s, gate := newScene(t, harness.Shared(t), atLeastOnce, 1), make(chan struct{})
			s.capped, s.properties["max.poll.records"], s.ask["request"] = true, 1000, `{"id": value.id}`
			s.scorer.set(func(w http.ResponseWriter, r *http.Request, p payment) {
				if p.ID == 0 {
					until(gate)(w, r, p)
				} else {
					_, _ = fmt.Fprintf(w, `"%s"`, large[len(padding):])
				}
			})
			value := []byte(`{"id":0,"amount":1,"fate":"scored","note":"` + padding + `"}`)
			for id := range count {
				s.kafka.Produce(s.in, &kgo.Record{Value: bytes.Replace(value, []byte("0"), []byte(strconv.Itoa(id)), 1)})
			}
			s.start("")
			s.awaitCalls(10)
			calls := 0
			s.eventually("the calls to stop", func() bool {
				before := s.scorer.allCalls()
				time.Sleep(2 * time.Second)
				calls = s.scorer.allCalls()
				return calls == before
			})
			if calls > count/3 {
				t.Errorf("%d records of 800 KB are held behind the first", calls)
			}
			close(gate)
			s.awaitCommitted(s.in, map[int32]int64{0: min(count, 3*int64(calls))})
		})
	}
}

// One small fetch of events grows into more than the process may hold.
func TestOutputsOfLargeRowsAreBounded(t *testing.T) {
	t.Parallel()
	const partitions, each = 3, 256
	k := harness.Shared(t)
	s, rows := newScene(t, k, atLeastOnce, partitions), k.Topic("rows", 1)
	k.Produce(rows, &kgo.Record{Value: []byte(`{"key":"scored","data":{"note":"` + strings.Repeat("x", 800_000) + `"}}`)})
	s.capped, s.tables = true, []object{{"id": "rows", "type": "table", "topic": rows}}
	s.ask = object{"id": "find", "type": "enrich-table", "table": "rows", "event-key": "fate", "on-miss": "dead-letter"}
	ends := map[int32]int64{}
	for partition := range int32(partitions) {
		s.send(each, scored, partition)
		ends[partition] = each
	}
	s.start("")
	s.awaitCommitted(s.in, ends)
	written, err := k.Admin.ListEndOffsets(t.Context(), s.out)
	if total := written[s.out][0].Offset + written[s.out][1].Offset; err != nil || total != partitions*each {
		t.Errorf("%d outputs, want %d; %v", total, partitions*each, err)
	}
}
