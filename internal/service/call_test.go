package service

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/garnish/garnish/internal/record"
)

func text(body string) handler {
	return func(w http.ResponseWriter, _ *http.Request, _ string) { _, _ = io.WriteString(w, body) }
}

func withHeader(name, value string, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		w.Header().Set(name, value)
		next(w, r, body)
	}
}

func zipped(body string) handler { return zippedAs("gzip", body) }

func zippedAs(coding, body string) handler {
	return withHeader("Content-Encoding", coding, func(w http.ResponseWriter, _ *http.Request, _ string) {
		z, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = io.WriteString(z, body)
		_ = z.Close()
	})
}

func drip(w http.ResponseWriter, r *http.Request, _ string) {
	for r.Context().Err() == nil {
		_, _ = io.WriteString(w, " ")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(100 * time.Millisecond)
	}
}

func earlyHints(w http.ResponseWriter, _ *http.Request, _ string) {
	w.WriteHeader(http.StatusEarlyHints)
	_, _ = io.WriteString(w, "1")
}

func first(n int32) func(string) bool {
	var calls atomic.Int32
	return func(string) bool { return calls.Add(1) <= n }
}

// routes holds a request for each way that the transport can take.
var routes = map[string]string{"direct": "{}", "standard": `"` + strings.Repeat("x", largestDirectBody) + `"`}

func TestWhatEachResponseComesTo(t *testing.T) {
	largest := `"` + strings.Repeat("x", MaxAnswerBytes-2) + `"`
	for name, c := range map[string]struct {
		handle         handler
		answer, cause  string
		notFound, down bool
	}{
		"JSON":            {handle: text(" {\"n\": 1.10,\n \"id\": 9007199254740993}\n"), answer: `{"n":1.10,"id":9007199254740993}`},
		"gzip":            {handle: zipped(`[1]`), answer: `[1]`},
		"4 MiB":           {handle: zipped(largest), answer: largest},
		"not found":       {handle: status(404), notFound: true},
		"x-gzip":          {handle: zippedAs("X-Gzip", `[1]`), answer: `[1]`},
		"BOM":             {handle: text("\ufeff\"é\""), answer: `"é"`},
		"UTF-16 with BOM": {handle: text("\xff\xfe\"\x00\xe9\x00\"\x00"), answer: `"é"`},
		"Latin-1":         {handle: withHeader("Content-Type", "application/json; charset=ISO-8859-1", text("\"\xe9\"")), answer: `"é"`},
		"Shift JIS":       {handle: withHeader("Content-Type", `text/json;charset="Shift_JIS"`, text("\"\x95\x5c\"")), answer: `"表"`},
		"408":             {handle: status(408), cause: "answered 408, a timeout", down: true},
		"407":             {handle: status(407), cause: "a proxy on the way answered 407", down: true},
		"401":             {handle: status(401), cause: "answered 401", down: true},
		"another status":  {handle: status(422), cause: "service 'jev': answered 422"},
		"redirect":        {handle: withHeader("Location", "/elsewhere", status(307)), cause: "answered 307"},
		"HTML":            {handle: text("<html>"), cause: "not JSON"},
		"two values":      {handle: text("{}{}"), cause: "not JSON"},
		"no content":      {handle: status(204), cause: "no body"},
		"deep":            {handle: text(strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001)), cause: "limit of 10000"},
		"over 4 MiB":      {handle: text(largest + " "), cause: "limit of 4 MiB"},
		"over when zip":   {handle: zipped(largest + " "), cause: "limit of 4 MiB"},
		"declared 5 MiB":  {handle: withHeader("Content-Length", "5242880", drip), cause: "limit of 4 MiB"},
		"damaged gzip":    {handle: withHeader("Content-Encoding", "gzip", text("this is not gzip")), cause: "damaged gzip"},
		"after a 103":     {handle: earlyHints, answer: `1`},
		"huge headers":    {handle: withHeader("X-Padding", strings.Repeat("x", 300<<10), text("1")), cause: "did not answer in HTTP", down: true},
		"hanging":         {handle: hang, cause: "timed out after 2s", down: true},
		"dripping":        {handle: drip, cause: "timed out after 2s", down: true},
		"hanging up":      {handle: hangUp, cause: "closed the connection", down: true},
		"cut in the body": {handle: withHeader("Content-Length", "9", text("[1")), cause: "closed the connection", down: true},
	} {
		for route, request := range routes {
			t.Run(name+"/"+route, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t, c.handle, func(d *Declaration) { d.NotFoundStatuses = []int{404} })
					answer, err := ask(t, r.caller(CallOptions{}), request)
					if c.cause != "" {
						wantFailure(t, err, c.cause, c.down)
					} else if err != nil || string(answer.Body) != c.answer || answer.NotFound != c.notFound {
						t.Errorf("got %.80s, not found %v, %v", answer.Body, answer.NotFound, err)
					}
					if n := len(r.seen()); n != 1 {
						t.Errorf("%d attempts, want 1", n)
					}
				})
			})
		}
	}
}

