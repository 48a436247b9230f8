package playground

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/garnish/garnish/examples"
	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/preview"
	"github.com/garnish/garnish/internal/service"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestExamplesAreCleanAndPassTheirTests(t *testing.T) {
	services := service.Declarations{declareSeverity("http://127.0.0.1:9")}
	for _, file := range must(fs.Glob(examples.Files, "*.yaml")) {
		d, problems := design.Parse(must(examples.Files.ReadFile(file)))
		problems = append(problems, plan.Check(d, plan.Facts{Services: services, HasRegistry: true}).Problems...)
		if len(problems) > 0 || len(d.Tests) == 0 || d.Name+".yaml" != file {
			t.Errorf("%s, named %s, has %d tests and the problems %v", file, d.Name, len(d.Tests), problems)
		}
		for _, result := range preview.RunTests(t.Context(), d, services) {
			if !result.Passed {
				t.Errorf("%s: %s: %v", file, result.Name, result.Failures)
			}
		}
	}
}

func TestSeverityAnswersByKeywordInAnyJSON(t *testing.T) {
	for body, want := range map[string]string{
		`{"text":"heap overflow in the parser"}`:           `{"severity":"high","confidence":0.8}`,
		`[1e999,{"a":["a leak","Remote Code Execution"]}]`: `{"severity":"critical","confidence":0.9}`,
		`"Memory LEAK"`:   `{"severity":"medium","confidence":0.7}`,
		`{"overflow":12}`: `{"severity":"low","confidence":0.5}`,
		`not JSON`:        "POST any JSON. This service is " + standInNotice + ".",
	} {
		synctest.Test(t, func(t *testing.T) {
			reply, start := httptest.NewRecorder(), time.Now()
			serveSeverity(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)))
			if got := strings.TrimSpace(reply.Body.String()); got != want || reply.Code == http.StatusOK && time.Since(start) != 100*time.Millisecond {
				t.Errorf("%s got %s after %v, want %s", body, got, time.Since(start), want)
			}
		})
	}
}

func TestRegistryKeepsItsIDs(t *testing.T) {
	file := filepath.Join(t.TempDir(), "registry.json")
	start := func() *sr.Client {
		server := httptest.NewServer(must(openRegistry(file)))
		t.Cleanup(server.Close)
		return must(sr.NewClient(sr.URLs(server.URL)))
	}
	ctx, client := t.Context(), start()
	gone := must(client.CreateSchema(ctx, "gone", sr.Schema{Schema: `"int"`}))
	must(client.DeleteSubject(ctx, "gone", sr.SoftDelete))
	mine := must(client.CreateSchema(ctx, "mine", sr.Schema{Schema: `"string"`}))
	size := must(os.Stat(file)).Size()
	must(client.CreateSchema(ctx, "mine", sr.Schema{Schema: `"string"`}))
	if must(os.Stat(file)).Size() != size {
		t.Error("a schema that was registered again was kept again")
	}

	client = start()
	if got := must(client.SchemaByID(ctx, mine.ID)); got.Schema != `"string"` || mine.ID == gone.ID {
		t.Errorf("id %d is now %s", mine.ID, got.Schema)
	}
	if got := strings.Join(must(client.Subjects(ctx)), " "); got != "findings-rated-value findings-value mine orders-enriched-value orders-value" {
		t.Errorf("the subjects are %s", got)
	}
}

func TestNewerOrDamagedDataIsRefusedUntilReset(t *testing.T) {
	for state, want := range map[string]string{`{"format": 2, "deployed": {}}`: "has format 2", `{"format"`: "cannot be read"} {
		dir := t.TempDir()
		f := must(openFolder(dir, false))
		if _, err := openFolder(dir, true); err == nil || !strings.Contains(err.Error(), "another playground") {
			t.Errorf("a folder in use gave %v", err)
		}
		f.close()
		if err := os.WriteFile(f.kept("state.json"), []byte(state), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := openFolder(dir, false); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--reset") {
			t.Errorf("%s gave %v", state, err)
		}
		must(openFolder(dir, true)).close()
	}
}
