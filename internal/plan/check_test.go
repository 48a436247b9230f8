package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/service"
)

// Nodes are written as the members of a YAML flow mapping, and other lines start with "^".
const (
	in   = "id: in, type: source, topic: in"
	rows = "id: rows, type: table, topic: rows"
	ask  = "id: ask, type: enrich-service, service: jev, answer-field: a, from: "
	join = "id: join, type: enrich-table, table: rows, from: "
	out  = "id: out, type: sink, topic: out, from: "
)

func source(lines ...string) []byte {
	top, nodes := "version: 1\nname: t\n", "nodes:\n"
	for _, line := range lines {
		if setting, ok := strings.CutPrefix(line, "^"); ok {
			top += setting + "\n"
		} else {
			nodes += "  - {" + line + "}\n"
		}
	}
	return []byte(top + nodes)
}

func parse(t testing.TB, text []byte) *design.Design {
	t.Helper()
	d, problems := design.Parse(text)
	if len(problems) > 0 {
		t.Fatalf("%v in\n%s", problems, text)
	}
	return d
}

func facts() Facts {
	ledger, lookup := service.Declare("ledger", "http://127.0.0.1:9"), service.Declare("look-up", "http://127.0.0.1:9/v1?tenant=a")
	ledger.ModifiesData, lookup.Method = true, "GET"
	return Facts{Services: service.Declarations{service.Declare("jev", "http://127.0.0.1:9"), ledger, lookup}}
}

func summary(problems []problem.Problem) string {
	var parts []string
	for _, p := range problems {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(p.Severity, " ", p.Code, " ", p.Node, " ", p.Field)), " "))
	}
	return strings.Join(parts, "; ")
}

// fixAll applies fixes as `check --fix` does, and returns their labels.
func fixAll(t *testing.T, text []byte) (labels []string) {
	t.Helper()
	for range 10 {
		problems := Check(parse(t, text), facts()).Problems
		at := slices.IndexFunc(problems, func(p problem.Problem) bool { return p.Fix != nil })
		if at < 0 {
			if len(problems) > 0 {
				t.Fatalf("left after the fixes: %v", problems)
			}
			return labels
		}
		var err error
		if text, err = design.ApplyPatch(text, problems[at].Fix.Patch); err != nil {
			t.Fatal(err)
		}
		labels = append(labels, problems[at].Fix.Label)
	}
	t.Fatalf("the fixes do not end: %v", labels)
	return nil
}