func TestRequestAsSent(t *testing.T) {
	for method, want := range map[string]string{
		"POST": `"POST /v1/items/a%2Fb%20c?lang=en&n=1 vhost [application/json] [acme] [] 7"`,
		"GET":  `"GET /v1/items/a%2Fb%20c?lang=en&n=1 vhost [] [acme] [] "`,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, r *http.Request, body string) {
				log.New(w, "", 0).Printf(`"%s %s %s %v %v %v %s"`, r.Method, r.RequestURI, r.Host, r.Header["Content-Type"], r.Header["X-Tenant"], r.Header["Idempotency-Key"], body)
			}, func(d *Declaration) {
				d.Method, d.BaseURL, d.Headers = method, "http://jev.test/v1/?lang=en", map[string]string{"x-tenant": "acme", "Host": "vhost"}
			})
			answer, err := call(t.Context(), r.caller(CallOptions{}), Request{Path: "/items/a%2Fb c?n=1", Body: record.JSON("7")}, alone())
			if err != nil || string(answer.Body) != want {
				t.Errorf("got %s, %v, want %s", answer.Body, err, want)
			}
		})
	}
}

func TestRetriesBackOffUntilTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t, status(503)), time.Now()
		_, err := ask(t, r.caller(CallOptions{Timeout: 10 * time.Second}), "1")
		wantFailure(t, err, "answered 503", true)
		if took := time.Since(start); took < 9*time.Second || took > 10*time.Second {
			t.Errorf("gave up after %v", took)
		}
		seen := r.seen()
		for i, most := 1, firstWait; i < len(seen); i, most = i+1, min(2*most, time.Second) {
			if wait := seen[i].at.Sub(seen[i-1].at); wait < most/2 || wait > most {
				t.Errorf("wait %d was %v, want %v to %v", i, wait, most/2, most)
			}
		}
	})
}

func TestRetryAfterPausesEveryCallOutsideItsTimeout(t *testing.T) {
	for value, pause := range map[string]time.Duration{
		"5": 5 * time.Second, "Sat, 01 Jan 2000 00:00:07 GMT": 7 * time.Second, "3600": time.Minute, strings.Repeat("9", 400): time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			r, start := newRig(t, either(first(1), withHeader("Retry-After", value, status(429)), echo)), time.Now()
			var calls sync.WaitGroup
			for range 3 {
				c := r.caller(CallOptions{})
				calls.Go(func() {
					if _, err := ask(t, c, "1"); err != nil {
						t.Error(err)
					}
				})
				synctest.Wait()
			}
			calls.Wait()
			for _, a := range r.seen()[1:] {
				if got := a.at.Sub(start); got < pause || got > pause+time.Second {
					t.Errorf("Retry-After %.30s: an attempt came after %v", value, got)
				}
			}
		})
	}
}

