package preview

import (
	"strings"
	"testing"

	"github.com/garnish/garnish/internal/record"
)

func TestRunTests(t *testing.T) {
	for test, want := range map[string]string{
		"expect: {out: [{value: {a: 1.0, n: 9007199254740993}}]}":                                               "",
		"answers: {ask: 2}, inputs: {in: [{key: k, value: {}}]}, expect: {out: [{key: k, value: {a: 2}}]}":      "",
		"inputs: {in: [{value: {}, headers: {h: 1}}]}, expect: {out: [{headers: {h: 1, garnish-miss: null}}]}":  "",
		"inputs: {in: [{value: null}]}, expect: {out: [{key: null, value: null}]}":                              "",
		"statuses: {ask: 422}, expect: {out: [], $dead-letter: [{error: '422', headers: {garnish-node: ask}}]}": "",

		"expect: {out: [{value: {a: 1, n: 9007199254740992}}]}":          "out, record 1: value.n is 9007199254740993, expected 9007199254740992",
		"expect: {out: [{value: {a: 1}}]}":                               "out, record 1: value.n is 9007199254740993, and is not expected",
		"expect: {out: [{value: {b: [1]}}]}":                             "out, record 1: value.b is missing, expected [1]",
		"expect: {out: [{key: k, headers: {h: x}}]}":                     `out, record 1: key is null, expected "k"|out, record 1: header 'h' is null, expected "x"`,
		"expect: {out: [{value: null}]}":                                 `out, record 1: value is {"a":1,"n":9007199254740993}, expected null`,
		"expect: {out: [{}, {}]}":                                        "out: got 1 record, expected 2",
		"expect: {ask: []}":                                              "'ask' is not a sink, so nothing can be expected of it",
		"answers: {in: 1}, expect: {out: []}":                            "the design has no enrich-service node with the id 'in'",
		"statuses: {ask: 400}, expect: {$dead-letter: [{error: '422'}]}": `$dead-letter, record 1: the error is "service 'jev': answered 400", expected it to contain "422"`,
		"statuses: {ask: 400}, expect: {out: []}": "$dead-letter: got 1 record, expected 0|" +
			`$dead-letter, record 1: not expected: {"n":9007199254740993} (service 'jev': answered 400)`,
	} {
		d := parse(t, "^tests: [{name: it, "+test+"}]", in(`{n: 9007199254740993}`), ask+", simulated-answer: 1, on-failure: dead-letter", out+"ask")
		result := RunTests(t.Context(), d, nil)[0]
		if got := strings.Join(result.Failures, "|"); got != want || result.Passed != (want == "") || result.Name != "it" {
			t.Errorf("%s:\n got %s\nwant %s", test, got, want)
		}
	}
}

func TestATestFailsIfTheStreamWouldStopOrCannotStart(t *testing.T) {
	const test = "^tests: [{name: it, statuses: {ask: 422}, expect: {out: []}}]"
	same(t, RunTests(t.Context(), parse(t, test, in(`1`), ask, out+"ask"), nil)[0].Failures,
		[]string{"the stream would stop: node 'ask': service 'jev': answered 422 (sample 1 of 'in')"})
	if result := RunTests(t.Context(), parse(t, test, in(`1`), ask, out+"nowhere"), nil)[0]; result.Passed {
		t.Error("a design with an error passed")
	}
}

func TestFirstDifference(t *testing.T) {
	for _, c := range [][3]string{
		{`1.10`, `1.1`, ""}, {`100`, `1E+2`, ""}, {`-0.0`, `0`, ""}, {`0.05`, `5e-2`, ""}, {`1e999999999`, `10e999999998`, ""},
		{`"\u00e9"`, `"é"`, ""}, {`{"a":1,"a":2}`, `{"a":2}`, ""},
		{`-1`, `1`, "v is -1, expected 1"}, {`10`, `1`, "v is 10, expected 1"}, {`"1"`, `1`, `v is "1", expected 1`},
		{`true`, `false`, "v is true, expected false"}, {`[1]`, `[]`, "v has a length of 1, expected 0"},
		{`[{"a":[1]}]`, `[{"a":[2]}]`, "v[0].a[0] is 1, expected 2"}, {`{}`, `{"a":null}`, "v.a is missing, expected null"},
	} {
		same(t, firstDifference("v", record.JSON(c[0]), record.JSON(c[1])), c[2])
	}
}
