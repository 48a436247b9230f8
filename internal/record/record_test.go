package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

const metric = `{"instance":"KC-042117","timestamp":1766680080123,"properties":{"dataSource":"collector-07.east.example","deviceType":"router","vendor":"generic","model":"XR-9000","interface":"GigabitEthernet0/0/0/14"},"metrics":{"inOctets":918273645012,"outOctets":123456789012,"inErrors":0,"outErrors":3,"inDiscards":12,"utilization":41.25,"temperature":38.5,"latencyMs":1.10,"jitterMs":0.07},"status":"up","description":"uplink to the regional aggregation ring, primary path","tags":{"city":"Ottawa","region":"east","rack":"R14"}}`

func decode(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if !json.Valid(text) || decoder.Decode(&value) != nil {
		t.Fatalf("not JSON: %s", text)
	}
	return value
}

func read(t testing.TB, text string) *Record {
	t.Helper()
	rec := &Record{}
	if err := rec.ReadJSON([]byte(text), nil); err != nil {
		t.Fatal(err)
	}
	return rec
}

func mustPath(t testing.TB, text string) Path {
	t.Helper()
	path, err := ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestValidateNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "not JSON: it is empty",
		`{"a":1,}`:                      "not JSON: unexpected '}' at byte 8",
		`{"a":`:                         "not JSON: it ends too early at byte 5",
		"\"caf\xe9\"":                   "not JSON: 0xE9 is not UTF-8 at byte 5",
		`1 2`:                           "not JSON: unexpected '2' at byte 3",
		strings.Repeat("[", MaxDepth+1): "JSON is nested more than 10000 levels deep, which is the limit",
	} {
		if err := Validate([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
	if err := Validate([]byte(strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth))); err != nil {
		t.Error(err)
	}
}

// Strings and digits are read eight bytes at a time, so each byte is tried in each place of a word.
func TestValidateJudgesEveryByteInEveryPlace(t *testing.T) {
	const document = `{"a name of some length":["a text of some length",12345678901234567.12345678901e12,{"b":-1},true],"c":1}`
	for at := range len(document) {
		for c := range 256 {
			text := []byte(document)
			text[at] = byte(c)
			for _, text := range [][]byte{text, text[:at+1], text[at:]} {
				if err, want := Validate(text), json.Valid(text) && utf8.Valid(text); (err == nil) != want {
					t.Fatalf("%q: got %v, want valid=%v", text, err, want)
				}
			}
		}
	}
}

func TestPathsRead(t *testing.T) {
	rec := &Record{
		Key:   Key{Decoded: JSON(`{"id":7}`)},
		Value: JSON(` {"a":{"b":1,"b.c":2,"B":3}, "list":[10, {"x":11}], "instance":"i", "d":1, "d":2, "\u0065":5, "0":6, "$type":8} `),
	}
	for text, want := range map[string]string{
		"a.b": "1", "a[b]": "1", "a [b]": "1", "$.a.B": "3", `a["b.c"]`: "2", `$['a']['b.c']`: "2", "list[0]": "10", "list[1].x": "11",
		"Instance": `"i"`, "d": "2", "e": "5", "0": "6", "$type": "8", "$key.id": "7", "$key": `{"id":7}`,
		"list[2]": "", "a.b.c": "", "absent.x": "",
	} {
		if got, found := mustPath(t, text).Get(rec); string(got) != want || found != (want != "") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if id, _ := mustPath(t, "$key.id").Get(&Record{Key: Key{Raw: []byte(`{"id":7}`)}}); string(id) != "7" {
		t.Errorf("a text key that holds JSON gave %s", id)
	}
	for _, text := range []string{"", "a..b", "a[", "a[]", `a["b]`, "a]", "a.", "a[b]c"} {
		if _, err := ParsePath(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestMergeKeepsTheRest(t *testing.T) {
	for _, c := range []struct {
		path, value, want string
		keep              bool
	}{
		{"tags", `{"n":1.10,"tags":{"p":0,"z":9007199254740993}}`, `{"n":1.10,"tags":{"p":1,"z":9007199254740993,"q":2}}`, false},
		{"tags", `{"tags":{"p":0}}`, `{"tags":{"p":0,"q":2}}`, true},
		{"tags", `{ "Tags": null }`, `{ "Tags": {"p":1,"q":2} }`, false},
		{"a.b", `{"a":null}`, `{"a":{"b":{"p":1,"q":2}}}`, false},
		{"$", `{ }`, `{"p":1,"q":2 }`, false},
		{"tags", `"text"`, `{"value":"text","tags":{"p":1,"q":2}}`, false},
		{"l[1]", `{"l":[1,{}]}`, `{"l":[1,{"p":1,"q":2}]}`, false},
		{"tags", `{"tags":[]}`, `'tags' is an array, not a map`, false},
		{"a.b", `{"a":3}`, `'a.b' cannot be created: 'b' would go into a number, not a map`, false},
	} {
		got, err := mustPath(t, c.path).Merge(read(t, c.value), AppendEntries(nil, JSON(`{"p":1,"q":2}`), nil), !c.keep)
		if err != nil {
			got = JSON(err.Error())
		}
		if string(got) != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.path, c.value, got, c.want)
		}
	}
}

func TestHeadersKeepRepeats(t *testing.T) {
	const text = `{"b":["1","2"],"a":"","c":null}`
	var headers Headers
	if err := json.Unmarshal([]byte(text), &headers); err != nil {
		t.Fatal(err)
	}
	if last, _ := headers.Last("b"); string(last) != "2" {
		t.Errorf("last b is %s", last)
	}
	if again, _ := json.Marshal(headers); string(again) != text {
		t.Errorf("got %s", again)
	}
}

func FuzzValidate(f *testing.F) {
	for _, seed := range []string{metric, ` [1, -0.5e+3, "\u00e9\n", true, null, {}] `, `{"a":01}`, `"\x"`, "\"é\xff\"", `[1,]`, `"\ud800"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		err := Validate(text)
		if want := json.Valid(text) && utf8.Valid(text); (err == nil) != want {
			t.Fatalf("%q: got %v, want valid=%v", text, err, want)
		}
		if err != nil {
			return
		}
		var compact bytes.Buffer
		if _ = json.Compact(&compact, text); !bytes.Equal(Compact(text), compact.Bytes()) {
			t.Fatalf("%q compacts to %q", text, Compact(text))
		}
		if list, ok := decode(t, text).([]any); ok {
			got := []any{}
			for element := range Elements(text) {
				got = append(got, decode(t, element))
			}
			if diff := cmp.Diff(list, got); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func FuzzSpliceAgainstFullDecode(f *testing.F) {
	var wide []string
	for i := range 30 {
		wide = append(wide, fmt.Sprintf(`"k%d":%d`, i%20, i))
	}
	f.Add(metric, `{"city":"x","p":[1]}`, true)
	f.Add(` { "a" : 1 , "\u0061" : "}\"" } `, `{ "a":2, "b":3, "b":4 }`, false)
	f.Add(`{"k3":0,"k19":0}`, "{"+strings.Join(wide, ",")+"}", true)
	f.Add(`[1]`, `{}`, true)
	f.Fuzz(func(t *testing.T, value, entries string, overwrite bool) {
		if Validate(JSON(value)) != nil || Validate(JSON(entries)) != nil || KindOf(JSON(entries)) != Object {
			return
		}
		object, ok := decode(t, JSON(value)).(map[string]any)
		if !ok {
			object = map[string]any{"value": decode(t, JSON(value))}
		}
		added, _ := decode(t, JSON(entries)).(map[string]any)

		want := maps.Clone(object)
		want["a"] = added
		set := WithMember(JSON(value), "a", JSON(entries))
		if diff := cmp.Diff(any(want), decode(t, set)); diff != "" {
			t.Fatal(diff)
		}
		if outlined := read(t, value).WithMember("a", JSON(entries)); !bytes.Equal(outlined, set) {
			t.Fatalf("with an outline it is %s, and without %s", outlined, set)
		}
		for name, member := range added {
			if _, present := object[name]; overwrite || !present {
				object[name] = member
			}
		}
		merged, err := Path{}.Merge(read(t, value), AppendEntries(nil, JSON(entries), nil), overwrite)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(any(object), decode(t, merged)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a.b", `a ["b.c"][0]`, "$key.id", "$", "tags", "a['x']", "metrics.inErrors"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParsePath(text)
		if err != nil {
			return
		}
		if again := mustPath(t, path.Canonical()); again.Canonical() != path.Canonical() {
			t.Fatalf("%q reads back as %q", path.Canonical(), again.Canonical())
		}
		merged, err := path.Merge(read(t, metric), AppendEntries(nil, JSON(`{"added":1}`), nil), true)
		if err != nil || len(path.steps) > 1000 {
			return
		}
		decode(t, merged)
		target, _ := path.In(merged)
		if added, _ := Member(target, "added"); string(added) != "1" {
			t.Fatalf("%q: no entry in %s", text, merged)
		}
	})
}

func FuzzOutlineAgainstScan(f *testing.F) {
	f.Add(metric, "Tags")
	f.Add(` { "a" : 1 , "A":[{"a":2}] ,"\u0061" : "}" } `, "a")
	f.Add(`{"A":1,"A":2 }`, "a")
	f.Add(`{"\u212a":1,"":2,"É":3}`, "k")
	f.Add(`{"":2,"É":3}`, "é")
	f.Add(`{"a":1,"":2}`, `[""]`)
	f.Add(`[{"0":1}]`, "0")
	f.Add(`{`+strings.Repeat(`"b":0,`, 26)+`"a":1}`, "a")
	f.Add(`{"b":"`+strings.Repeat("x", 70_000)+`","a":1}`, "a")
	f.Fuzz(func(t *testing.T, value, text string) {
		path, err := ParsePath(text)
		if err != nil || path.InKey() || Validate(JSON(value)) != nil {
			return
		}
		got, _ := path.Get(read(t, value))
		if want, _ := path.In(JSON(value)); !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	value := JSON(metric)
	b.SetBytes(int64(len(value)))
	for b.Loop() {
		if err := Validate(value); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFindAndMerge(b *testing.B) {
	rec, entries := read(b, metric), AppendEntries(nil, JSON(`{"priority":"HIGH","site":"north","owner":"core"}`), nil)
	key, tags := mustPath(b, "Instance"), mustPath(b, "tags")
	b.ReportAllocs()
	for b.Loop() {
		_, found := key.Get(rec)
		if _, err := tags.Merge(rec, entries, true); err != nil || !found {
			b.Fatal(err)
		}
	}
}