func TestCheck(t *testing.T) {
	const (
		by     = "id: by, type: split, from: in, branches: [{name: big, when: 'true'}]"
		lookUp = "id: ask, type: enrich-service, from: in, answer-field: a, service: LookUp"
	)
	for name, c := range map[string]struct {
		lines      []string
		want, says string
	}{
		"plain":                {[]string{in, rows, ask + "in", join + "ask", out + "join"}, "", ""},
		"any order":            {[]string{out + "ask", ask + "in", in}, "", ""},
		"unread default":       {[]string{in, by, out + "by.big"}, "", ""},
		"merged branches":      {[]string{in, by, out + "[by.big, by.default]"}, "", ""},
		"through a topic":      {[]string{in, out + "in", "id: again, type: source, topic: out", "id: end, type: sink, topic: end, from: again"}, "", ""},
		"a sink fills a table": {[]string{in, rows, join + "in", "id: out, type: sink, topic: rows, from: join"}, "", ""},
		"reshaped for text":    {[]string{in, ask + "in", "id: m, type: map, from: ask, value: value.a", out + "m, value-serde: string"}, "", ""},
		"unused dead letters":  {[]string{"id: in, type: source, topic: t-dead-letter", out + "in"}, "", ""},

		"no from":           {[]string{in, "id: out, type: sink, topic: out"}, "error missing-field out from", ""},
		"from on a source":  {[]string{in + ", from: out", out + "in"}, "error unknown-field in from", ""},
		"unknown input":     {[]string{in, out + "inn"}, "error unknown-node out from", "did you mean 'in'?"},
		"input twice":       {[]string{in, out + "[in, in]"}, "error bad-value out from", "twice"},
		"from a sink":       {[]string{in, out + "in", "id: b, type: sink, topic: b, from: out"}, "error bad-value b from", "is a sink"},
		"from a table":      {[]string{in, rows, ask + "rows", out + "ask"}, "error stream-required ask from", "is a table"},
		"no branch named":   {[]string{in, by, out + "by"}, "error bad-value out from", "by.big, by.default"},
		"unknown branch":    {[]string{in, by, out + "by.bg"}, "error unknown-node out from", "did you mean 'big'?"},
		"branch of a plain": {[]string{in, out + "in.big"}, "error unknown-node out from", "not a split"},
		"unknown type":      {[]string{in, "id: x, type: splitt, from: in", out + "x.big"}, "error bad-value x type", "'split'"},
		"unknown table":     {[]string{in, "id: row, type: table, topic: r", join + "in", out + "join"}, "error unknown-node join table", "did you mean 'row'?"},
		"not a table":       {[]string{in, "id: rows, type: source, topic: r", join + "in", out + "join"}, "error bad-value join table", "is a source"},

		"reads itself":     {[]string{in, ask + "[in, ask]", out + "ask"}, "error cycle ask from", "ask → ask"},
		"cycle":            {[]string{in, rows, ask + "[in, join]", join + "ask", out + "join"}, "error cycle join from", "join → ask → join"},
		"feeds its source": {[]string{in, ask + "in", "id: out, type: sink, topic: in, from: ask"}, "error cycle out topic", "out → in → ask → out"},
		"two-topic cycle":  {[]string{in, out + "in", "id: b, type: source, topic: out", "id: c, type: sink, topic: in, from: b"}, "error cycle out topic", ""},
		"own dead letters": {[]string{"^on-error: dead-letter", "id: in, type: source, topic: t-dead-letter", out + "in"}, "error cycle in topic", "another dead-letter-topic"},

		"internal topic":   {[]string{"id: in, type: source, topic: garnish-a-b-repartition", out + "in"}, "error bad-value in topic", "own topics"},
		"console's topic":  {[]string{in, "id: out, type: sink, from: in, topic: _garnish-x-streams"}, "error bad-value out topic", "own topics"},
		"own letter topic": {[]string{"^on-error: dead-letter", "^dead-letter-topic: _garnish-x", in, out + "in"}, "error bad-value dead-letter-topic", ""},
		"two starts":       {[]string{in, "id: b, type: source, topic: in, start: latest", out + "[in, b]"}, "error bad-value b start", "'in'"},
		"no registry":      {[]string{in + ", key-serde: avro", out + "in"}, "error registry-required in key-serde", "garnish.schema-registry.url"},

		"no sink":      {[]string{in}, "error no-sink nodes", ""},
		"only a table": {[]string{rows}, "error no-source nodes; error no-sink nodes", ""},
		"loose ends":   {[]string{in, rows, ask + "in", out + "in"}, "warning unused-node rows; warning unused-node ask", ""},

		"undeclared": {[]string{in, "id: ask, type: enrich-service, from: in, answer-field: a, service: elsewhere", out + "ask"},
			"error unknown-service ask service", "garnish.services.elsewhere.base-url"},
		"modifies": {[]string{in, "id: ask, type: enrich-service, from: in, answer-field: a, service: ledger", out + "ask"},
			"error service-modifies-data ask service", "node 'ask' names the service 'ledger'"},
		"path sets the base's parameter": {[]string{in, lookUp + ", path: '?tenant={key}'", out + "ask"}, "error bad-value ask path", "tenant"},
		"a body for GET":                 {[]string{in, lookUp + ", request: value.id", out + "ask"}, "warning unused-field ask request", "GET"},
		"enriched to text": {[]string{in, ask + "in", "id: m, type: map, from: ask, key: value.a", out + "m, value-serde: string"},
			"warning sink-serde out value-serde", "'ask'"},
		"test of the wrong kind": {[]string{"^tests: [{name: x, answers: {in: 1}, expect: {out: [], $dead-letter: []}}]", in, out + "in"},
			"error bad-value tests/0/answers/in", "enrich-service"},
		"errors first": {[]string{in, ask + "in, fallback-answer: 1", out + "ask, value-serde: xml"},
			"error bad-value out value-serde; warning unused-field ask fallback-answer", ""},
	} {
		problems := Check(parse(t, source(c.lines...)), facts()).Problems
		if got := summary(problems); got != c.want || c.says != "" && !strings.Contains(problems[0].Message, c.says) {
			t.Errorf("%s: got %s: %v; want %s saying %q", name, got, problems, c.want, c.says)
		}
		if slices.ContainsFunc(problems, func(p problem.Problem) bool { return p.Line == 0 }) {
			t.Errorf("%s: a problem has no line: %v", name, problems)
		}
	}
}

