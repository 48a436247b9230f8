// Command kafka runs Apache Kafka on loopback until it is interrupted or, given a
// command, for as long as that command runs with KAFKA_BROKERS set.
//
//	go run ./test/kafka -listen 127.0.0.1:9092
//	go run ./test/kafka go test -tags kafka ./test/...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/garnish/garnish/test/broker"
)

func main() {
	listen := flag.String("listen", "", "the broker's `address` (default: a free port on loopback)")
	flag.Parse()
	if err := run(*listen, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
		os.Exit(1)
	}
}

func run(listen string, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := broker.Start(ctx, broker.Options{Address: listen})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	fmt.Fprintln(os.Stderr, "Apache Kafka is at", b.Address)

	if len(command) > 0 {
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Env = append(os.Environ(), "KAFKA_BROKERS="+b.Address)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return cmd.Run()
	}
	select {
	case <-ctx.Done():
	case <-b.Process().Done():
	}
	if ctx.Err() == nil {
		return fmt.Errorf("the broker ended:\n%s", b.Process().Stderr())
	}
	return nil
}