func TestCallWaitsForRetryAfterAMinuteAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t, withHeader("Retry-After", "25", status(429))), time.Now()
		_, err := ask(t, r.caller(CallOptions{}), "1")
		wantFailure(t, err, "answered 429", true)
		if took := time.Since(start); took != time.Minute {
			t.Errorf("took %v", took)
		}
	})
}

func TestLimitsHoldOverAllCallersAndUseNoTimeout(t *testing.T) {
	run := func(t *testing.T, handle handler, change func(*Declaration)) []attempt {
		r := newRig(t, handle, change)
		var streams sync.WaitGroup
		for range 2 {
			c := r.caller(CallOptions{})
			streams.Go(func() {
				if failed := stream(t, c, 50, 32, 100, numbered); len(failed) > 0 {
					t.Error(failed)
				}
			})
		}
		streams.Wait()
		return r.seen()
	}
	synctest.Test(t, func(t *testing.T) {
		most := 0
		for _, a := range run(t, after(time.Second, echo), func(d *Declaration) { d.MaxInFlight = 3 }) {
			most = max(most, a.others+1)
		}
		if most != 3 {
			t.Errorf("%d calls in flight, want 3", most)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		pausing := either(between(time.Second, 1100*time.Millisecond), withHeader("Retry-After", "3", status(429)), echo)
		seen := run(t, either(first(3), status(503), pausing), func(d *Declaration) { d.RateLimit = 5 })
		for i := 1; i < len(seen); i++ {
			if gap := seen[i].at.Sub(seen[i-1].at); gap < 199*time.Millisecond {
				t.Fatalf("attempt %d came %v after the last", i, gap)
			}
		}
		if took := seen[len(seen)-1].at.Sub(seen[0].at); len(seen) != 104 || took > 24*time.Second {
			t.Errorf("%d attempts in %v", len(seen), took)
		}
	})
}

func TestATaskStartsNoRecordWhileTheServiceHasNoFreeSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newRig(t, after(time.Second, echo), func(d *Declaration) { d.MaxInFlight = 1 }).caller(CallOptions{})
		go func() { _, _ = ask(t, c, "1") }()
		synctest.Wait()

		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start, parked := time.Now(), time.Time{}
		place := &slot{calls: make(slots, 1), park: sync.OnceFunc(func() { parked = time.Now() })}
		if _, err := call(impatient, c, Request{Body: record.JSON("2")}, place); !errors.Is(err, context.DeadlineExceeded) || len(place.calls) > 0 {
			t.Fatalf("a record that was handed over got %v, and kept %d of its task's slots", err, len(place.calls))
		}
		if _, err := call(t.Context(), c, Request{Body: record.JSON("3")}, place); err != nil {
			t.Fatal(err)
		}
		if waited := parked.Sub(start); waited != time.Second {
			t.Errorf("the next record could start after %v", waited)
		}
	})
}

func TestClosedKeptAliveConnectionIsSentAgain(t *testing.T) {
	for _, method := range []string{"POST", "GET"} {
		for route, proxy := range map[string]*url.URL{"direct": nil, "proxy": {Scheme: "http", Host: "proxy.test"}} {
			t.Run(method+"/"+route, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					once := first(1)
					r := newRig(t, func(w http.ResponseWriter, r *http.Request, _ string) {
						hangs := func(path string) bool { return path == "/v1/fatal" || path == "/v1/stale" && once(path) }
						either(hangs, hangUp, after(time.Second, text("1")))(w, r, r.URL.Path)
					}, func(d *Declaration) { d.Method = method })
					r.transport().proxy = http.ProxyURL(proxy)
					c, one := r.caller(CallOptions{}), func(int) string { return "1" }

					stream(t, c, 30, 30, 30, one)
					if _, err := call(t.Context(), c, Request{Path: "stale"}, alone()); err != nil {
						t.Error(err)
					}
					stream(t, c, 30, 30, 30, one)
					before := len(r.seen())
					_, err := call(t.Context(), c, Request{Path: "fatal"}, alone())
					wantFailure(t, err, "closed the connection", true)
					if sent := len(r.seen()) - before; sent != 3 {
						t.Errorf("a request that makes the service hang up was sent %d times", sent)
					}
					dialed := r.dialed.Load()
					if stream(t, c, 25, 25, 25, one); r.dialed.Load() != dialed {
						t.Errorf("%d idle connections were closed for one resend", r.dialed.Load()-dialed)
					}
				})
			})
		}
	}
}

