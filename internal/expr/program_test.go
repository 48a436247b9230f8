package expr_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/record"
)

const order = `{"qty":3,"price":2.50,"two":2.0,"id":9007199254740993,"max":9223372036854775807,"big":18446744073709551615,
 "huge":123456789012345678901234567890,"next":123456789012345678901234567891,"far":1e999,"zero":-0,"name":"Zo\u00eb \"Z\"",
 "none":null,"twice":1,"twice":2,"tags":{"z":1.10,"a":[2]},"list":[3,1.10,2.0,2],"a-b":true,
 "items":[{"n":"b","p":1.50},{"n":"a","p":1}]}`

func input(value string) expr.Input {
	return expr.Input{
		Record: &record.Record{
			Key: record.Key{Raw: []byte("k1")}, Value: record.JSON(value), Topic: "orders", Partition: 2, Offset: 7,
			Timestamp: time.UnixMilli(1700000000123),
			Headers:   record.Headers{{Key: "h", Value: []byte("1")}, {Key: "b", Value: []byte("x")}, {Key: "h", Value: []byte("2")}},
		},
		Answer: record.JSON(`{"score":0.80}`),
	}
}

func compile(tb testing.TB, source string) *expr.Program {
	tb.Helper()
	p, err := expr.Compile(source, expr.WithAnswer())
	if err != nil {
		tb.Fatalf("%s: %v", source, err)
	}
	return p
}

func TestResults(t *testing.T) {
	for source, want := range map[string]string{
		`value`:  order,
		`answer`: `{"score":0.80}`,
		`[key, topic, partition, offset, timestamp, headers]`: `["k1","orders",2,7,"2023-11-14T22:13:20.123Z",{"h":"2","b":"x"}]`,
		`timestamp > timestamp("2020-01-01T00:00:00Z")`:       `true`,
		`[timestamp.getHours(), duration("90s"), b"hi"]`:      `[22,"90s","aGk="]`,

		`[value.qty * value.price, value.qty / 2, 6 / 2, 1 + 2.5, value.qty - 0.5, 1u + 2]`:                                      `[7.5,1.5,3,3.5,2.5,3]`,
		`[value.qty % 2, value.two % 2, 5.5 % 2, -value.price, value.id + 2, value.big - 1]`:                                     `[1,0,1.5,-2.5,9007199254740995,18446744073709551614]`,
		`[value.two == 2, 2 == value.two, 1 == 1.0, value.qty / 3 == 1, value.price == 2.5, value.price != 2]`:                   `[true,true,true,true,true,true]`,
		`[value.price < value.qty, 2 <= value.two, value.price >= 3, size(value.list) > 3.5]`:                                    `[true,true,false,true]`,
		`[value.huge == value.next, value.huge < value.next, value.id == 9007199254740992]`:                                      `[false,true,false]`,
		`[1.1 in value.list, value.two in [1, 2], 4 / 2 in [2], "z" in value.tags, 9 in value.list]`:                             `[true,true,true,true,false]`,
		`[[3, 1.1, 2, 2] == value.list, {"a": [2.0], "z": 1.1} == value.tags, value.tags == {}]`:                                 `[true,true,false]`,
		`[value.qty > 1 ? 1 : 2.5, value.qty > 5 ? "many" : null]`:                                                               `[1,null]`,
		`[value.list[value.two], {2: "b"}[value.two], "abcd".substring(value.two)]`:                                              `[2.0,"b","cd"]`,
		`[math.ceil(value.qty), math.floor(value.price), math.round(value.id), math.sqrt(value.qty + 1), math.isNaN(value.qty)]`: `[3,2,9007199254740993,2,false]`,
		`[int(value.price), double(value.qty), string(value.price), string(1234567.5), type(value.price) == double]`:             `[2,3,"2.50","1234567.5",true]`,

		`[value.price, value.id, value.big, value.huge, value.far, value.zero, answer.score]`:                        `[2.50,9007199254740993,18446744073709551615,123456789012345678901234567890,1e999,-0,0.80]`,
		`[true ? value.price : 0, value.?price.orValue(0), optional.of(value.price), math.greatest(value.price, 1)]`: `[2.50,2.50,2.50,2.50]`,
		`[value.list.sort(), value.list.distinct(), value.list.reverse(), math.least(value.list)]`:                   `[[1.10,2.0,2,3],[3,1.10,2.0],[2,2.0,1.10,3],1.10]`,
		`[value.list.filter(n, n < 2), value.list.slice(1, 2), [value.list].flatten(), value.list + [value.price]]`:  `[[1.10],[1.10],[3,1.10,2.0,2],[3,1.10,2.0,2,2.50]]`,
		`value.items.sortBy(i, i.p).map(i, {"p": i.p, "n": i.n})`:                                                    `[{"p":1,"n":"a"},{"p":1.50,"n":"b"}]`,

		`{"z": 1, "a": {"y": 2, "b": 3}, ?"gone": value.?gone, ?"m": value.?qty, 7: value.tags}`:                                   `{"z":1,"a":{"y":2,"b":3},"m":3,"7":{"z":1.10,"a":[2]}}`,
		`[value.tags.map(k, k), {"q": 1, "c": 2, "x": 3}.map(k, k)]`:                                                               `[["z","a"],["q","c","x"]]`,
		`[value.twice, value.twice, value.twice, value.twice, value.twice, value.twice]`:                                           `[2,2,2,2,2,2]`,
		`[has(value.none), has(value.gone), value.?gone, value.?none.?deeper.hasValue(), value["a-b"]]`:                            `[true,false,null,false,true]`,
		`[value.name + "!", value.name.upperAscii(), size(value.name), value.name.matches("^Zo")]`:                                 `["Zoë \"Z\"!","ZOë \"Z\"",7,true]`,
		`["%.2f for %d".format([value.price, value.qty]), value.items.map(i, i.n).join("+"), "a,b".split(",")]`:                    `["2.50 for 3","b+a",["a","b"]]`,
		`[value.items.exists(i, i.p > 1), value.items.all(i, i.p > 1), value.items.exists_one(i, i.n == "a"), value.gone || true]`: `[true,false,true,true]`,
		`[value.?qty.optMap(q, q * 2), value.list.first(), value.list.hasAny([1.1]), optional.ofNonZeroValue(value.zero)]`:         `[6,3,true,null]`,
		`value.items[1].n`: `"a"`,
		`value.none`:       `null`,
	} {
		got, err := compile(t, source).JSON(input(order))
		if err != nil || string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", source, got, err, want)
		}
	}
}

