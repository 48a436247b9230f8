//go:build kafka

package managed_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/harness"
)

// The fault is Apache Kafka's own, in 4.3 and 4.4. This takes minutes, so it is in the long run only.
func TestALostMarkerIsNoticedAndTheManualsRemedyWorks(t *testing.T) {
	if os.Getenv("SOAK") == "" {
		t.Skip("set SOAK=1")
	}
	brokers, k := harness.StartCluster(t, broker.Options{})
	c := &cluster{Kafka: k, t: t}
	c.CreateTopic("in", 1)
	_, err := c.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"min.insync.replicas": new("1")}, "out")
	c.ok(err)
	holder := brokers.Node(c.Partition("out", 0).Leader)
	design := harness.WriteFile(t, "design.yaml", `version: 1
name: s
properties: {processing.guarantee: exactly_once_v2, commit.interval.ms: 10000}
nodes:
  - {id: in, type: source, topic: in}
  - {id: out, type: sink, from: in, topic: out}
`)
	g := harness.Start(t, harness.Command{Args: []string{"run", design}, Config: c.Config()})
	g.AwaitLog("unreplicated-transactions")
	c.Produce("in", &kgo.Record{Value: []byte("1")})
	c.Await("out", 1)

	// The next record is written, and its broker dies before the transaction is committed.
	began := time.Now()
	c.Produce("in", &kgo.Record{Value: []byte("2")})
	harness.Eventually(t, "the second output", func() bool {
		ends, _ := c.Admin.ListEndOffsets(t.Context(), "out")
		return ends["out"][0].Offset > 2
	})
	holder.Kill()
	harness.Eventually(t, "the commit", func() bool {
		committed, _ := c.Admin.FetchOffsets(t.Context(), "garnish-s")
		return committed["in"][0].At == 2
	})
	c.ok(holder.Resume(t.Context()))
	g.AwaitLog("see nothing past out-0 at offset 2")

	g.Stop()
	classpath, err := broker.Classpath(t.Context(), []byte(toolsPOM))
	c.ok(err)
	tool := func(arguments ...string) string {
		command := exec.CommandContext(t.Context(), "java", "-cp", classpath, "org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server", c.Brokers)
		command.Args = append(command.Args, arguments...)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	c.wantText(tool("find-hanging", "--topic", "out", "--partition", "0", "--max-transaction-timeout", "0"), "\nout ")
	tool("abort", "--topic", "out", "--partition", "0", "--start-offset", "2")
	// The group has committed the aborted record, so only a rewind brings it back.
	c.garnish(0, "run", "--until-end", design)
	aborted := len(c.Read("out"))
	c.garnish(0, "rewind", design, "--to", began.Format(time.RFC3339Nano), "--yes")
	c.garnish(0, "run", "--until-end", design)
	if outputs := c.Read("out"); aborted != 1 || len(outputs) != 2 || string(outputs[1].Value) != "2" {
		t.Errorf("there are %d outputs after the abort, and %d after the rewind", aborted, len(outputs))
	}
}

func TestOnlyTheVersionsThatLoseMarkersGetTheWarning(t *testing.T) {
	if os.Getenv("SOAK") == "" {
		t.Skip("set SOAK=1")
	}
	for version, loses := range map[string]bool{"4.2.2": false, "4.3.1": true, "4.4.0": true} {
		t.Run(version, func(t *testing.T) {
			_, k := harness.StartBroker(t, broker.Options{Version: version})
			c := &cluster{Kafka: k, t: t}
			design := c.design("s", "exactly_once_v2")
			for _, said := range []string{c.garnish(0, "check", "--connect", design).Stdout(), c.garnish(0, "run", "--until-end", design).Stderr()} {
				if strings.Contains(said, "replication factor of 1") != loses {
					t.Error(said)
				}
			}
		})
	}
}

const toolsPOM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>garnish</groupId><artifactId>test-tools</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies><dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>4.4.0</version></dependency></dependencies>
  <build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId><version>3.8.1</version></plugin></plugins></build>
</project>`