func TestCallCutShortIsNoFailure(t *testing.T) {
	for _, options := range []CallOptions{{}, {WaitOutOutage: true}, {FailFast: true}, {CacheTTL: time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			place := alone()
			r := newRig(t, hang)
			if _, err := call(ctx, r.caller(options), Request{}, place); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%+v: %v", options, err)
			}
			if len(place.calls)+len(r.pool.services[0].inFlight) != 0 {
				t.Errorf("%+v: a place was not given back", options)
			}
		})
	}
}

func callerOf(t testing.TB, d Declaration) *Caller {
	t.Helper()
	pool, err := NewPool(Declarations{d})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	c, err := pool.Caller(d.Name, CallOptions{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestConnectingOverRealSockets(t *testing.T) {
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(record.Quote(r.Proto)) })
	secure, plain := httptest.NewUnstartedServer(answer), httptest.NewServer(answer)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()

	d := Declare("jev", secure.URL)
	_, err := ask(t, callerOf(t, d), "1")
	wantFailure(t, err, "ca-file", true)

	d.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	if _, err := NewPool(Declarations{d}); err == nil || !strings.Contains(err.Error(), "garnish.services.jev.ca-file") {
		t.Errorf("a missing CA file gave %v", err)
	}
	if err := os.WriteFile(d.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ask(t, callerOf(t, d), "1"); err != nil || string(got.Body) != `"HTTP/2.0"` {
		t.Errorf("got %s, %v", got.Body, err)
	}

	_, err = ask(t, callerOf(t, Declare("jev", strings.Replace(plain.URL, "http", "https", 1))), "1")
	wantFailure(t, err, "does not speak TLS", true)

	plain.Close()
	_, err = ask(t, callerOf(t, Declare("jev", plain.URL+"?key=marker")), "1")
	if err == nil || err.Error() != "service 'jev': cannot be connected to: connection refused" {
		t.Errorf("got %v", err)
	}
}

func TestSimulate(t *testing.T) {
	d := Declare("jev", "")
	d.NotFoundStatuses = []int{404}
	if notFound, err := Simulate(d, 404); !notFound || err != nil {
		t.Errorf("404 gave %v, %v", notFound, err)
	}
	if notFound, err := Simulate(d, 201); notFound || err != nil {
		t.Errorf("201 gave %v, %v", notFound, err)
	}
	_, err := Simulate(d, 422)
	wantFailure(t, err, "service 'jev': answered 422", false)
	_, err = Simulate(Declaration{Name: "jev"}, 503)
	wantFailure(t, err, "answered 503", true)
}

// BenchmarkAsk includes the server's share. Compare it with BenchmarkPlainClient.
func BenchmarkAsk(b *testing.B) {
	d := Declare("jev", benchmarkServer(b))
	d.AuthValueEnv = "TOKEN"
	b.Setenv("TOKEN", "Bearer 0123456789abcdef")
	c, place := callerOf(b, d), alone()
	for b.Loop() {
		if _, err := call(b.Context(), c, Request{Body: record.JSON(`{"text":"heap overflow"}`)}, place); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkPlainClient(b *testing.B) {
	address, client := benchmarkServer(b), http.Client{Timeout: time.Minute}
	for b.Loop() {
		request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, address, strings.NewReader(`{"text":"heap overflow"}`))
		request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "Authorization": {"Bearer 0123456789abcdef"}}
		response, err := client.Do(request)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
}

func benchmarkServer(b *testing.B) string {
	b.ReportAllocs()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"severity":"high","confidence":0.8}`)
	}))
	b.Cleanup(server.Close)
	return server.URL
}
