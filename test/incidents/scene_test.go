//go:build kafka && unix

package incidents_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/console"
	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/internal/warning"
	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/consoleclient"
	"github.com/garnish/garnish/test/harness"
	"github.com/garnish/garnish/test/process"
)

const (
	once   = "properties: {processing.guarantee: exactly_once_v2}\n"
	tenant = "7f3c9a52-1b7e-4c0d-9a41-52f0c8e6d3aa"
	apiKey = "key-4fe81a907c"
)

// site is a console, its Kafka, and the services "svc", "unset" and "echo".
type site struct {
	console  *harness.Garnish
	url      string
	settings map[string]string
	env      []string
	// brokers is nil in the playground.
	brokers        broker.Cluster
	kafkaProcesses func() []*process.Process
	// scenes has each scene by its name, for the service.
	scenes sync.Map
}

// event is what the sources hold.
type event struct {
	Scene  string `json:"scene"`
	N      int    `json:"n"`
	Amount int    `json:"amount"`
}

func newSite(t *testing.T) *site {
	s := &site{env: []string{"API_KEY=" + apiKey}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e event
		_ = json.NewDecoder(r.Body).Decode(&e)
		if found, _ := s.scenes.Load(e.Scene); found != nil {
			w.WriteHeader((*found.(*scene).status.Load())(e.N))
		}
		fmt.Fprint(w, "true")
	}))
	t.Cleanup(server.Close)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `[%q,%q,%q]`, r.Header.Get("X-Tenant"), r.URL.Query().Get("keywords"), r.Header.Get("X-Api-Key"))
	}))
	t.Cleanup(echo.Close)
	s.settings = map[string]string{}
	for name, settings := range map[string]map[string]string{
		"svc":   {"base-url": server.URL},
		"unset": {"base-url": server.URL, "auth-header": "X-Api-Key", "auth-value-env": "NOT_SET"},
		"echo":  {"base-url": echo.URL + "?keywords=running-shoes", "headers.X-Tenant": tenant, "auth-header": "X-Api-Key", "auth-value-env": "API_KEY"},
	} {
		settings["kind"] = "http-json"
		for key, value := range settings {
			s.settings["garnish.services."+name+"."+key] = value
		}
	}
	return s
}

// scene is one stream at a site. In its designs, NAME stands for its name.
type scene struct {
	*harness.Kafka
	site          *site
	t             *testing.T
	console       *harness.Garnish
	api           consoleclient.Client
	settings      map[string]string
	name, in, out string
	// status gives the service's status for a number.
	status atomic.Pointer[func(n int) int]
}

func (s *site) newScene(t *testing.T) *scene {
	name := harness.Name("s")
	c := &scene{
		Kafka: harness.Connect(t, s.settings["garnish.kafka.brokers"]), site: s, t: t, console: s.console, api: consoleclient.Client{TB: t, URL: s.url},
		settings: maps.Clone(s.settings), name: name, in: name + "-in", out: name + "-out",
	}
	c.answer(http.StatusOK)
	s.scenes.Store(name, c)
	c.CreateTopic(c.in, 2)
	t.Cleanup(func() { _, _ = c.api.Try("POST "+consoleclient.Base+"/streams/"+name+"/stop", "") })
	return c
}

func (s *scene) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) answer(status int) { s.status.Store(new(func(int) int { return status })) }

// The steps of chain.
const (
	repartition = "id: spread, type: repartition"
	ask         = "id: ask, type: enrich-service, service: svc, answer-field: a, on-failure: dead-letter, timeout: 1s"
)

// chain is the nodes of a design: the source, the steps, and the sink.
func chain(steps ...string) string {
	nodes, last := "nodes:\n  - {id: in, type: source, topic: NAME-in}\n", "in"
	for _, step := range append(steps, "id: out, type: sink, topic: NAME-out") {
		nodes += fmt.Sprintf("  - {%s, from: %s}\n", step, last)
		last, _, _ = strings.Cut(strings.TrimPrefix(step, "id: "), ",")
	}
	return nodes
}

func (s *scene) design(body string) string {
	return strings.ReplaceAll("version: 1\nname: NAME\n"+body, "NAME", s.name)
}

func (s *scene) internalTopic() string { return "garnish-" + s.name + "-spread-repartition" }

// deploy returns when the stream has left STARTING.
func (s *scene) deploy(body string) {
	s.t.Helper()
	s.api.Deploy(s.name, s.design(body))
	s.await("a start", func(stream console.Stream) bool { return stream.State != engine.Starting })
}

