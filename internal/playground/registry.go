package playground

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/garnish/garnish/examples"
)

// registry is a schema registry that outlives the process. Records in the broker name their
// schemas by id, so the ids must come out the same at the next start: the requests that
// changed the registry are kept, and played again in order.
type registry struct {
	fake http.Handler
	file string

	mu      sync.Mutex
	changes []change
}

type change struct {
	Method string `json:"method"`
	Target string `json:"target"`
	Body   string `json:"body"`
}

func openRegistry(file string) (*registry, error) {
	r := &registry{fake: srfake.NewRegistry().Handler(), file: file}
	text, err := os.ReadFile(file) //nolint:gosec // The playground's own file.
	if errors.Is(err, fs.ErrNotExist) {
		return r, r.registerExamples()
	}
	if err == nil {
		err = json.Unmarshal(text, &r.changes)
	}
	for _, c := range r.changes {
		if reply := r.play(c); reply.Code != http.StatusOK {
			return nil, fmt.Errorf("the registry answered %d to %s %s", reply.Code, c.Method, c.Target)
		}
	}
	return r, err
}

// registerExamples runs at the first start only, since the user may since have changed those subjects.
func (r *registry) registerExamples() error {
	files, err := fs.Glob(examples.Files, "schemas/*")
	for _, file := range files {
		text, _ := examples.Files.ReadFile(file)
		schema := sr.Schema{Schema: string(text)}
		if path.Ext(file) == ".proto" {
			schema.Type = sr.TypeProtobuf
		}
		body, _ := json.Marshal(schema)
		c := change{http.MethodPost, "/subjects/" + strings.TrimSuffix(path.Base(file), path.Ext(file)) + "/versions", string(body)}
		if reply := r.play(c); reply.Code != http.StatusOK {
			return fmt.Errorf("%s: %s", file, reply.Body)
		}
		r.changes = append(r.changes, c)
	}
	return errors.Join(err, writeJSON(r.file, r.changes))
}

func (r *registry) play(c change) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	request, err := http.NewRequest(c.Method, c.Target, strings.NewReader(c.Body)) //nolint:noctx // It never leaves the process.
	if err != nil {
		reply.WriteHeader(http.StatusBadRequest)
		return reply
	}
	request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	r.fake.ServeHTTP(reply, request)
	return reply
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	registers := request.Method == http.MethodPost && strings.HasPrefix(request.URL.Path, "/subjects/") && strings.HasSuffix(request.URL.Path, "/versions")
	if !registers && request.Method != http.MethodPut && request.Method != http.MethodDelete {
		r.fake.ServeHTTP(w, request)
		return
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	c := change{request.Method, request.URL.RequestURI(), string(body)}
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := r.play(c)
	if reply.Code == http.StatusOK && !r.repeats(c) {
		r.changes = append(r.changes, c)
		if err := writeJSON(r.file, r.changes); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// repeats spots a schema that is registered again, as producers do at every start.
func (r *registry) repeats(c change) bool {
	for _, earlier := range slices.Backward(r.changes) {
		if earlier == c || earlier.Method != http.MethodPost {
			return earlier == c && c.Method == http.MethodPost
		}
	}
	return false
}
