//go:build install

// Package install tries both ways to install Garnish, as a new user would.
package install

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/garnish/garnish/test/harness"
)

func TestArchive(t *testing.T) {
	const version = "v0.0.0-trial"
	dist, name := t.TempDir(), fmt.Sprintf("garnish-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	run(t, harness.Root(), "scripts/dist.sh", version, dist, runtime.GOOS+"/"+runtime.GOARCH)

	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, dist, name+".tar.gz")), name)
	if got := string(read(t, dist, "SHA256SUMS")); got != want {
		t.Errorf("SHA256SUMS is %q, want %q", got, want)
	}
	run(t, dist, "tar", "-xzf", name+".tar.gz")
	binary := filepath.Join(dist, name, "garnish")
	if got := run(t, dist, binary, "version"); !strings.Contains(got, version) {
		t.Errorf("garnish version printed %q", got)
	}
	if got := run(t, dist, "go", "version", "-m", binary); !strings.Contains(got, "CGO_ENABLED=0") {
		t.Errorf("the binary is not static:\n%s", got)
	}
	run(t, filepath.Join(dist, name), binary, "preview", "examples/telecom-metrics.yaml")
	tryPlayground(t, binary)
}

// TestGoInstall sees only what is committed, and so catches a file that the build needs and git ignores.
func TestGoInstall(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", harness.Root(), ".")
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/garnish")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	tryPlayground(t, filepath.Join(bin, "garnish"))
}

func tryPlayground(t *testing.T, binary string) {
	address := harness.FreeAddress(t)
	playground := harness.Start(t, harness.Command{Binary: binary, Args: []string{"playground", "--listen", address, "--broker-listen", "127.0.0.1:0"}})
	playground.AwaitLog(`"priority"`)   // from a table
	playground.AwaitLog(`"confidence"`) // from the service

	page, _ := get(t, "http://"+address+"/")
	script := regexp.MustCompile(`<script[^>]* src="(/[^"]+)"`).FindStringSubmatch(page)
	if script == nil {
		t.Fatalf("the console's page loads no script:\n%s", page)
	}
	if _, contentType := get(t, "http://"+address+script[1]); !strings.Contains(contentType, "javascript") {
		t.Errorf("%s is served as %s", script[1], contentType)
	}
	harness.Eventually(t, "the console to list a running stream", func() bool {
		streams, _ := get(t, "http://"+address+"/api/kafka-streams/streams")
		return strings.Contains(streams, `"RUNNING"`)
	})
	playground.Stop()
}

func get(t *testing.T, url string) (body, contentType string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, response.Status, err)
	}
	return string(content), response.Header.Get("Content-Type")
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}
