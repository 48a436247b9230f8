package serde

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/garnish/garnish/internal/record"
)

var update = flag.Bool("update", false, "rewrite testdata/confluent/garnish.json, for fixtures.py to verify")

// pythonFixture is what testdata/confluent/fixtures.py wrote.
type pythonFixture struct {
	Schemas []sr.SubjectSchema
	Cases   []struct{ Serde, Subject, JSON, Hex string }
}

func readFixture(tb testing.TB, name string) []byte {
	tb.Helper()
	text, err := os.ReadFile("testdata/confluent/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

// startPythonRegistry serves the schemas that Python registered. Its Protobuf
// schemas are descriptors; with asText they are .proto files, as a real registry returns them.
func startPythonRegistry(tb testing.TB, asText bool) (pythonFixture, *Registry) {
	var fixture pythonFixture
	if err := json.Unmarshal(readFixture(tb, "python.json"), &fixture); err != nil {
		tb.Fatal(err)
	}
	fake, registry := startRegistry(tb)
	slices.SortFunc(fixture.Schemas, func(a, b sr.SubjectSchema) int { return a.ID - b.ID })
	for _, s := range fixture.Schemas {
		if asText && s.Type == sr.TypeProtobuf {
			s.Schema.Schema = string(readFixture(tb, strings.Replace(s.Subject, "protobuf-order-value", "order.proto", 1)))
		}
		fake.SeedSchema(s.Subject, s.Version, s.ID, s.Schema)
	}
	return fixture, registry
}

func TestReadsWhatConfluentWrites(t *testing.T) {
	for _, asText := range []bool{false, true} {
		fixture, registry := startPythonRegistry(t, asText)
		for _, c := range fixture.Cases {
			raw := fromHex(t, c.Hex)
			if got, err := mustNew(t, c.Serde, registry, "").Decode(t.Context(), raw); err != nil || string(got) != c.JSON {
				t.Errorf("%s:\n got %s, %v\nwant %s", c.Subject, got, err, c.JSON)
			}
			if got, name := Display(t.Context(), registry, raw); NeedsRegistry(c.Serde) && (string(got) != c.JSON || name != c.Serde) {
				t.Errorf("%s is displayed as %s: %s", c.Subject, name, got)
			}
		}
	}
}

func TestWritesWhatConfluentRead(t *testing.T) {
	fixture, registry := startPythonRegistry(t, true)
	var written, verified []string
	for _, c := range fixture.Cases {
		raw, err := mustNew(t, c.Serde, registry, c.Subject).Encode(t.Context(), record.JSON(c.JSON))
		if err != nil {
			t.Fatalf("%s: %v", c.Subject, err)
		}
		written = append(written, hex.EncodeToString(raw))
	}
	if *update {
		text, _ := json.MarshalIndent(written, "", " ")
		if err := os.WriteFile("testdata/confluent/garnish.json", append(text, '\n'), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := json.Unmarshal(readFixture(t, "garnish.json"), &verified); err != nil || !slices.Equal(written, verified) {
		t.Errorf("wrote\n%v\nbut Python verified\n%v\n%v", written, verified, err)
	}
}

// FuzzDecode damages real records. Whatever still decodes must be valid JSON
// that, once encoded, decodes to the same again.
func FuzzDecode(f *testing.F) {
	fixture, registry := startPythonRegistry(f, true)
	for i, c := range fixture.Cases {
		if NeedsRegistry(c.Serde) {
			f.Add(uint8(i), fromHex(f, c.Hex)[frameBytes:])
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		c := fixture.Cases[int(which)%len(fixture.Cases)]
		s := mustNew(t, c.Serde, registry, c.Subject)
		value, err := s.Decode(t.Context(), append(fromHex(t, c.Hex)[:frameBytes], payload...))
		if err != nil {
			return
		}
		if err := record.Validate(value); err != nil {
			t.Fatalf("%s: %v", value, err)
		}
		raw, err := s.Encode(t.Context(), value)
		if err != nil {
			return // such as a decimal beyond its precision, which writers do not all check
		}
		if again, err := s.Decode(t.Context(), raw); err != nil || string(again) != string(record.Compact(value)) {
			t.Fatalf("%s came back as %s, %v", value, again, err)
		}
	})
}

// FuzzEncode requires that whatever is accepted can be read.
func FuzzEncode(f *testing.F) {
	fixture, registry := startPythonRegistry(f, true)
	for i, c := range fixture.Cases {
		f.Add(uint8(i), []byte(c.JSON))
	}
	f.Fuzz(func(t *testing.T, which uint8, value []byte) {
		if record.Validate(value) != nil {
			return
		}
		c := fixture.Cases[int(which)%len(fixture.Cases)]
		s := mustNew(t, c.Serde, registry, c.Subject)
		if raw, err := s.Encode(t.Context(), value); err == nil {
			if _, err := s.Decode(t.Context(), raw); err != nil {
				t.Fatalf("%s was written as %x: %v", value, raw, err)
			}
		}
	})
}