// do stops or starts the stream.
func (s *scene) do(operation string) {
	s.t.Helper()
	s.api.Must(http.StatusOK, "POST /streams/"+s.name+"/"+operation, "")
}

func (s *scene) await(what string, holds func(console.Stream) bool) console.Stream {
	s.t.Helper()
	return s.api.Await(s.name, what, holds)
}

// awaitWaiting waits for the state WAITING, with a cause that holds the text.
func (s *scene) awaitWaiting(text string) {
	s.t.Helper()
	s.await("to wait for "+text, func(stream console.Stream) bool {
		return stream.State == engine.Waiting && strings.Contains(stream.Waiting, text)
	})
}

func (s *scene) awaitNoLag() {
	s.t.Helper()
	s.await("no lag", func(stream console.Stream) bool { return stream.Lag != nil && *stream.Lag == 0 })
}

// awaitWarning requires a warning in REST, MCP, the metrics and the log, and returns its cause.
func (s *scene) awaitWarning(code string) (cause string) {
	s.t.Helper()
	s.await("the warning "+code, func(stream console.Stream) bool {
		i := slices.IndexFunc(stream.ActiveWarnings, func(w warning.Warning) bool { return w.Code == code && w.Remedy != "" })
		if i >= 0 {
			cause = stream.ActiveWarnings[i].Cause
		}
		return i >= 0
	})
	s.contains(s.api.MCP().Call("get_stream", fmt.Sprintf(`{"name":%q}`, s.name)), code)
	s.awaitMetric("garnish_stream_warning{", `code="`+code+`"`, "} 1")
	harness.Eventually(s.t, "the warning in the log", func() bool { return hasLine(s.console.Stderr(), s.name, code) })
	return cause
}

// awaitMetric waits for a line of the stream's that holds every part.
func (s *scene) awaitMetric(parts ...string) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint("the metric ", parts), func() bool {
		return hasLine(s.api.Raw(http.StatusOK, "GET /metrics", "").Body, append(parts, s.name)...)
	})
}

func hasLine(text string, parts ...string) bool {
	return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func (s *scene) contains(text string, parts ...string) {
	s.t.Helper()
	consoleclient.Contains(s.t, text, parts...)
}

// command gives garnish a design as a file, after the arguments.
func (s *scene) command(body string, arguments ...string) harness.Command {
	return harness.Command{Args: append(arguments, harness.WriteFile(s.t, "design.yaml", s.design(body))), Config: s.settings, Env: s.site.env}
}

// finish runs a design to the end of its input, and returns its log.
func (s *scene) finish(status int, body string) string {
	s.t.Helper()
	return harness.Run(s.t, status, s.command(body, "run", "--until-end")).Stderr()
}

func (s *scene) event(n int) *kgo.Record {
	value, _ := json.Marshal(event{Scene: s.name, N: n, Amount: 5})
	return &kgo.Record{Partition: int32(n % 2), Value: value}
}

// send writes the events with the numbers from from up to to.
func (s *scene) send(from, to int) {
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, s.event(n))
	}
	s.Produce(s.in, records...)
}

func (s *scene) events(records []*kgo.Record) (all []event) {
	for _, r := range records {
		all = append(all, consoleclient.As[event](s.t, string(r.Value)))
	}
	return all
}

// wantNumbers waits for the sink to hold each number from from up to to once, and nothing else.
func (s *scene) wantNumbers(from, to int) []event {
	s.t.Helper()
	s.Await(s.out, to-from)
	got := s.events(s.Read(s.out))
	slices.SortFunc(got, func(a, b event) int { return a.N - b.N })
	for i, e := range got {
		if e.N != from+i || len(got) != to-from {
			s.t.Fatalf("the sink does not hold the numbers from %d up to %d: %v", from, to, got)
		}
	}
	return got
}

// deadLetters gives the errors of the dead letters, once there are at least n.
func (s *scene) deadLetters(n int) (causes []string) {
	s.t.Helper()
	s.Await(s.name+"-dead-letter", n)
	for _, letter := range s.Read(s.name + "-dead-letter") {
		causes = append(causes, fmt.Sprintf("%s", letter.Headers))
	}
	if len(causes) != n {
		s.t.Fatalf("want %d dead letters, got %q", n, causes)
	}
	return causes
}

// leaveWaiting deploys a design whose service follows "spread", and lets n records gather there.
func (s *scene) leaveWaiting(body string, n int) {
	s.t.Helper()
	s.answer(http.StatusServiceUnavailable)
	s.send(0, n)
	s.deploy(body)
	s.Await(s.internalTopic(), n)
}
