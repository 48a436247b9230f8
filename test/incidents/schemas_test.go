//go:build kafka && unix

package incidents_test

import (
	"encoding/binary"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/harness"
)

func newRegistry(t *testing.T) *srfake.Registry {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	return registry
}

// ownRegistry gives the scene a registry that it may break, and a console that uses it.
func (s *scene) ownRegistry() *srfake.Registry {
	registry := newRegistry(s.t)
	s.settings["garnish.schema-registry.url"] = registry.URL()
	s.console, s.api.URL = serve(s.t, s.settings, s.site.env, s.name)
	return registry
}

func framed(id int, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), payload...)
}

func readAs(serde, body string) string {
	return strings.Replace(body, "NAME-in", "NAME-in, value-serde: "+serde, 1)
}

func schemaPanics(s *scene) {
	registry, err := sr.NewClient(sr.URLs(s.settings["garnish.schema-registry.url"]))
	s.ok(err)
	odd, err := registry.CreateSchema(s.t.Context(), s.in+"-value", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package google.protobuf;
		message M { Timestamp at = 1; } message Timestamp { string other = 1; }`})
	s.ok(err)
	s.deploy("on-error: dead-letter\n" + readAs("protobuf", chain()))
	s.Produce(s.in, &kgo.Record{Value: framed(odd.ID, 0, 0x0a, 0)}, &kgo.Record{Value: framed(odd.ID, 0)})
	s.contains(s.deadLetters(1)[0], "made its library fail")
	s.Await(s.out, 1)
}

func subjectIsDown(s *scene) {
	registry, free := s.ownRegistry(), s.site.newScene(s.t)
	free.api = s.api
	registry.SeedSchema(s.in+"-value", 1, 1, sr.Schema{Schema: `"int"`})
	registry.SeedSchema(free.in+"-value", 1, 2, sr.Schema{Schema: `"long"`})
	var down atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		fails := down.Load() && strings.HasSuffix(r.URL.Path, "/ids/1")
		if fails {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return fails
	})
	s.deploy(readAs("avro", chain()))
	free.deploy(readAs("avro", chain()))
	down.Store(true)
	s.Produce(s.in, &kgo.Record{Value: framed(1, 2)})
	s.awaitWaiting("the schema registry answered 503")
	free.Produce(free.in, &kgo.Record{Value: framed(2, 2)})
	free.Await(free.out, 1)
	if state := free.api.Stream(free.name).State; state != engine.Running {
		s.t.Errorf("the other stream is %s", state)
	}
	down.Store(false)
	s.Await(s.out, 1)
}

func rowSchemaUnknown(s *scene) {
	registry := s.ownRegistry()
	s.CreateTopic(s.rowsTopic(), 1, "cleanup.policy=compact")
	// The row is {"key": 0, "data": {"row": 7}}.
	s.Produce(s.rowsTopic(), &kgo.Record{Key: []byte("0"), Value: framed(41, 0, 14)})
	s.send(0, 1)
	s.deploy(strings.Replace(withRows(chain(join)), "NAME-rows", "NAME-rows, value-serde: avro", 1))
	s.awaitWarning("table-schema-unknown")
	registry.SeedSchema(s.rowsTopic()+"-value", 1, 41, sr.Schema{Schema: `{"type":"record","name":"Row","fields":[{"name":"key","type":"int"},
		{"name":"data","type":{"type":"record","name":"Data","fields":[{"name":"row","type":"int"}]}}]}`})
	s.contains(string(s.Await(s.out, 1)[0].Value), `"row":7`)
	harness.Eventually(s.t, "the warning to end", func() bool { return len(s.api.Stream(s.name).ActiveWarnings) == 0 })
}
