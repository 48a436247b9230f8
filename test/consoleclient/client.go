// Package consoleclient talks to a console as a user's script would, for tests.
package consoleclient

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/garnish/garnish/internal/console"
	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/harness"
)

// Base is where the REST routes start.
const Base = "/api/kafka-streams"

// Client fails its test when a request cannot be made.
type Client struct {
	TB    testing.TB
	URL   string
	Token string
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// RoundTrip adds the token.
func (c Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.Token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Try sends a request such as "GET /healthz". Each header is "Name: value".
func (c Client) Try(route, body string, headers ...string) (Reply, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(content)}, err
}

// Raw is Try for a reply that must have the status.
func (c Client) Raw(status int, route, body string, headers ...string) Reply {
	c.TB.Helper()
	reply, err := c.Try(route, body, headers...)
	if err != nil || reply.Status != status {
		c.TB.Fatalf("%s %q: got %d %.2000s (%v), want %d", route, headers, reply.Status, reply.Body, err, status)
	}
	return reply
}

// Must is Raw for a path under Base.
func (c Client) Must(status int, route, body string, headers ...string) Reply {
	c.TB.Helper()
	return c.Raw(status, strings.Replace(route, " ", " "+Base, 1), body, headers...)
}

// AwaitReady waits for /readyz.
func (c Client) AwaitReady() {
	c.TB.Helper()
	harness.Eventually(c.TB, "the console to be ready", func() bool {
		reply, _ := c.Try("GET /readyz", "")
		return reply.Status == http.StatusOK
	})
}

// Deploy saves a new stream and deploys it.
func (c Client) Deploy(name, design string) {
	c.TB.Helper()
	c.Must(http.StatusCreated, "PUT /streams/"+name, design)
	c.Must(http.StatusOK, "POST /streams/"+name+"/deploy", "")
}

// Stream gets a stream that exists.
func (c Client) Stream(name string) console.Stream {
	c.TB.Helper()
	return As[console.Stream](c.TB, c.Must(http.StatusOK, "GET /streams/"+name, "").Body)
}

// Await waits until a stream is as described, and returns it.
func (c Client) Await(name, what string, holds func(console.Stream) bool) (stream console.Stream) {
	c.TB.Helper()
	held := false
	defer func() {
		if !held {
			c.TB.Logf("the stream was last %+v, failure %+v", stream, stream.Failure)
		}
	}()
	harness.Eventually(c.TB, "stream "+name+": "+what, func() bool {
		stream = c.Stream(name)
		return holds(stream)
	})
	held = true
	return stream
}

// AwaitState waits until a stream is in the state.
func (c Client) AwaitState(name string, state engine.State) console.Stream {
	c.TB.Helper()
	return c.Await(name, string(state), func(s console.Stream) bool { return s.State == state })
}

// MCP connects the SDK's client to /mcp.
func (c Client) MCP() Tools {
	c.TB.Helper()
	return Connect(c.TB, &sdk.StreamableClientTransport{Endpoint: c.URL + "/mcp", HTTPClient: &http.Client{Transport: c}})
}

// Tools is a session of the MCP SDK's own client.
type Tools struct {
	*sdk.ClientSession
	tb testing.TB
}

// Connect opens a session that ends with the test.
func Connect(tb testing.TB, transport sdk.Transport) Tools {
	tb.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(tb.Context(), transport, nil)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = session.Close() })
	return Tools{session, tb}
}

// Names lists the tools, which the server sorts.
func (t Tools) Names() (names []string) {
	t.tb.Helper()
	for tool, err := range t.Tools(t.tb.Context(), nil) {
		if err != nil {
			t.tb.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return names
}

// Call returns the text of a tool's result, which must not be an error. arguments is JSON.
func (t Tools) Call(name, arguments string) string {
	t.tb.Helper()
	return t.call(name, arguments, false)
}

// Refused returns the text of a tool's result, which must be an error.
func (t Tools) Refused(name, arguments string) string {
	t.tb.Helper()
	return t.call(name, arguments, true)
}

func (t Tools) call(name, arguments string, wantError bool) string {
	t.tb.Helper()
	result, err := t.CallTool(t.tb.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		t.tb.Fatalf("%s: %v", name, err)
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != wantError {
		t.tb.Fatalf("%s: error is %t, want %t: %s", name, result.IsError, wantError, text)
	}
	return text
}

// As decodes JSON.
func As[T any](tb testing.TB, text string) (value T) {
	tb.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		tb.Fatalf("%v: %.2000s", err, text)
	}
	return value
}

// Contains fails the test unless text holds every part.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in: %.3000s", part, text)
		}
	}
}
