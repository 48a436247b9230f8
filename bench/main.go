// Command bench measures Garnish beside a plain copy, Kafka Streams and Flink.
// docs/performance.md describes the method. It needs Linux.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

const usage = `Usage: bench COMMAND [FLAGS]

  run     Measure, add the results to a file, and print the report
  report  Print the report of a results file, and draw its chart
  copy    Copy one topic to another (the floor; run starts it)

"bench COMMAND -h" lists the flags.`

func main() {
	commands := map[string]func(context.Context, []string) error{"run": runCommand, "report": reportCommand, "copy": copyCommand}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands[os.Args[1]](ctx, os.Args[2:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
