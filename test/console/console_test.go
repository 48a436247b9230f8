//go:build kafka

package console_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/garnish/garnish/internal/console"
	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/consoleclient"
	"github.com/garnish/garnish/test/harness"
)

func caughtUp(s console.Stream) bool { return s.State == engine.Running && s.Lag != nil && *s.Lag == 0 }

func TestTheLifeCycleKeepsOffsetsUntilADelete(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	s.config["garnish.log.format"] = "json"
	c, st := s.serve(t.TempDir()), s.newStream("life")
	path := "/streams/" + st.name
	produced := 0
	flows := func() {
		t.Helper()
		s.produce(st, produced, produced+10)
		produced += 10
		if written := s.awaitAll(st, produced); written != produced {
			t.Fatalf("%d records were written for %d", written, produced)
		}
		c.Await(st.name, "no lag", caughtUp)
	}
	c.Deploy(st.name, st.design)
	flows()
	c.Must(409, "PUT "+path, st.design)
	c.Must(200, "POST "+path+"/stop", "")
	c.Must(200, "POST "+path+"/start", "")
	flows()
	c.Must(200, "POST "+path+"/undeploy", "")
	c.Must(200, "PUT "+path, strings.Replace(st.design, "answer-field: risk", "answer-field: second", 1))
	c.Must(200, "POST "+path+"/deploy", "")
	flows()
	c.Must(200, "POST "+path+"/redeploy", strings.NewReplacer("answer-field: risk", "answer-field: third", "key: value.n", "key: value.n, partitions: 3").Replace(st.design))
	flows()
	contains(t, c.Must(200, "GET /topics/"+st.out+"/records?n=40", "").Body,
		`"big":9007199254740993,"risk":`, `"big":9007199254740993,"second":`, `"big":9007199254740993,"third":`)

	c.Must(204, "DELETE "+path, "")
	topics, topicsErr := s.Admin.ListTopics(t.Context())
	groups, groupsErr := s.Admin.ListGroups(t.Context())
	left := slices.DeleteFunc(append(topics.Names(), groups.Groups()...), func(name string) bool { return !strings.Contains(name, st.name) })
	if topicsErr != nil || groupsErr != nil || len(left) > 0 || !topics.Has(st.in) || !topics.Has(st.out) {
		t.Errorf("after the delete: %v are left (%v, %v)", left, topicsErr, groupsErr)
	}
	c.Deploy(st.name, st.design)
	s.Await(st.out, 2*produced) // a new stream reads from the start

	c.process.Stop()
	for line := range strings.Lines(c.process.Stderr()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, token) {
			t.Errorf("a log line is not JSON, or holds the token: %s", line)
		}
	}
}

// Kafka by default holds a new group's first rebalance for 3 s, and goes on holding it when every
// member has left. The shared broker does not.
func TestAStreamIsChangedAndDeletedWhileItsGroupIsStillForming(t *testing.T) {
	t.Parallel()
	_, k := harness.StartBroker(t, broker.Options{Properties: map[string]string{"group.initial.rebalance.delay.ms": "3000"}})
	s := newSite(t, k)
	c, st := s.serve(t.TempDir()), s.newStream("hasty")
	awaitJoin := func() {
		t.Helper()
		harness.Eventually(t, "a member", func() bool {
			groups, _ := s.Admin.DescribeGroups(t.Context(), "garnish-"+st.name)
			if now := c.Stream(st.name); now.State == engine.Waiting && strings.Contains(now.Waiting, "members") || now.Failure != nil {
				t.Fatalf("the stream is %s: %s %+v", now.State, now.Waiting, now.Failure)
			}
			return len(groups["garnish-"+st.name].Members) > 0
		})
	}
	c.Deploy(st.name, st.design)
	awaitJoin()
	c.Must(200, "POST /streams/"+st.name+"/redeploy", strings.ReplaceAll(st.design, "spread", "renamed"))
	awaitJoin()
	c.Must(204, "DELETE /streams/"+st.name, "")
}

func TestAfterASIGKILLTheStatesAreTheSame(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	c := s.serve(t.TempDir())
	running, stopped, failed, draft := s.newStream("running"), s.newStream("stopped"), s.newStream("failed"), s.newStream("draft")
	for _, st := range []stream{running, stopped, failed} {
		c.Deploy(st.name, st.design)
	}
	c.Must(201, "PUT /streams/"+draft.name, draft.design)
	c.Must(200, "POST /streams/"+stopped.name+"/stop", "")
	s.status.Store(http.StatusUnprocessableEntity)
	s.produce(failed, 0, 1)
	deployed := c.Stream(failed.name).Updated
	c.Await(failed.name, "its failure to be stored", func(now console.Stream) bool { return now.State == engine.Failed && now.Updated.After(deployed) })
	c.AwaitState(running.name, engine.Running)
	s.status.Store(http.StatusOK)

	c.process.Kill()
	c = s.serve(c.dir)
	s.produce(running, 0, 10)
	s.produce(stopped, 0, 10)
	s.awaitAll(running, 10)
	for st, want := range map[stream]engine.State{running: engine.Running, stopped: engine.Stopped, failed: engine.Failed, draft: engine.Undeployed} {
		contains(t, string(c.AwaitState(st.name, want).Design), "9007199254740993")
	}
	contains(t, c.Stream(failed.name).Failure.Message, "service 'risk': answered 422")
	if written := len(s.Read(stopped.out)) + len(s.Read(failed.out)); written > 0 {
		t.Errorf("the halted streams wrote %d records", written)
	}
	c.Must(200, "POST /streams/"+failed.name+"/start", "")
	s.awaitAll(failed, 1)
}