func TestATombstoneReadsAsNull(t *testing.T) {
	got, err := compile(t, `[value, key, answer, value == null]`).JSON(expr.Input{Record: &record.Record{}})
	if want := `[null,null,null,true]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if got, err := compile(t, `value`).JSON(expr.Input{Record: &record.Record{}}); err != nil || string(got) != "null" {
		t.Errorf("value: got %s, %v", got, err)
	}
}

func TestFailures(t *testing.T) {
	for source, want := range map[string]string{
		`value.max + 1`:           "integer overflow",
		`value.big + 1`:           "integer overflow",
		`value.max * -2`:          "integer overflow",
		`1e308 * value.qty`:       "double overflow",
		`value.far - 1`:           "double overflow",
		`int(value.huge)`:         "overflow",
		`value.qty / 0`:           "division by zero",
		`value.qty % value.zero`:  "division by zero",
		`math.sqrt(-1.0)`:         "NaN",
		`[double("Inf")]`:         "Inf",
		`value.name + value.qty`:  "'+' cannot be applied to string and int",
		`value.none > 1`:          "'>' cannot be applied to null and int",
		`value.qty.upperAscii()`:  "'upperAscii' cannot be applied to int",
		`value.qty && true`:       "need true or false",
		`[value.qty, "a"].sort()`: "cannot sort",
		`value.list[9]`:           "index out of bounds",
		`value.tags[value.none]`:  "an index must be",
		`{value.tags: 1}`:         "a member's name",
		`{"a": value.tags.b.c}`:   `no field "b" when reading value.tags.b.c`,
	} {
		got, err := compile(t, source).JSON(input(order))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want an error with %q", source, got, err, want)
		}
	}
}

func TestMissingFieldHasItsName(t *testing.T) {
	for _, source := range []string{`value.summary`, `value["summary"] + 1`, `value.none.summary`, `headers.summary`} {
		_, err := compile(t, source).JSON(input(order))
		if missing, ok := errors.AsType[*expr.MissingField](err); !ok || missing.Name != "summary" {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for _, c := range []struct {
		source, message string
		line, column    int
	}{
		{" ", "empty", 1, 1},
		{"value.(", "syntax error", 1, 7},
		{"true &&\n  price > 1", "value.price", 2, 3},
		{"answer.ok", "only in answer-mapping", 1, 1},
		{`topic + 1 == "a"`, "no matching overload", 1, 7},
		{`headers.tries == 3`, "compares text with a number", 1, 15},
		{`value.?a == 3`, "compares an optional with a number", 1, 10},
		{`topic.matches("(")`, "invalid matches argument", 1, 15},
		{`value.a / 2`, "true or false, not double", 1, 1},
		{strings.Repeat("(", 5000), "recursion", 1, 1},
	} {
		_, err := expr.Compile(c.source, expr.Bool())
		fault, ok := errors.AsType[*expr.Error](err)
		if !ok || !strings.Contains(fault.Message, c.message) || fault.Line != c.line || fault.Column != c.column {
			t.Errorf("%.20q: got %#v; want %q at %d:%d", c.source, err, c.message, c.line, c.column)
		}
	}
}

func TestConditions(t *testing.T) {
	if holds, err := compile(t, `value.qty > 2.5`).Bool(input(order)); err != nil || !holds {
		t.Errorf("got %v, %v", holds, err)
	}
	if _, err := compile(t, `value.qty`).Bool(input(order)); err == nil || !strings.Contains(err.Error(), "not int") {
		t.Errorf("a number as a condition: got %v", err)
	}
}

func TestCostLimit(t *testing.T) {
	in := input(fmt.Sprintf(`{"text":%q,"list":[0%s]}`, strings.Repeat("a", 100_000), strings.Repeat(",1", 30_000)))
	doubled := "[1]" + strings.Repeat(".map(x, [x, x])", 60)
	for _, source := range []string{
		`value.list.exists_one(a, value.list.exists_one(b, false)) || true`,
		`value.text.replace("a", value.text)`,
		`value.list.map(n, value.text + "!")`,
		`value.list.map(n, value.text)`,
		`lists.range(9000000000)`,
		doubled + ".flatten(99)",
		doubled + " == " + doubled,
	} {
		if _, err := compile(t, source).JSON(in); err == nil || !strings.Contains(err.Error(), "cost limit") {
			t.Errorf("%.60s: got %v", source, err)
		}
	}
	ordinary := `value.list.map(n, {"n": n * 2, "of": size(value.list)}).filter(m, m.n > 0).size() + value.list.distinct().size()`
	if got, err := compile(t, ordinary).JSON(in); err != nil || string(got) != "30002" {
		t.Errorf("a mapping of a long list: got %s, %v", got, err)
	}
}

func TestMissingInAnswer(t *testing.T) {
	for source, want := range map[string][]string{
		`answer`: nil,
		`{"a": answer.a.b, "s": answer.score, "t": answer.score}`:     {"answer.score"},
		`answer.a.c + answer["x-y"] + answer.l[0] + answer.l[1]`:      {"answer.a.c", `answer["x-y"]`, "answer.l[1]"},
		`has(answer.score) ? answer.score : answer.?other.orValue(0)`: nil,
		`answer.ok && answer.score > 1`:                               nil,
		`has(answer.deep.score)`:                                      {"answer.deep"},
		`value.vip ? answer.high : answer.a`:                          {"answer.high"},
		`value.items.map(answer, answer.n)`:                           nil,
		`value.items.map(i, i.n * answer.rate)`:                       {"answer.rate"},
	} {
		got := compile(t, source).MissingInAnswer(record.JSON(`{"a":{"b":null},"l":[1],"ok":false}`))
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestOneProgramServesManyGoroutines(t *testing.T) {
	p := compile(t, `{"n": value.list.map(x, x * value.n), "ok": value.n.size() > 0 || true}`)
	var wg sync.WaitGroup
	for n := range 8 {
		wg.Go(func() {
			for range 100 {
				got, err := p.JSON(input(fmt.Sprintf(`{"n":%d,"list":[1,2]}`, n)))
				if want := fmt.Sprintf(`{"n":[%d,%d],"ok":true}`, n, 2*n); err != nil || string(got) != want {
					t.Errorf("got %s, %v; want %s", got, err, want)
					return
				}
			}
		})
	}
	wg.Wait()
}

// FuzzExpression holds that nothing panics, that results are JSON, and that the fast path agrees with CEL.
func FuzzExpression(f *testing.F) {
	for _, source := range []string{`value.items[0].p`, `value.tags["a"]`, `value.list.sort()[0] % 2`, `{"a": key}.map(k, [k])`} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := expr.Compile(source)
		if err != nil {
			return
		}
		got, err := p.JSON(input(order))
		if err != nil {
			if strings.Contains(err.Error(), "internal error") {
				t.Fatal(err)
			}
			return
		}
		if err := record.Validate(got); err != nil {
			t.Fatalf("%s: %v", got, err)
		}
		slow, err := expr.Compile("dyn(" + source + "\n)")
		if err != nil {
			return
		}
		want, err := slow.JSON(input(order))
		if err != nil || record.KindOf(got) != record.KindOf(want) || string(record.AppendText(nil, got)) != string(record.AppendText(nil, want)) {
			t.Fatalf("got %s, but through CEL %s, %v", got, want, err)
		}
	})
}

func BenchmarkJSON(b *testing.B) {
	for _, source := range []string{`value`, `value.tags.z`, `value.qty > 2`, `{"text": value.name, "total": value.qty * value.price}`} {
		b.Run(source, func(b *testing.B) {
			p, in := compile(b, source), input(order)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := p.JSON(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
