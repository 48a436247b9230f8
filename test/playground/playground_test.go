//go:build unix

// Package playground uses `garnish playground` as a newcomer would. It needs only Go.
package playground

import (
	"archive/zip"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/garnish/garnish/test/harness"
)

const streams = "/api/kafka-streams/streams/"

type playground struct {
	*harness.Garnish
	t                *testing.T
	console, brokers string
}

func start(t *testing.T, dir string, flags ...string) *playground {
	g := harness.Start(t, harness.Command{
		Args: append([]string{"playground", "--listen", "127.0.0.1:0", "--broker-listen", "127.0.0.1:0"}, flags...),
		Dir:  dir,
		// The user's own Kafka is secured, and is not there.
		Config: map[string]string{
			"garnish.kafka.brokers": "127.0.0.1:9", "garnish.kafka.tls.enabled": "true",
			"garnish.services.mine.kind": "http-json", "garnish.services.mine.base-url": "http://127.0.0.1:9",
		},
	})
	g.AwaitLog("tail my-output")
	address := func(label string) string {
		return regexp.MustCompile(`(?m)^  ` + label + ` +(\S+)`).FindStringSubmatch(g.Stdout())[1]
	}
	return &playground{Garnish: g, t: t, console: address("Console"), brokers: address("Kafka")}
}

func (p *playground) call(method, path, body string, want int) string {
	p.t.Helper()
	request, _ := http.NewRequestWithContext(p.t.Context(), method, p.console+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != want/100 {
		p.t.Fatalf("%s %s: %d %s %v", method, path, response.StatusCode, reply, err)
	}
	return string(reply)
}

// awaitNewRecords requires that the stream is taking the collector's records through.
func (p *playground) awaitNewRecords(topics ...string) {
	k := harness.Connect(p.t, p.brokers)
	before := map[string]int{}
	for _, topic := range topics {
		before[topic] = len(k.Read(topic))
	}
	for topic, n := range before {
		k.Await(topic, n+1)
	}
}

func wantLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

var enriched = []string{
	`metrics-enriched +{"instance":"KC-\d".*"tags":{"region":"\w+","priority":`,
	`events-enriched +{"InstanceName":.*"priority":`,
	`topology-enriched +{"ID":.*"tags":{"priority":`,
	`cves-urgent +{"id":"CVE-.*"decision":{"severity":"(high|critical)"`,
	`orders-enriched +{"id":90071992547\d{5},.*"amount":\d+\.99,.*"delivery":{`,
	`findings-rated +{"id":\d+,.*"severity":"\w+"}`,
}

func TestFirstStartAndThePrintedCommands(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "it's $my folder")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	p := start(t, dir)
	wantLines(t, p.Stdout(), append(enriched, "'severity', a stand-in")...)
	wantLines(t, p.call("GET", "/api/kafka-streams/enrich-services", "", 200), `"mine"`, `"severity"`)

	_, commands, _ := strings.Cut(p.Stdout(), "in another terminal:\n")
	shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", commands)
	shell.Dir = filepath.Dir(harness.WriteFile(t, "application.properties", "garnish.kafka.tls.enabled=true"))
	shell.Env = []string{"PATH=/usr/bin:/bin"}
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	wantLines(t, string(output), `"text": ?"heap overflow in the parser","rating":{"severity":"high","confidence":0.8}`, `"rating":{"severity":"low"`)
	p.Stop()
	if log := p.Stderr(); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
		t.Errorf("the log is not quiet:\n%s", log)
	}
}

func TestChangesOutliveARestartButNotAReset(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir)
	var stream struct{ Design json.RawMessage }
	if err := json.Unmarshal([]byte(p.call("GET", streams+"telecom-metrics", "", 200)), &stream); err != nil {
		t.Fatal(err)
	}
	p.call("POST", streams+"telecom-metrics/redeploy", strings.Replace(string(stream.Design), "metrics-enriched", "my-metrics", 1), 200)
	p.call("POST", streams+"telecom-events/undeploy", "", 200)
	p.call("DELETE", streams+"telecom-events", "", 200)
	p.call("POST", streams+"telecom-topology/undeploy", "", 200)

	for _, end := range []func(*playground){(*playground).Stop, (*playground).Kill} {
		end(p)
		p = start(t, dir)
		p.call("GET", streams+"telecom-events", "", 404)
		wantLines(t, p.call("GET", streams+"telecom-topology", "", 200), `"UNDEPLOYED"`)
		p.awaitNewRecords("my-metrics", "orders-enriched", "findings-rated")
	}

	p.Stop()
	mine := filepath.Join(dir, "garnish-data", "playground", "my-design.yaml")
	if err := os.WriteFile(mine, []byte("edited"), 0o600); err != nil {
		t.Fatal(err)
	}
	p = start(t, dir, "--reset")
	wantLines(t, p.call("GET", streams+"telecom-metrics", "", 200), "metrics-enriched")
	p.call("GET", streams+"telecom-events", "", 200)
	if text, err := os.ReadFile(mine); string(text) != "edited" {
		t.Errorf("the user's design is now %q, %v", text, err)
	}
}

func TestDataOfFormat1Opens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kept, err := zip.OpenReader("testdata/format-1/kept.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer kept.Close()
	if err := os.CopyFS(filepath.Join(dir, "garnish-data", "playground", "kept"), kept); err != nil {
		t.Fatal(err)
	}
	p := start(t, dir)
	wantLines(t, p.call("GET", streams+"telecom-events", "", 200), `"UNDEPLOYED"`)
	if n := len(harness.Connect(t, p.brokers).Read("my-input")); n != 3 {
		t.Errorf("my-input holds %d records, want 3", n)
	}
	p.awaitNewRecords("orders-enriched")
}

func TestBusyPortNamesItsFlag(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for busy, other := range map[string]string{"--listen": "--broker-listen", "--broker-listen": "--listen"} {
		g := harness.Run(t, 1, harness.Command{Args: []string{"playground", busy, taken.Addr().String(), other, "127.0.0.1:0"}})
		wantLines(t, g.Stderr(), "address already in use.* "+busy)
	}
}
