package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/service"
)

// Nodes are written as the members of a YAML flow mapping, and other lines start with "^".
const (
	ask  = "id: ask, type: enrich-service, service: jev, answer-field: a, from: in"
	join = "id: join, type: enrich-table, table: rows, from: in"
	out  = "id: out, type: sink, topic: out, from: "
	rows = "id: rows, type: table, topic: rows, samples: "
	kc1  = rows + "[{value: {key: KC-1, data: {p: HIGH, site: north}}}]"
)

// in is a source whose samples have these values.
func in(values ...string) string {
	return "id: in, type: source, topic: in, samples: [{value: " + strings.Join(values, "}, {value: ") + "}]"
}

func parse(t testing.TB, lines ...string) *design.Design {
	t.Helper()
	top, nodes := "version: 1\nname: t\n", "nodes:\n"
	for _, line := range lines {
		if setting, ok := strings.CutPrefix(line, "^"); ok {
			top += setting + "\n"
		} else {
			nodes += "  - {" + line + "}\n"
		}
	}
	d, problems := design.Parse([]byte(top + nodes))
	if len(problems) > 0 {
		t.Fatalf("%v in\n%s", problems, top+nodes)
	}
	return d
}

func mustRun(t *testing.T, options Options, lines ...string) *Result {
	t.Helper()
	result, err := Run(t.Context(), parse(t, lines...), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// told gives each line as its value and notes, and then the failure.
func told(result *Result) string {
	var lines []string
	for _, line := range result.Lines {
		text := brief(line.Value)
		if line.Node != "out" {
			text = line.Node + " " + text
		}
		for _, note := range line.Notes {
			text += " (" + note + ")"
		}
		if line.Error != "" {
			text += " !" + line.Error
		}
		lines = append(lines, text)
	}
	if result.Failure != nil {
		lines = append(lines, result.Failure.Error())
	}
	return strings.Join(lines, "\n")
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func asJSON(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestNodes(t *testing.T) {
	const simulated = " (simulated answer)"
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"an answer goes last, or replaces": {
			[]string{in(`{z: 1.10, id: 9007199254740993}`, `{a: 0, z: 1}`), ask + ", simulated-answer: {s: 0.80}", out + "ask"},
			`{"z":1.10,"id":9007199254740993,"a":{"s":0.80}}` + simulated + "\n" + `{"a":{"s":0.80},"z":1}` + simulated},
		"other values are wrapped, and a tombstone passes": {
			[]string{in(`text`, `[1]`, `null`), ask + ", simulated-answer: 1", out + "ask"},
			`{"value":"text","a":1}` + simulated + "\n" + `{"value":[1],"a":1}` + simulated + "\nnull"},
		"the mapping sees the answer and the record": {
			[]string{in(`{n: 2}`), ask + ", simulated-answer: {s: 3}, answer-mapping: answer.s * value.n", out + "ask"}, `{"n":2,"a":6}` + simulated},
		"no simulated answer skips the mapping": {
			[]string{in(`{}`), ask + ", answer-mapping: answer.s", out + "ask"}, `{"a":null} (no simulated answer)`},
		"null is a simulated answer": {
			[]string{in(`{}`), ask + ", simulated-answer: null, answer-mapping: 'answer == null'", out + "ask"}, `{"a":true}` + simulated},
		"a map sees the record as it arrived": {
			[]string{in(`{n: 1}`), "id: m, type: map, from: in, key: value.n, value: '[key, value.n]'", "id: k, type: map, from: m, value: '[key, value]'", out + "k"},
			`[1,[null,1]]`},
		"the first branch that holds": {
			[]string{in(`1`, `5`, `9`), "id: by, type: split, from: in, branches: [{name: a, when: value > 6}, {name: b, when: value > 2}]",
				"id: a, type: sink, topic: a, from: by.a", "id: b, type: sink, topic: b, from: by.b", out + "by.default"}, "1\nb 5\na 9"},
		"notes and order cross a repartition": {
			[]string{in(`1`, `2`), ask, "id: r, type: repartition, from: ask", out + "[r, in]"},
			`{"value":1,"a":null} (no simulated answer)` + "\n1\n" + `{"value":2,"a":null} (no simulated answer)` + "\n2"},
		"a null element is not a tombstone": {
			[]string{in(`[null]`, `3`) + ", split-arrays: true", ask + ", simulated-answer: 1", out + "ask"},
			`{"value":null,"a":1}` + simulated + "\n" + `{"value":3,"a":1}` + simulated},
		"a sample has a place and a time": {
			[]string{in(`1`, `2`), "id: m, type: map, from: in, value: '[topic, partition, offset]'", out + "m"}, `["in",0,0]` + "\n" + `["in",0,1]`},
		"registry formats need no registry": {
			[]string{in(`{n: 1}`) + ", value-serde: avro", out + "in, value-serde: protobuf"}, `{"n":1}`},

		"the usual keys, in order": {
			[]string{in(`{ID: x, instance: KC-1}`, `{Instance: null, InstanceName: KC-1}`, `{id: KC-2}`, `{}`), kc1, join + ", fields: [p]", out + "join"},
			`{"ID":"x","instance":"KC-1","tags":{"p":"HIGH"}}` + "\n" + `{"Instance":null,"InstanceName":"KC-1","tags":{"p":"HIGH"}}` + "\n" +
				`{"id":"KC-2"} (no row in table 'rows' for the key 'KC-2')` + "\n" + `{} (the event has no key at any of Instance, InstanceName, ID)`},
		"keep the event's entry": {
			[]string{in(`{ID: KC-1, tags: {p: mine}}`), kc1, join + ", on-conflict: keep", out + "join"}, `{"ID":"KC-1","tags":{"p":"mine","site":"north"}}`},
		"text is wrapped on a hit only": {
			[]string{in(`KC-1`, `KC-2`), kc1, join + ", event-key: $, fields: p", out + "join"},
			`{"value":"KC-1","tags":{"p":"HIGH"}}` + "\n" + `"KC-2" (no row in table 'rows' for the key 'KC-2')`},
		"a composite key": {
			[]string{in(`{a: 1, b: "2"}`, `{a: 12, b: ""}`), rows + "[{value: {x: '1', y: 2, data: {p: 1}}}]", join + ", event-key: [a, b], data-key: [x, y], on-miss: drop", out + "join"},
			`{"a":1,"b":"2","tags":{"p":1}}`},
		"a Debezium table": {
			[]string{in(`{ID: 1}`, `{ID: 2}`), rows + "[{key: {id: 1}, value: {after: {t: gold}}}, {key: {id: 2}, value: {after: {t: tin}}}, {key: {id: 2}, value: {after: null}}]",
				join + ", data-key: $key.id, data-map: after, event-map: $, on-miss: dead-letter", out + "join"},
			`{"ID":1,"t":"gold"}` + "\n" + `$dead-letter {"ID":2} (no row in table 'rows' for the key '2') !no row in table 'rows' for the key '2'`},
		"partition keys must be equal too": {
			[]string{in(`{ID: 1, z: e}`, `{ID: 1, z: w}`, `{ID: 1}`), rows + "[{value: {key: 1, z: e, data: {p: 1}}}]",
				join + ", data-type: partitioned, event-partition-key: z, data-partition-key: z", out + "join"},
			`{"ID":1,"z":"e","tags":{"p":1}}` + "\n" + `{"ID":1,"z":"w"} (no row in table 'rows' for the key '1' and the partition key 'w')` + "\n" +
				`{"ID":1} (the event with the key '1' has no partition key at z)`},
		"the longest prefix": {
			[]string{in(`{ID: "4420"}`), rows + "[{value: [{key: 4, data: {p: 1}}, {key: 44, data: {p: 2}}]}]", join + ", match: prefix", out + "join"},
			`{"ID":"4420","tags":{"p":2}}`},

		"a failure ends the preview": {
			[]string{in(`{ID: KC-1}`, `{ID: KC-1, tags: 5}`, `{}`), kc1, join + ", fields: p", out + "join"},
			`{"ID":"KC-1","tags":{"p":"HIGH"}}` + "\nnode 'join': event-map: 'tags' is a number, not a map (sample 2 of 'in')"},
		"what the sink cannot encode is skipped": {
			[]string{"^on-error: skip", in(`{}`, `7`), out + "in, value-serde: long"}, "7"},
	} {
		t.Run(name, func(t *testing.T) { same(t, told(mustRun(t, Options{}, c.lines...)), c.want) })
	}
}

func TestALineAsJSON(t *testing.T) {
	result := mustRun(t, Options{}, "id: in, type: source, topic: in, samples: [{key: k, value: {}, headers: {h: 1}}, {value: null}]",
		"id: m, type: map, from: in, value: 'null'", out+"m")
	same(t, asJSON(t, result.Lines), `[{"node":"out","key":"k","value":null,"headers":{"h":"1"},"notes":[]},{"node":"out","key":null,"value":null,"headers":{},"notes":[]}]`)
}

func TestStatuses(t *testing.T) {
	declared := service.Declare("jev", "http://127.0.0.1:9")
	declared.NotFoundStatuses = []int{404}
	for _, c := range []struct {
		status       int
		fields, want string
	}{
		{200, "", `{"a":2} (simulated answer)`},
		{404, "", `{"a":null} (simulated status 404)`},
		{422, "", "node 'ask': service 'jev': answered 422 (sample 1 of 'in')"},
		{422, ", on-failure: dead-letter", `$dead-letter {} (simulated status 422) !service 'jev': answered 422`},
		{503, ", on-failure: fallback, fallback-answer: 5", `{"a":10} (simulated status 503) (fallback answer)`},
	} {
		options := Options{Statuses: map[string]int{"ask": c.status}, Services: service.Declarations{declared}}
		same(t, told(mustRun(t, options, in(`{}`), ask+", simulated-answer: 1, answer-mapping: answer * 2"+c.fields, out+"ask")), c.want)
	}
	result := mustRun(t, Options{Statuses: map[string]int{"ask": 503}}, in(`{}`), ask+", on-failure: fallback, fallback-answer: 5, on-outage: wait", out+"ask")
	same(t, asJSON(t, result.Lines[0].Headers), `{"garnish-fallback":"ask"}`)
	same(t, result.Totals["ask"], plan.Counts{In: 1, Out: 1, Fallback: 1})
	if !strings.Contains(told(result), "a stream would wait") {
		t.Error(told(result))
	}
}

func TestARequestThatWouldFailFailsHere(t *testing.T) {
	for fields, want := range map[string]string{
		", request: value.absent":        "request: ",
		", path: '/items/{value.sku}'":   "path: ",
		", path: '/a/../../{value.n}'":   "path: ",
		", answer-mapping: answer.score": "answer-mapping: ",
	} {
		result := mustRun(t, Options{}, in(`{sku: "..", n: 1}`), ask+", simulated-answer: {}"+fields, out+"ask")
		if result.Failure == nil || !strings.HasPrefix(result.Failure.Message, want) {
			t.Errorf("%s: got %s", fields, told(result))
		}
	}
}

func TestTrace(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	options := Options{Trace: true, Services: service.Declarations{service.Declare("jev", server.URL)}}
	result := mustRun(t, options, in(`{ID: KC-9}`, `{ID: KC-1}`), kc1,
		ask+`, request: '{"q": value.ID}', path: '/x/{"a b"}', simulated-answer: 1`,
		"id: join, type: enrich-table, table: rows, from: ask, data-type: partitioned, fields: p",
		"id: r, type: repartition, from: join, key: value.ID",
		"id: by, type: split, from: r, branches: [{name: high, when: value.tags.p == 'HIGH'}]",
		"id: half-done, type: filter, from: by.high", out+"half-done")

	same(t, asJSON(t, result.Trace["ask"][0]), `{"input":{"key":null,"value":{"ID":"KC-9"},"headers":{}},`+
		`"output":{"key":null,"value":{"ID":"KC-9","a":1},"headers":{}},"request":{"method":"POST","path":"/x/a%20b","body":{"q":"KC-9"}},"notes":["simulated answer"]}`)
	same(t, asJSON(t, result.Trace["join"][0]), `{"input":{"key":null,"value":{"ID":"KC-9","a":1},"headers":{}},`+
		`"output":{"key":null,"value":{"ID":"KC-9","a":1},"headers":{"garnish-miss":"join"}},"key-tried":"KC-9","notes":["no row in table 'rows' for the key 'KC-9'"]}`)
	if r := result.Trace["r"]; len(r) != 2 || r[0].Input.Key != nil || string(r[0].Output.Key) != `"KC-9"` {
		t.Errorf("got %s", asJSON(t, r))
	}
	if by := result.Trace["by"]; by[0].Output != nil || !strings.Contains(by[0].Error, "tags") || by[1].Branch != "high" {
		t.Errorf("got %s", asJSON(t, by))
	}
	if steps := result.Trace["half-done"]; len(steps) != 1 || !strings.Contains(steps[0].Error, "records stop here") || len(result.Trace["out"]) > 0 {
		t.Errorf("got %s", asJSON(t, steps))
	}
	if result.Failure.Node != "by" || len(result.Problems) != 1 || result.Problems[0].Node != "half-done" || calls.Load() > 0 {
		t.Errorf("got %v, %v after %d calls", result.Failure, result.Problems, calls.Load())
	}
	same(t, result.Totals["join"], plan.Counts{In: 2, Out: 2, Hit: 1, Miss: 1})

	options.Services[0].Method = http.MethodGet
	result = mustRun(t, options, "^on-error: skip", in(`1`), out+"in", ask, "id: f, type: filter, from: ask, where: value.absent")
	same(t, asJSON(t, result.Trace["ask"][0].Request), `{"method":"GET","path":""}`)
	if step := result.Trace["out"][0]; step.Output != nil || !strings.HasPrefix(step.Notes[0], "not written") {
		t.Errorf("got %s", asJSON(t, step))
	}
}

func TestSkippedRowsAreShown(t *testing.T) {
	result := mustRun(t, Options{Trace: true}, in(`{}`), rows+"[{value: {key: 1, data: {}}}, {value: {id: 2}}]", join, out+"join")
	if len(result.Warnings) != 1 || !strings.HasPrefix(result.Warnings[0], "node 'join': sample 2 of 'rows': ") || len(result.Trace["rows"][1].Notes) != 1 {
		t.Errorf("got %s", asJSON(t, result))
	}
}

func TestOptionsReplaceTheDesigns(t *testing.T) {
	options := Options{
		Inputs:  map[string][]record.Sample{"in": {{Value: record.JSON(`{"ID":"KC-1"}`)}}, "rows": {}},
		Answers: map[string]record.JSON{"ask": record.JSON(`[ 2 ]`)},
	}
	lines := []string{in(`1`), kc1, ask + ", simulated-answer: 1", join + ", on-miss: drop", out + "[ask, join]"}
	same(t, told(mustRun(t, options, lines...)), `{"ID":"KC-1","a":[2]} (simulated answer)`)

	_, err := Run(t.Context(), parse(t, lines...), Options{Inputs: map[string][]record.Sample{"inn": nil}})
	same(t, fmt.Sprint(err), "the design has no source or table with the id 'inn'; did you mean 'in'?")
	if _, err := Run(t.Context(), parse(t, in(`1`), out+"absent"), Options{}); !errors.As(err, new(problem.List)) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	large := record.Sample{Value: record.Quote(strings.Repeat("x", 1<<20))}
	options := Options{Inputs: map[string][]record.Sample{"in": slices.Repeat([]record.Sample{large}, 40)}}
	d := parse(t, in(`1`), out+"in")
	if _, err := Run(t.Context(), d, options); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("got %v", err)
	}
	emitted := 0
	options.Emit = func(Line) error { emitted++; return nil }
	if result, err := Run(t.Context(), d, options); err != nil || emitted != 40 || len(result.Lines) > 0 {
		t.Errorf("got %d lines and %v", emitted, err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ended, d, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	// Each pair of repartitions doubles the records, and so does each map the value.
	doubled, grown, from := []string{in(`1`)}, []string{in(`"` + strings.Repeat("x", 1000) + `"`)}, "in"
	for i := range 60 {
		doubled = append(doubled, fmt.Sprintf("id: a%d, type: repartition, from: %s", i, from), fmt.Sprintf("id: b%d, type: repartition, from: %s", i, from))
		from = fmt.Sprintf("[a%d, b%d]", i, i)
		grown = append(grown, fmt.Sprintf("id: m%d, type: map, from: m%d, value: '[value, value]'", i+1, i))
	}
	if _, err := Run(t.Context(), parse(t, doubled...), Options{Trace: true, Inputs: options.Inputs}); !errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
	if result := mustRun(t, Options{}, append(grown, "id: m0, type: map, from: in, value: value")...); result.Failure == nil || !strings.Contains(result.Failure.Message, "limit") {
		t.Errorf("got %v", result.Failure)
	}
}

// BenchmarkPreview is the designer's live preview: it parses a design of 10 nodes,
// traces 20 records through it and encodes the result.
func BenchmarkPreview(b *testing.B) {
	var events []string
	for i := range 20 {
		events = append(events, fmt.Sprintf(`{instance: KC-%d, text: "heap overflow in the parser", metrics: {load: %d.5, errors: 3}, tags: {city: Ottawa}}`, i%3, i))
	}
	text := parse(b, in(events...), kc1, join,
		"id: f, type: filter, from: join, where: value.metrics.errors > 0",
		"id: r, type: repartition, from: f, key: value.instance",
		`id: ask, type: enrich-service, from: r, service: jev, request: '{"text": value.text}', path: '/v1/{key}', answer-field: a,
      answer-mapping: '{"severity": answer.choice, "confidence": answer.p}', simulated-answer: {choice: high, p: 0.8}`,
		`id: m, type: map, from: ask, value: '{"load": value.metrics.load / 100, "a": value.a, "tags": value.tags}'`,
		"id: by, type: split, from: m, branches: [{name: busy, when: value.load > 0.1}]",
		"id: busy, type: sink, topic: busy, from: by.busy", out+"by.default").JSON()
	b.ReportAllocs()
	for b.Loop() {
		d, _ := design.Parse(text)
		result, err := Run(b.Context(), d, Options{Trace: true})
		if err != nil || len(result.Lines) != 20 || len(result.Trace) != 10 {
			b.Fatal(result, err)
		}
		if _, err := json.Marshal(result); err != nil {
			b.Fatal(err)
		}
	}
}
