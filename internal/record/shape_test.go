package record

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// shapeOf has learned each of the texts in turn.
func shapeOf(texts ...string) *Shape {
	shape := new(Shape)
	for _, text := range texts {
		for range learnEvery {
			_ = new(Record).ReadJSON([]byte(text), shape)
		}
	}
	return shape
}

// sameWithShape reads the text with the shape and without, and reports whether the text fits it.
func sameWithShape(t *testing.T, shape *Shape, text []byte) (fits bool) {
	t.Helper()
	fits, shape.read, shape.misfits = shape.fits(text, new(outline)), 0, 0
	var got, want Record
	err, wantErr := got.ReadJSON(text, shape), want.ReadJSON(text, nil)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || fits && (!json.Valid(text) || !utf8.Valid(text)) {
		t.Fatalf("%q like %q: got %v, want %v", text, shape.model, err, wantErr)
	}
	a, b := got.outline, want.outline
	if a.first != b.first || a.length != b.length || a.first != nil && !slices.Equal(a.names[:a.count], b.names[:b.count]) {
		t.Fatalf("%q like %q: the outline is %v, want %v", text, shape.model, a, b)
	}
	return fits
}

func TestShapeFitsOtherScalarsInThePlacesThatVary(t *testing.T) {
	const form = ` {"id": %s, "fixed":"a:b", "in":{"list":[%s,true]} ,"last":%s}`
	shape := shapeOf(fmt.Sprintf(form, "1", "1", "1"), fmt.Sprintf(form, "2", "1", "2"), fmt.Sprintf(form, "2", "3", "2"))
	for value, want := range map[string]bool{
		"0": true, "-1.10e+5": true, "9007199254740993": true, `""`: true, `"é\"\u00e9"`: true, "null": true, "false": true, "true": true,
		`"` + strings.Repeat("x", 30_000) + `"`: true,
		"":                                      false, "01": false, "1.": false, "-": false, "nul": false, `"`: false, "\"\xe9\"": false, `"\x"`: false, "1 1": false,
		"[1]": false, "{}": false, " 1": false, `1,"more":2`: false,
	} {
		if fits := sameWithShape(t, shape, fmt.Appendf(nil, form, value, value, value)); fits != want {
			t.Errorf("%.20q: fits is %v", value, fits)
		}
	}
}

func TestShapeJudgesEveryByteInEveryPlace(t *testing.T) {
	const document = `{"a name":["a text of some length",12345678901234567.125e12,{"b":-1},true],"fixed":"text","c":null}`
	shape := shapeOf(`{"a name":[0,0,{"b":0},0],"fixed":"text","c":0}`, document)
	fitting := 0
	for at := range len(document) {
		for c := range 256 {
			head, one, tail := []byte(document[:at]), []byte{byte(c)}, []byte(document[at:])
			for _, text := range [][]byte{slices.Concat(head, one, tail[1:]), slices.Concat(head, one, tail), slices.Concat(head, tail[1:]), slices.Concat(head, one), slices.Concat(head, tail, one)} {
				if sameWithShape(t, shape, text) {
					fitting++
				}
			}
		}
	}
	if fitting < 1000 {
		t.Errorf("only %d texts took the quick way", fitting)
	}
}

func TestShapeIsLearnedAgainAfterUnlikeValues(t *testing.T) {
	shape := new(Shape)
	for _, form := range []string{`{"%d":0}`, `{"n":%d}`} {
		for n := range 2 * restLength {
			if err := new(Record).ReadJSON(fmt.Appendf(nil, form, n), shape); err != nil {
				t.Fatal(err)
			}
		}
	}
	if shape.misfits != 0 || !sameWithShape(t, shape, []byte(`{"n":-1}`)) {
		t.Errorf("%d misfits, with the model %s", shape.misfits, shape.model)
	}
}

func FuzzShape(f *testing.F) {
	f.Add(`{"a":1,"b":"x"}`, `{"a":22,"b":"yy"}`, `{"a":"1","b":null}`)
	f.Add(`1`, `2`, `3 `)
	f.Add(`"a"`, `[ "b" ]`, `[ 1 ]`)
	f.Add(`{"a":[1,2,3]}`, `{"b":{"c":4}}`, `{"b":{"c":5},"d":6}`)
	f.Add(`{}`, `{`, ``)
	wide := `{` + strings.Repeat(`"b":0,`, 30)
	f.Add(wide+`"a":1}`, wide+`"a":2}`, wide+`"a":333}`)
	f.Fuzz(func(t *testing.T, first, second, text string) {
		sameWithShape(t, shapeOf(first, second), []byte(text))
	})
}

func BenchmarkReadJSON(b *testing.B) {
	var alike, unlike [][]byte
	for n := range 1000 {
		text := strings.NewReplacer(
			"042117", fmt.Sprint(100_000+n), "080123", fmt.Sprint(100_000+n), "645012", fmt.Sprint(n*n), "789012", fmt.Sprint(n*7919),
			":0,", fmt.Sprintf(":%d,", n%7), ":3,", fmt.Sprintf(":%d,", n%13), ":12,", fmt.Sprintf(":%d,", n), "41.", fmt.Sprint(n%100, "."),
			"38.", fmt.Sprint(n%41, "."), ".10", fmt.Sprint(".", n), ".07", fmt.Sprint(".", n%90), "R14", fmt.Sprint("R", n%20),
		).Replace(metric)
		alike, unlike = append(alike, []byte(text)), append(unlike, []byte(strings.Replace(text, "rack", fmt.Sprint(n), 1)))
	}
	for _, c := range []struct {
		name  string
		texts [][]byte
		shape *Shape
	}{{"parsed", alike, nil}, {"alike", alike, new(Shape)}, {"unlike at the end", unlike, new(Shape)}} {
		b.Run(c.name, func(b *testing.B) {
			var rec Record
			for n := 0; b.Loop(); n++ {
				if err := rec.ReadJSON(c.texts[n%len(c.texts)], c.shape); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
