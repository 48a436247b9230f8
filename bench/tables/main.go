// Command tables measures what large tables cost: memory a row, start-up from a checkpoint, the
// event rate on disk, and the shares of three processes. It runs the real binary on Apache Kafka,
// and reads memory from /proc, so it needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/garnish/garnish/test/broker"
)

type flags struct {
	binary, brokers, parts  string
	rows, largeRows, events int
}

func main() {
	var f flags
	flag.StringVar(&f.binary, "binary", "bin/garnish", "the build to measure")
	flag.StringVar(&f.brokers, "brokers", "", "a running Kafka to use, in place of one of its own")
	flag.StringVar(&f.parts, "parts", "memory,disk,shares", "what to measure")
	flag.IntVar(&f.rows, "rows", 1_000_000, "rows of the smaller table")
	flag.IntVar(&f.largeRows, "large-rows", 10_000_000, "rows of the larger table")
	flag.IntVar(&f.events, "events", 1_000_000, "events for the event rate")
	flag.Parse()
	if err := run(f); err != nil {
		log.Fatal(err)
	}
}

func run(f flags) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if f.brokers == "" {
		own, err := broker.Start(ctx, broker.Options{Tuned: true})
		if err != nil {
			return err
		}
		defer own.Close()
		f.brokers = own.Address
	}
	b, err := newBench(ctx, f)
	if err != nil {
		return err
	}
	defer b.close()
	parts := map[string]func() error{"memory": b.memory, "disk": b.disk, "shares": b.shares}
	for name := range strings.SplitSeq(f.parts, ",") {
		if parts[name] == nil {
			return fmt.Errorf("-parts: '%s' is not memory, disk or shares", name)
		}
		if err := parts[name](); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func judge(figure, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	fmt.Printf("  %-62s target: %-22s %s\n", figure, target, verdict)
}
