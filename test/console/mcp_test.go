//go:build kafka

package console_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/test/consoleclient"
	"github.com/garnish/garnish/test/harness"
)

// overStdio starts `garnish mcp` as an agent would, and requires a clean end when its input closes.
func (s *site) overStdio(dir string, env ...string) consoleclient.Tools {
	var settings strings.Builder
	for key, value := range s.config {
		settings.WriteString(key + "=" + value + "\n")
	}
	command := exec.Command(harness.Binary(s.t), "mcp", "--config", harness.WriteFile(s.t, "application.properties", settings.String()))
	command.Dir, command.Env, command.Stderr = dir, env, s.t.Output()
	s.t.Cleanup(func() {
		if state := command.ProcessState; state == nil || !state.Success() {
			s.t.Errorf("garnish mcp ended with %v", state)
		}
	})
	return consoleclient.Connect(s.t, &sdk.CommandTransport{Command: command, TerminateDuration: harness.Patience})
}

func TestMCPOverHTTPAndStdioBesideAConsole(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	c, st := s.serve(t.TempDir()), s.newStream("agent")
	design, name := `{"design":`+string(record.Quote(st.design))+`}`, `{"name":"`+st.name+`"}`
	overHTTP, sandboxed := c.MCP(), s.overStdio(c.dir, "GARNISH_SANDBOX_ENABLED=true")
	if slices.Contains(overHTTP.Names(), "deploy_stream") {
		t.Error("a console that is no sandbox offers deploy_stream")
	}
	for _, tools := range []consoleclient.Tools{overHTTP, sandboxed} {
		contains(t, tools.Call("check_design", design), `"calls-in-flight":64`)
		contains(t, tools.Call("preview_design", design), "no simulated answer")
		contains(t, tools.Call("evaluate_expression", `{"node":{"type":"enrich-service","service":"risk","answer-field":"r"},"record":{"value":{}},"answer":9007199254740993}`),
			`"r":9007199254740993`, "simulated answer")
	}
	c.Must(200, "POST /check", st.design)
	c.Must(200, "POST /preview", st.design)
	if s.calls.Load() > 0 {
		t.Errorf("the service got %d calls before the deploy", s.calls.Load())
	}

	sandboxed.Call("save_stream", design)
	sandboxed.Call("deploy_stream", name)
	s.produce(st, 0, 10)
	harness.Eventually(t, "the console's counts over stdio", func() bool {
		return strings.Contains(sandboxed.Call("get_stream", name), `"type":"sink","counts":{"in":10`)
	})
	if instances := c.AwaitState(st.name, engine.Running).Instances; len(instances) != 1 {
		t.Errorf("instances: %v", instances)
	}
	contains(t, overHTTP.Call("get_stream", name), "9007199254740993")
	sandboxed.Call("delete_stream", name)
	contains(t, overHTTP.Call("list_streams", `{}`), `"streams":[]`)
}

func TestMCPAloneRunsStreamsOnlyInASandbox(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Shared(t))
	st := s.newStream("alone")
	design, name := `{"design":`+string(record.Quote(st.design))+`}`, `{"name":"`+st.name+`"}`
	sandboxed := s.overStdio(t.TempDir(), "GARNISH_SANDBOX_ENABLED=true")
	sandboxed.Call("save_stream", design)
	sandboxed.Call("deploy_stream", name)
	s.produce(st, 0, 10)
	s.awaitAll(st, 10)
	_ = sandboxed.Close()
	contains(t, s.overStdio(t.TempDir()).Call("get_stream", name), `"state":"WAITING"`, "garnish serve")

	offline := s.overStdio(t.TempDir(), "GARNISH_KAFKA_BROKERS="+harness.FreeAddress(t))
	contains(t, offline.Call("preview_design", design), "9007199254740993")
	contains(t, offline.Refused("list_streams", `{}`), "garnish.kafka.brokers")
}
