//go:build kafka && unix

package faults

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/garnish/garnish/test/harness"
)

func TestRecordsSentWithKcatComeOutEnrichedBothWays(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 1)
		kcat := func(input string, args ...string) string {
			command := exec.CommandContext(t.Context(), "kcat", append([]string{"-q", "-b", s.kafka.Brokers}, args...)...)
			command.Stdin = strings.NewReader(input)
			output, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("kcat %v: %v\n%s", args, err, output)
			}
			return string(output)
		}
		rows := s.kafka.Topic("accounts", 1, "cleanup.policy=compact")
		s.extra = []object{
			{"id": "accounts", "type": "table", "topic": rows},
			{"id": "extra", "type": "enrich-table", "from": "in", "table": "accounts", "event-key": "$key"},
		}
		const paid = `{"id":7,"amount":1.10,"ref":9007199254740993,"fate":"scored"`
		kcat(`A-1|{"key":"A-1","data":{"tier":"gold"}}`+"\n", "-P", "-K", "|", "-t", rows)
		kcat("A-1|"+paid+"}\n", "-P", "-K", "|", "-H", "trace=t1", "-z", "lz4", "-t", s.in)
		if code := s.start("", "--until-end").Wait(); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		want := fmt.Sprintf(`A-1 trace=t1 %s,"tags":{"tier":"gold"},"risk":{"score":7}}`, paid)
		if got := kcat("", "-C", "-c", "1", "-f", "%k %h %s", "-t", s.out); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}