func TestFixes(t *testing.T) {
	const slow = "id: slow, type: enrich-service, service: jev, answer-field: b, concurrency: 1, from: "
	for want, lines := range map[string][]string{
		"Set max.poll.records to 75":  {in, ask + "in, concurrency: 1", out + "ask"},
		"Set max.poll.records to 375": {in, ask + "in, concurrency: 1, timeout: 400ms", out + "ask"},
		// In series the times add up: 37 × 4 s. Side by side, or across a topic, they do not.
		"Set max.poll.records to 37":  {in, ask + "in, concurrency: 1", slow + "ask", out + "slow"},
		"Set max.poll.records to 50":  {in, ask + "in, concurrency: 1, timeout: 3s", slow + "in", out + "[ask, slow]"},
		"Set max.poll.records to 30":  {in, ask + "in, concurrency: 1, timeout: 5s", "id: r, type: repartition, from: ask", slow + "r", out + "slow"},
		"Set max.poll.records to 480": {in, ask + "in, timeout: 10s", out + "ask"},
		// max-in-flight leaves each of 128 threads 2 calls.
		"Set max.poll.records to 150":                                    {in, "id: r, type: repartition, from: in, partitions: 128", ask + "r", out + "ask"},
		"Set max.poll.interval.ms to 12800000":                           {in, ask + "in, timeout: 200s", out + "ask"},
		"Set max.poll.interval.ms to 7200000; Set max.poll.records to 1": {in, ask + "in, timeout: 1h, concurrency: 1", out + "ask"},
		"Set num.stream.threads to 6":                                    {"^properties: {num.stream.threads: '2'}", in, "id: r, type: repartition, from: in, partitions: 6", ask + "r", out + "ask"},
		"Set value-serde to json":                                        {in, ask + "in", out + "ask, value-serde: Long"},
		"Rename it to on-failure":                                        {in, ask + "in, onFailure: dead-letter", out + "ask"},
		"Remove fallback-answer":                                         {in, ask + "in, fallback-answer: 1", out + "ask"},
	} {
		if labels := fixAll(t, source(lines...)); strings.Join(labels, "; ") != want {
			t.Errorf("got %q, want %q", labels, want)
		}
	}
}

func TestThroughput(t *testing.T) {
	const spread = "id: r, type: repartition, from: in"
	for _, c := range []struct {
		lines      []string
		partitions map[string]int32
		want       int
		says       string
	}{
		{[]string{in, ask + "in"}, nil, 32, "1 thread × concurrency 32 = 32. Each partition gets a thread, and the partitions of the topic 'in' are not known"},
		{[]string{in, ask + "in"}, map[string]int32{"in": 3}, 96, "the topic 'in' has 3 partitions"},
		{[]string{in, ask + "in"}, map[string]int32{"in": 12}, 256, "= 384, capped at 256 by the max-in-flight of the service 'jev'"},
		{[]string{in, spread + ", partitions: 6", ask + "r"}, map[string]int32{"in": 3}, 192, "the repartition 'r' has 6 partitions"},
		{[]string{in, spread, ask + "r"}, map[string]int32{"in": 3}, 96, "as many partitions as its input, which is 3"},
		{[]string{in, rows, spread + ", partitions: 4", join + "r, data-type: partitioned", ask + "join"}, nil, 128, "'join'"},
		{[]string{in, "id: b, type: source, topic: b", ask + "[in, b]"}, map[string]int32{"in": 3, "b": 2}, 160, "'b' has 2"},
		{[]string{"^properties: {num.stream.threads: 2}", in, ask + "in"}, map[string]int32{"in": 3}, 64, "num.stream.threads allows 2"},
		{[]string{"^properties: {max.poll.records: 10}", in, ask + "in"}, nil, 32, "holds only 10 records"},
	} {
		known := facts()
		known.Partitions = c.partitions
		report := Check(parse(t, source(append(c.lines, out+"ask")...)), known)
		if got := report.Throughput[0]; got.Node != "ask" || got.CallsInFlight != c.want || !strings.Contains(got.Explanation, c.says) || len(report.Problems) > 0 {
			t.Errorf("%v: got %+v, want %d saying %q", c.lines, report, c.want, c.says)
		}
	}
}

