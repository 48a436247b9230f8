package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/garnish/garnish/test/process"
)

// binaryVariable names a binary that is already built, as make does to build it once for all suites.
const binaryVariable = "GARNISH_BINARY"

var build = sync.OnceValues(func() (string, error) {
	if built := os.Getenv(binaryVariable); built != "" {
		return built, nil
	}
	// Not bin/garnish, which is built as it is shipped, and which the benchmarks measure.
	binary := filepath.Join(Root(), "bin", "test", "garnish")
	cmd := exec.Command("go", "build", "-o", binary, "./cmd/garnish")
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build garnish: %w\n%s", err, output)
	}
	return binary, nil
})

// Binary gives the path of garnish, built from this checkout.
func Binary(tb testing.TB) string {
	tb.Helper()
	binary, err := build()
	must(tb, err)
	return binary
}

// Command is one invocation of garnish.
type Command struct {
	Args []string
	// Config holds settings by their whole key, such as garnish.kafka.brokers.
	// Kafka.Config gives a start.
	Config map[string]string
	// Env holds NAME=value pairs. No GARNISH_ variable is inherited.
	Env []string
	// Dir is the working folder, and so holds the default data-dir. The default is a new one.
	Dir   string
	Stdin string
	// Binary is another build to run in place of this checkout's.
	Binary string
}

// Garnish is a running command. Its log is shown if the test fails.
type Garnish struct {
	*process.Process
	tb testing.TB
}

// Start starts a command, to be killed when the test ends.
func Start(tb testing.TB, c Command) *Garnish {
	tb.Helper()
	if c.Binary == "" {
		c.Binary = Binary(tb)
	}
	cmd := exec.Command(c.Binary, c.Args...)
	if c.Config != nil {
		var file strings.Builder
		for key, value := range c.Config {
			fmt.Fprintf(&file, "%s=%s\n", key, strings.ReplaceAll(value, `\`, `\\`))
		}
		cmd.Args = append(cmd.Args, "--config", WriteFile(tb, "application.properties", file.String()))
	}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GARNISH_") }), c.Env...)
	cmd.Dir = cmp.Or(c.Dir, tb.TempDir())
	cmd.Stdin = strings.NewReader(c.Stdin)
	p, err := process.Start(cmd)
	must(tb, err)
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			tb.Logf("garnish %s (process %d):\n%s", strings.Join(c.Args, " "), p.PID(), lastWords(p.Stderr()))
		}
	})
	return &Garnish{Process: p, tb: tb}
}

var crash = regexp.MustCompile(`(?m)^(panic|fatal error): `)

// lastWords is the end of a log. After a crash that is the cause, and not the last of the stacks.
func lastWords(log string) string {
	const most = 8000
	if at := crash.FindStringIndex(log); at != nil {
		log = log[:min(len(log), at[0]+most/2)]
	}
	return log[max(0, len(log)-most):]
}

// Run runs a command to its end, which must be the exit code want.
func Run(tb testing.TB, want int, c Command) *Garnish {
	tb.Helper()
	g := Start(tb, c)
	if got := g.Wait(); got != want {
		tb.Fatalf("garnish %s: exit code %d, want %d", strings.Join(c.Args, " "), got, want)
	}
	return g
}

// Wait gives the exit code of a command that ends by itself.
func (g *Garnish) Wait() int {
	g.tb.Helper()
	select {
	case <-g.Done():
	case <-time.After(Patience):
		g.tb.Fatal("gave up waiting for garnish to end")
	}
	return g.ExitCode()
}

// Stop sends SIGTERM and requires a clean end.
func (g *Garnish) Stop() {
	g.tb.Helper()
	if code := g.Process.Stop(Patience); code != 0 {
		g.tb.Fatalf("garnish stopped with exit code %d", code)
	}
}

// AwaitLog waits until standard error or output holds text.
func (g *Garnish) AwaitLog(text string) {
	g.tb.Helper()
	printed := func() bool { return strings.Contains(g.Stderr(), text) || strings.Contains(g.Stdout(), text) }
	Eventually(g.tb, fmt.Sprintf("garnish to print %q", text), func() bool {
		select {
		case <-g.Done():
			if !printed() {
				g.tb.Fatalf("garnish ended with exit code %d before printing %q", g.ExitCode(), text)
			}
		default:
		}
		return printed()
	})
}
