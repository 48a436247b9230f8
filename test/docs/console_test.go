//go:build unix

package docs

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/garnish/garnish/internal/design"
)

const patience = 2 * time.Minute

// command runs without the developer's own settings, and is interrupted when ctx ends.
func command(ctx context.Context, folder, name string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, stderr := exec.CommandContext(ctx, name, args...), &bytes.Buffer{}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GARNISH_") })
	cmd.Dir, cmd.Stderr = folder, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	return cmd, stderr
}

// startPlayground returns the export lines that a reader is told to paste.
func startPlayground(t *testing.T) (exports string) {
	ctx, stop := context.WithTimeout(t.Context(), 3*patience)
	cmd, stderr := command(ctx, t.TempDir(), "garnish", "playground", "--listen", "127.0.0.1:0", "--broker-listen", "127.0.0.1:0")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	t.Cleanup(func() {
		stop()
		_ = cmd.Wait() // it reports the interruption
		if t.Failed() {
			t.Logf("the playground's log:\n%s", stderr)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "export ") {
			exports += line + "\n"
		} else if exports != "" {
			return exports
		}
	}
	t.Fatal("the playground printed no export lines")
	return ""
}

func TestConsoleBlocksPrintWhatTheyShow(t *testing.T) {
	exports := startPlayground(t)
	for _, p := range readPages(t) {
		if slices.ContainsFunc(p.blocks, func(b block) bool { return b.language == "console" }) {
			t.Run(p.path, func(t *testing.T) {
				t.Parallel()
				follow(t, p, exports)
			})
		}
	}
}

// follow does what the page says, from top to bottom, in a folder that holds only the examples.
func follow(t *testing.T, p page, exports string) {
	folder := t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(repository, "examples"))); err != nil {
		t.Fatal(err)
	}
	if strings.HasPrefix(p.path, "examples/") { // its reader works beside it
		folder = filepath.Join(folder, filepath.Dir(p.path))
	}
	for _, b := range p.blocks {
		if b.isDesign() && b.file == "" {
			if d, _ := design.Parse([]byte(b.text)); d != nil {
				b.file = d.Name + ".yaml"
			}
		}
		if b.file != "" {
			if err := os.WriteFile(filepath.Join(folder, b.file), []byte(b.text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if b.language != "console" {
			continue
		}
		for _, step := range prompt.Split(b.text, -1)[1:] {
			line, shown, _ := strings.Cut(step, "\n")
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			cmd, stderr := command(ctx, folder, "sh", "-c", exports+line)
			printed, err := cmd.Output()
			cancel()
			if err != nil || !outputPattern(shown).Match(printed) {
				t.Fatalf("$ %s\n%s%sended with %v; the page shows:\n%s", line, printed, stderr, err, shown)
			}
		}
	}
}

var prompt = regexp.MustCompile(`(?m)^\$ `)

func outputPattern(shown string) *regexp.Regexp {
	pattern := ""
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern += `(.*\n)*`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile(`\A` + pattern + `\z`)
}
