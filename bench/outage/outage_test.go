//go:build kafka

// Package outage measures a stream's memory while its service is down and its input grows.
//
//	KAFKA_BROKERS=127.0.0.1:9092 go test -tags kafka ./bench/outage -bench . -benchtime 1x -timeout 20m
package outage

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/harness"
)

var length = flag.Duration("outage", 10*time.Minute, "how long the service is down")

const (
	partitions = 6
	// The backlog is more than the stream takes in, so that its buffers are full from the start.
	backlog   = 100_000
	perSecond = 200
	mebibyte  = 1 << 20
)

const design = `version: 1
name: %s
nodes:
  - {id: in, type: source, topic: %s}
  - {id: ask, type: enrich-service, from: in, service: risk, answer-field: risk, on-failure: dead-letter}
  - {id: out, type: sink, from: ask, topic: %s}
`

func BenchmarkMemoryThroughAnOutage(b *testing.B) {
	var down atomic.Bool
	var attempts atomic.Int64
	down.Store(true)
	scorer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1); down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"score":1}`)
	}))
	defer scorer.Close()

	k := harness.Shared(b)
	name, in, out := harness.Name("outage"), k.Topic("payments", partitions), k.Topic("scored", partitions)
	sent := 0
	send := func(n int) {
		records := make([]*kgo.Record, n)
		for i := range records {
			records[i] = &kgo.Record{Partition: int32(sent % partitions), Value: fmt.Appendf(nil, `{"id":%d,"note":"%s"}`, sent, strings.Repeat("x", 525))}
			sent++
		}
		k.Produce(in, records...)
	}
	send(backlog)
	settings := k.Config()
	settings["garnish.services.risk.kind"], settings["garnish.services.risk.base-url"] = "http-json", scorer.URL
	g := harness.Start(b, harness.Command{Args: []string{"run", harness.WriteFile(b, "design.yaml", fmt.Sprintf(design, name, in, out))}, Config: settings})
	g.AwaitLog("WAITING")

	// The most that was resident in each tenth of the outage.
	var resident [10]float64
	attemptsBefore := attempts.Load()
	cpuBefore, _ := g.CPU()
	for start := time.Now(); ; time.Sleep(time.Second) {
		tenth := int(10 * time.Since(start) / *length)
		if tenth >= len(resident) {
			break
		}
		resident[tenth] = max(resident[tenth], residentMiB(b, g.PID()))
		send(perSecond)
	}
	cpu, _ := g.CPU()
	b.Logf("resident MiB in each tenth of %v: %.0f", *length, resident)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resident[0], "MiB-first-tenth")
	b.ReportMetric(resident[9], "MiB-last-tenth")
	b.ReportMetric(resident[9]/resident[0], "last/first")
	b.ReportMetric(float64(attempts.Load()-attemptsBefore)/length.Seconds(), "attempts/s")
	b.ReportMetric(100*(cpu-cpuBefore).Seconds()/length.Seconds(), "%CPU")

	down.Store(false)
	for done := int64(0); done < int64(sent); {
		before := done
		harness.Eventually(b, "the backlog to shrink", func() bool {
			time.Sleep(time.Second)
			done = 0
			for _, offset := range k.Committed("garnish-"+name, in) {
				done += offset
			}
			return done > before
		})
	}
	g.Stop()
	if written, dead := len(k.Read(out)), len(k.Read(name+"-dead-letter")); written != sent || dead > 0 {
		b.Fatalf("%d records gave %d outputs and %d dead letters", sent, written, dead)
	}
	b.ReportMetric(float64(sent), "records")
}

func residentMiB(b *testing.B, pid int) float64 {
	var size, pages int
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err == nil {
		_, err = fmt.Sscan(string(statm), &size, &pages)
	}
	if err != nil {
		b.Fatal(err)
	}
	return float64(pages*os.Getpagesize()) / mebibyte
}