// diamonds has 2^levels paths from its source to its sink.
func diamonds(levels int, fields string) []byte {
	lines, from := []string{in}, "in"
	for i := range levels {
		lines = append(lines, fmt.Sprintf("id: a%d, from: %s, %s", i, from, fields), fmt.Sprintf("id: b%d, from: %s, %s", i, from, fields))
		from = fmt.Sprintf("[a%d, b%d]", i, i)
	}
	return source(append(lines, out+from)...)
}

func TestDiamondsAreCheckedWithoutFollowingEveryPath(t *testing.T) {
	report := Check(parse(t, diamonds(249, "type: enrich-service, service: jev, answer-field: a")), facts())
	if got := summary(report.Problems); got != "warning poll-interval a0" || len(report.Throughput) != 498 {
		t.Errorf("got %s, and %d figures", got, len(report.Throughput))
	}
	p, _ := Compile(parse(t, diamonds(249, "type: repartition")), nil)
	if len(p.Stages) != 499 {
		t.Errorf("got %d stages", len(p.Stages))
	}
}

func TestADesignWithEveryPossibleLinkIsChecked(t *testing.T) {
	lines, earlier := []string{in}, []string{"in"}
	for i := range 400 {
		kind := []string{"repartition", "enrich-service, service: jev, answer-field: a"}[i%2]
		lines = append(lines, fmt.Sprintf("id: n%d, type: %s, from: [%s]", i, kind, strings.Join(earlier, ",")))
		earlier = append(earlier, fmt.Sprint("n", i))
	}
	if report := Check(parse(t, source(append(lines, out+"n399")...)), facts()); problem.HasErrors(report.Problems) || len(report.Throughput) != 200 {
		t.Errorf("got %s", summary(report.Problems))
	}
}

func TestDesignSchema(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(DesignSchema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("design.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("design.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(lines ...string) error {
		instance, _ := jsonschema.UnmarshalJSON(bytes.NewReader(parse(t, source(lines...)).JSON()))
		return schema.Validate(instance)
	}
	if err := validate("^properties: {max.poll.records: 10}", "^tests: [{name: x, inputs: {in: [{value: 1}]}, expect: {out: [{value: 1}]}}]",
		in+", position: {x: 1, y: 2}, samples: [{key: k, value: null}]", rows, ask+"in, timeout: 400", join+"ask, event-key: [a]",
		"id: by, type: split, from: join, branches: [{name: big, when: 'true'}]", out+"[by.big, by.default]"); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{out + "in, colour: red", "id: out, type: sink, from: in", ask + "in, concurrency: 0", "id: out, type: sink, topic: out"} {
		if validate(in, bad) == nil {
			t.Errorf("the schema allows %s", bad)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(source(in+", samples: [{value: 1}]", rows, ask+"[in, join], concurrency: 1", join+"ask, data-type: partitioned", out+"join"))
	f.Add(source(in, "id: by, type: split, from: in, branches: [{name: big, when: 'true'}]", "id: r, type: repartition, from: by.big", out+"r"))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, _ := design.Parse(text)
		if d == nil {
			return
		}
		if draft, _ := Draft(d); draft == nil {
			t.Fatal("no draft")
		}
		if p, problems := Compile(d, nil); p == nil && !problem.HasErrors(Check(d, facts()).Problems) {
			t.Fatalf("the check passes what does not compile: %v", problems)
		}
	})
}
