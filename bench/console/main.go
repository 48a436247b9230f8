// Command console measures the real binary's console: how long a preview takes over HTTP, and what
// deployed streams cost while no record arrives. It exits with 1 if a figure misses its target.
//
//	go run ./bench/console
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/harness"
	"github.com/garnish/garnish/test/process"
)

const (
	previewTarget = 20 * time.Millisecond
	memoryTarget  = 400e6
	// cpuTarget is "next to no CPU", as a share of one core.
	cpuTarget = 0.05
)

var (
	brokers  = flag.String("brokers", "", "use this Kafka, and leave topics on it (default: start Apache Kafka)")
	previews = flag.Int("previews", 500, "previews to time")
	streams  = flag.Int("streams", 50, "idle streams")
	idle     = flag.Duration("idle", 30*time.Second, "how long to watch them")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *brokers == "" {
		kafka, err := broker.Start(ctx, broker.Options{})
		if err != nil {
			return err
		}
		defer kafka.Close()
		*brokers = kafka.Address
	}
	dir, err := os.MkdirTemp("", "garnish-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	garnish, c, err := serve(ctx, dir)
	if err != nil {
		return err
	}
	defer garnish.Stop(time.Minute)
	if err := c.awaitRunning(ctx, 0); err != nil {
		return fmt.Errorf("%w\n%s", err, garnish.Stderr())
	}
	return errors.Join(measurePreviews(ctx, c), measureIdling(ctx, c, garnish))
}

func serve(ctx context.Context, dir string) (*process.Process, client, error) {
	binary := filepath.Join(dir, "garnish")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", binary, "./cmd/garnish")
	build.Dir, build.Stderr, build.Env = harness.Root(), os.Stderr, append(os.Environ(), "CGO_ENABLED=0")
	if err := build.Run(); err != nil {
		return nil, client{}, err
	}
	addresses, err := process.FreeAddresses(2)
	if err != nil {
		return nil, client{}, err
	}
	command := exec.Command(binary, "serve")
	command.Dir, command.Env = dir, []string{
		"GARNISH_KAFKA_BROKERS=" + *brokers, "GARNISH_CONSOLE_NAME=" + harness.Name("bench"), "GARNISH_CONSOLE_LISTEN=" + addresses[0],
		"GARNISH_SERVICES_RISK_KIND=http-json", "GARNISH_SERVICES_RISK_BASEURL=http://" + addresses[1], // nothing calls it
	}
	garnish, err := process.Start(command)
	return garnish, client{"http://" + addresses[0] + "/api/kafka-streams"}, err
}

func measurePreviews(ctx context.Context, c client) error {
	design := previewDesign()
	var times []time.Duration
	for range *previews {
		began := time.Now()
		reply, err := c.do(ctx, "POST", "/preview", design)
		times = append(times, time.Since(began))
		if err == nil {
			err = verifyPreview(reply)
		}
		if err != nil {
			return err
		}
	}
	first := times[0]
	slices.Sort(times)
	median := times[len(times)/2]
	milliseconds := func(d time.Duration) float64 { return 1000 * d.Seconds() }
	fmt.Printf("preview of %d records through %d nodes, traced: median %.1f ms, p99 %.1f ms, first %.1f ms (target: median under %s)\n",
		previewRecords, previewNodes, milliseconds(median), milliseconds(times[len(times)*99/100]), milliseconds(first), previewTarget)
	if median >= previewTarget {
		return errors.New("the preview misses its target")
	}
	return nil
}

func measureIdling(ctx context.Context, c client, garnish *process.Process) error {
	alone, err := cpuShare(ctx, garnish, *idle/3)
	if err != nil {
		return err
	}
	if err := deployIdleStreams(ctx, c, *streams); err != nil {
		return err
	}
	const settling = 15 * time.Second // first checkpoints, and the last measurements of lag
	if err := pause(ctx, settling); err != nil {
		return err
	}
	share, err := cpuShare(ctx, garnish, *idle)
	memory, memoryErr := garnish.PeakMemory()
	if err := errors.Join(err, memoryErr, c.awaitRunning(ctx, *streams)); err != nil {
		return err
	}
	fmt.Printf("%d idle streams: peak memory %.0f MB (target: under %.0f), CPU %.1f%% of a core (target: under %.0f%%; with no stream: %.1f%%)\n",
		*streams, float64(memory)/1e6, memoryTarget/1e6, 100*share, 100*cpuTarget, 100*alone)
	if memory >= memoryTarget || share >= cpuTarget {
		return errors.New("the idle streams miss a target")
	}
	return nil
}

func cpuShare(ctx context.Context, of *process.Process, over time.Duration) (float64, error) {
	before, err := of.CPU()
	if err = errors.Join(err, pause(ctx, over)); err != nil {
		return 0, err
	}
	after, err := of.CPU()
	return (after - before).Seconds() / over.Seconds(), err
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