func TestTwoConsolesShareAStreamAndOneTakesOver(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	a, b, st := s.serve(t.TempDir()), s.serve(t.TempDir()), s.newStream("shared")
	a.Must(201, "PUT /streams/"+st.name, st.design)
	b.Must(200, "POST /streams/"+st.name+"/deploy", "")
	a.Await(st.name, "a partition each", func(now console.Stream) bool {
		return len(now.Instances) == 2 && len(now.Instances[0].Partitions[st.in]) == 1 && len(now.Instances[1].Partitions[st.in]) == 1
	})
	s.produce(st, 0, 100)
	for _, c := range []served{a, b} {
		c.Await(st.name, "the whole count", func(now console.Stream) bool { return now.Nodes[3].Counts.Out == 100 && caughtUp(now) })
		contains(t, c.Raw(200, "GET /metrics", "").Body, `garnish_node_in_total{node="in",stream="`+st.name+`"} 50`)
	}

	a.process.Kill()
	s.produce(st, 100, 200)
	s.awaitAll(st, 200)
	survivor := consoleclient.As[console.Info](t, b.Must(200, "GET /console", "").Body).Instance
	b.Await(st.name, "one instance with both partitions", func(now console.Stream) bool {
		return len(now.Instances) == 1 && now.Instances[0].ID == survivor && len(now.Instances[0].Partitions[st.in]) == 2
	})

	// A redeploy on one console reaches the other, and no record goes through the old design after it.
	a = s.serve(a.dir)
	b.Await(st.name, "two instances again", func(now console.Stream) bool { return len(now.Instances) == 2 && caughtUp(now) })
	b.Must(200, "POST /streams/"+st.name+"/redeploy", strings.Replace(st.design, "answer-field: risk", "answer-field: second", 1))
	before := len(s.Read(st.out))
	s.produce(st, 200, 220)
	s.awaitAll(st, 220)
	for _, rec := range s.Read(st.out)[before:] {
		contains(t, string(rec.Value), `"second"`)
	}
	a.Must(204, "DELETE /streams/"+st.name, "")
	b.Must(404, "GET /streams/"+st.name, "")
}

func TestAnOutageOfKafkaIsWaitedOut(t *testing.T) {
	t.Parallel()
	_, k, proxy := harness.StartBrokerBehindProxy(t, "")
	s := newSite(t, k)
	s.config["garnish.kafka.brokers"] = proxy.Address
	c, st := s.serve(t.TempDir()), s.newStream("outage")
	c.Deploy(st.name, st.design)
	c.AwaitState(st.name, engine.Running)

	proxy.Cut()
	harness.Eventually(t, "/readyz to fail", func() bool {
		reply, _ := c.Try("GET /readyz", "")
		return reply.Status == http.StatusServiceUnavailable
	})
	c.Raw(200, "GET /healthz", "")
	c.Must(200, "POST /preview", st.design)
	if during := c.Stream(st.name); during.Lag != nil || !during.Deployed {
		t.Errorf("during the outage: %+v", during.StreamSummary)
	}
	contains(t, c.Must(503, "POST /streams/"+st.name+"/stop", "").Body, "Kafka")

	proxy.Mend()
	c.AwaitReady()
	s.produce(st, 0, 10)
	s.awaitAll(st, 10)
	c.Must(200, "POST /streams/"+st.name+"/stop", "")
	c.process.Stop()
}

func TestServeRefusesToStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	refused := func(dir, cause string, env ...string) {
		t.Helper()
		contains(t, harness.Run(t, 1, harness.Command{Args: []string{"serve"}, Config: s.config, Dir: dir, Env: env}).Stderr(), cause)
	}
	refused("", "unset or empty")
	refused(s.serve(t.TempDir()).dir, "another console is using it", "CONSOLE_TOKEN=x", "GARNISH_CONSOLE_LISTEN=127.0.0.1:0")
	delete(s.config, "garnish.console.token-env")
	refused("", "needs a token", "GARNISH_CONSOLE_LISTEN=0.0.0.0:0")
}

func TestRunServesHealthAndMetrics(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	st, address := s.newStream("single"), harness.FreeAddress(t)
	process := harness.Start(t, harness.Command{
		Args: []string{"run", harness.WriteFile(t, "design.yaml", st.design), "--listen", address}, Config: s.config, Env: []string{"CONSOLE_TOKEN=" + token},
	})
	stranger := consoleclient.Client{TB: t, URL: "http://" + address}
	stranger.AwaitReady()
	stranger.Raw(401, "GET /metrics", "")
	s.produce(st, 0, 10)
	c := consoleclient.Client{TB: t, URL: stranger.URL, Token: token}
	harness.Eventually(t, "the records in the metrics", func() bool {
		metrics := c.Raw(200, "GET /metrics", "").Body
		return strings.Contains(metrics, `garnish_node_out_total{node="out",stream="`+st.name+`"} 10`) &&
			strings.Contains(metrics, `garnish_stream_lag{stream="`+st.name+`"} 0`)
	})
	c.Must(404, "GET /streams", "")
	process.Stop()
}
