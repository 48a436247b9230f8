package deploy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/garnish/garnish/internal/config"
)

// settings gives the lines of a file that match, as NAME=value.
func settings(t *testing.T, file, pattern string) []string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(string(content), -1) {
		found = append(found, match[1]+"="+match[2])
	}
	if len(found) == 0 {
		t.Fatalf("%s holds no settings", file)
	}
	return found
}

func TestTheManifestsHoldValidSettings(t *testing.T) {
	image := settings(t, "Dockerfile", `^ENV (\w+)=(.*)$`)
	properties := filepath.Join(t.TempDir(), "application.properties")
	lines := settings(t, "kubernetes.yaml", `^ +(garnish\.\S+?)=(.*)$`)
	if err := os.WriteFile(properties, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		file    string
		environ []string
		broker  string
	}{
		"Compose":    {"", settings(t, "compose.yaml", `^ +(GARNISH_\w+): (.*)$`), "kafka:19092"},
		"Kubernetes": {properties, nil, "kafka.example.com:9093"},
	} {
		loaded, warnings, err := config.Load(c.file, append(c.environ, image...))
		if err != nil || len(warnings) > 0 {
			t.Fatalf("%s: %v %q", name, err, warnings)
		}
		if loaded.DataDir != "/data" || loaded.Console.TokenEnv != "CONSOLE_TOKEN" || loaded.Kafka.Brokers[0] != c.broker {
			t.Errorf("%s: got %+v", name, loaded)
		}
	}
}
