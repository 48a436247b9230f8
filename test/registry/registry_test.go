//go:build kafka

// Package registry_test runs the binary on Avro, Protobuf and JSON Schema
// topics. Records are written and judged by the Avro library, or come from
// Confluent's Python client, never from Garnish's own serdes.
package registry_test

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/garnish/garnish/test/harness"
)

type object = map[string]any

// setup is a broker, and a registry that garnish reaches through a proxy.
type setup struct {
	*harness.Kafka
	t        *testing.T
	registry *srfake.Registry
	proxy    *harness.Proxy
	name     string
}

func newSetup(t *testing.T) *setup {
	s := &setup{Kafka: harness.Shared(t), t: t, registry: srfake.New(), name: harness.Name("registry")}
	t.Cleanup(s.registry.Close)
	s.proxy = harness.StartProxy(t, strings.TrimPrefix(s.registry.URL(), "http://"))
	return s
}

func (s *setup) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// topic creates NAME-suffix.
func (s *setup) topic(suffix string, partitions int32) string {
	s.CreateTopic(s.name+"-"+suffix, partitions)
	return s.name + "-" + suffix
}

// design writes a design in which NAME stands for the stream's name.
func (s *setup) design(body string) string {
	return harness.WriteFile(s.t, "design.yaml", strings.ReplaceAll("version: 1\nname: NAME\n"+body, "NAME", s.name))
}

func (s *setup) command(args ...string) harness.Command {
	config := s.Config()
	config["garnish.schema-registry.url"] = "http://" + s.proxy.Address
	return harness.Command{Args: args, Config: config}
}

func (s *setup) garnish(status int, args ...string) *harness.Garnish {
	s.t.Helper()
	return harness.Run(s.t, status, s.command(args...))
}

type avroSchema struct {
	*setup
	id     int
	parsed *avro.Schema
}

func (s *setup) register(subject, schema string) avroSchema {
	id, _, err := s.registry.RegisterSchema(subject, sr.Schema{Schema: schema})
	s.must(err)
	return avroSchema{s, id, avro.MustParse(schema)}
}

func (a avroSchema) frame() []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(a.id)) }

func (a avroSchema) write(value any) []byte {
	a.t.Helper()
	payload, err := a.parsed.Encode(value)
	a.must(err)
	return append(a.frame(), payload...)
}

func recordOf(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// printedValues are the values in the lines of tail or preview.
func (s *setup) printedValues(lines string) (values []string) {
	for line := range strings.Lines(lines) {
		var sample struct{ Value json.RawMessage }
		s.must(json.Unmarshal([]byte(line), &sample))
		values = append(values, string(sample.Value))
	}
	return values
}

func (s *setup) same(what string, want, got any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestStreamPreviewAndTailSeeTheSameJSON(t *testing.T) {
	var fixture struct {
		Schemas []sr.SubjectSchema
		Cases   []struct{ Serde, Subject, JSON, Hex string }
	}
	text, err := os.ReadFile(filepath.Join(harness.Root(), "internal/serde/testdata/confluent/python.json"))
	if err != nil || json.Unmarshal(text, &fixture) != nil {
		t.Fatal("cannot read the fixture", err)
	}
	slices.SortFunc(fixture.Schemas, func(a, b sr.SubjectSchema) int { return a.ID - b.ID })
	for serde, subject := range map[string]string{"avro": "avro-order-value", "protobuf": "protobuf-order-value", "json-schema": "json-order-value"} {
		t.Run(serde, func(t *testing.T) {
			s := newSetup(t)
			for _, schema := range fixture.Schemas {
				s.registry.SeedSchema(schema.Subject, schema.Version, schema.ID, schema.Schema)
			}
			in := s.topic("in", 1)
			var plain, enriched []string
			for _, c := range fixture.Cases {
				if c.Subject == subject {
					raw, err := hex.DecodeString(c.Hex)
					s.must(err)
					s.Produce(in, &kgo.Record{Value: raw})
					plain, enriched = append(plain, c.JSON), append(enriched, strings.TrimSuffix(c.JSON, "}")+`,"found":{"site":"Oslo"}}`)
				}
			}
			const row = `{"key":"k","data":{"site":"Oslo"}}`
			s.Produce(s.topic("rows", 1), &kgo.Record{Key: []byte("k"), Value: []byte(row)})
			design := s.design(`nodes:
  - {id: in, type: source, topic: NAME-in, value-serde: ` + serde + `}
  - {id: keyed, type: map, from: in, key: '"k"'}
  - {id: rows, type: table, topic: NAME-rows, samples: [{value: ` + row + `}]}
  - {id: enrich, type: enrich-table, from: keyed, table: rows, event-key: $key, event-map: found}
  - {id: out, type: sink, from: enrich, topic: NAME-out}`)

			tailed := s.garnish(0, "tail", in).Stdout()
			s.same("tail", plain, s.printedValues(tailed))
			s.same("tail with the serde named", tailed, s.garnish(0, "tail", in, "--value-serde", serde).Stdout())
			previewed := harness.Run(t, 0, harness.Command{Args: []string{"preview", design, "--samples", "in=" + harness.WriteFile(t, "samples.jsonl", tailed)}})
			s.same("preview", enriched, s.printedValues(previewed.Stdout()))
			s.garnish(0, "run", design, "--until-end")
			s.same("stream", enriched, valuesOf(s.Read(s.name+"-out")))

			loaded := s.topic("loaded", 1)
			s.garnish(0, "load", loaded, harness.WriteFile(t, "values.jsonl", strings.Join(plain, "\n")), "--value-serde", serde, "--subject", subject)
			s.same("what load wrote", tailed, s.garnish(0, "tail", loaded).Stdout())
			if serde != "protobuf" { // whose fields may be written in any order
				s.same("what load wrote, beside Python's bytes", valuesOf(s.Read(in)), valuesOf(s.Read(loaded)))
			}
		})
	}
}

func TestKeysMatchAcrossSchemaIDsInADebeziumTable(t *testing.T) {
	for _, dataType := range []string{"replicated", "partitioned"} {
		t.Run(dataType, func(t *testing.T) {
			s := newSetup(t)
			const id = `{"name":"id","type":"long"}`
			rowKey, eventKey := s.register("rows-key", recordOf("Key", id)), s.register("events-key", recordOf("OtherKey", `{"name":"id","type":"int"}`))
			newerRowKey := s.register("rows-key", recordOf("Key", `{"name":"shard","type":"int","default":0}`, id))
			change := s.register("rows-value", recordOf("Envelope",
				`{"name":"before","type":["null",`+recordOf("Value", id, `{"name":"name","type":["null","string"]}`)+`]}`,
				`{"name":"after","type":["null","Value"]}`, `{"name":"op","type":"string"}`))
			row := func(key avroSchema, n int, op string, before, after any) *kgo.Record {
				return &kgo.Record{Partition: int32(n % 3), Key: key.write(object{"id": n}), Value: change.write(object{"before": before, "after": after, "op": op})}
			}
			customer := func(n int, name string) object { return object{"id": n, "name": name} }

			rows, events := s.topic("rows", 3), s.topic("events", 4)
			want := map[string]string{}
			for n := range 20 {
				changes, name := []*kgo.Record{row(rowKey, n, "c", nil, customer(n, "old"))}, "old"
				switch n % 4 {
				case 1:
					changes, name = append(changes, row(newerRowKey, n, "u", customer(n, "old"), customer(n, "new"))), "new"
				case 2:
					changes, name = append(changes, row(rowKey, n, "d", customer(n, "old"), nil)), ""
				case 3: // compaction has left only the tombstone of a delete
					changes, name = append(changes, &kgo.Record{Partition: int32(n % 3), Key: newerRowKey.write(object{"id": n})}), ""
				}
				s.Produce(rows, changes...)
				key := eventKey.write(object{"id": n})
				s.Produce(events, &kgo.Record{Partition: int32(n / 5), Key: key, Value: []byte(`{}`)})
				if want[string(key)] = `{}`; name != "" {
					want[string(key)] = fmt.Sprintf(`{"tags":{"id":%d,"name":%q}}`, n, name)
				}
			}
			log := s.garnish(0, "run", "--until-end", s.design(`nodes:
  - {id: events, type: source, topic: NAME-events, key-serde: avro}
  - {id: rows, type: table, topic: NAME-rows, key-serde: avro, value-serde: avro}
  - {id: enrich, type: enrich-table, from: events, table: rows, data-type: `+dataType+`, event-key: $key.id, data-key: $key.id, data-map: after}
  - {id: out, type: sink, from: enrich, topic: NAME-out}`)).Stderr()

			got := map[string]string{}
			for _, r := range s.Read(s.name + "-out") {
				got[string(r.Key)] += string(r.Value)
			}
			s.same("values by the key's original bytes", want, got)
			if strings.Contains(log, "WARN") {
				t.Errorf("the run warns:\n%s", log)
			}
		})
	}
}

var paymentFields = []string{
	`{"name":"id","type":"long"}`,
	`{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}`,
	`{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}`,
}

func payment(id int64) object {
	return object{"id": id, "amount": big.NewRat(-1999, 100), "at": time.UnixMicro(1772368200123456)}
}

func TestAvroInAvroOut(t *testing.T) {
	s := newSetup(t)
	const id = 1<<53 + 1
	in := s.register("payments", recordOf("Payment", paymentFields...))
	s.Produce(s.topic("in", 1), &kgo.Record{Value: in.write(payment(id))})
	s.Produce(s.topic("rows", 1), &kgo.Record{Value: fmt.Appendf(nil, `{"key":%d,"data":{"risk":"low"}}`, id)})
	design := s.design(`nodes:
  - {id: in, type: source, topic: NAME-in, value-serde: avro}
  - {id: rows, type: table, topic: NAME-rows}
  - {id: enrich, type: enrich-table, from: in, table: rows, event-key: id}
  - {id: keyed, type: repartition, from: enrich, key: '{"id": value.id}'}
  - {id: out, type: sink, from: keyed, topic: NAME-out, key-serde: avro, value-serde: avro}`)
	refused := func(want string, args ...string) {
		t.Helper()
		if g := s.garnish(1, args...); !strings.Contains(g.Stdout()+g.Stderr(), want) {
			t.Errorf("%s does not say %q", args[0], want)
		}
	}
	key := s.register(s.name+"-out-key", recordOf("Key", paymentFields[0]))
	refused("no subject '"+s.name+"-out-value'", "check", "--connect", design)

	s.register(s.name+"-out-value", recordOf("Payment", paymentFields...))
	refused("no place for 'tags'", "check", "--connect", design)
	refused(`field "tags": the schema has no such field`, "run", design, "--until-end")

	out := s.register(s.name+"-out-value", recordOf("Payment", append(paymentFields, `{"name":"tags","type":["null",{"type":"map","values":"string"}],"default":null}`)...))
	s.garnish(0, "check", "--connect", design)
	s.garnish(0, "run", design, "--until-end")
	want := payment(id)
	want["tags"] = object{"risk": "low"}
	written := s.Read(s.name + "-out")
	s.same("values", []string{string(out.write(want))}, valuesOf(written))
	s.same("the key", key.write(object{"id": id}), written[0].Key)
}

func TestAnOutageIsWaitedOutAndBadRecordsAreNamed(t *testing.T) {
	s := newSetup(t)
	in, first := s.topic("in", 1), s.register("payments", recordOf("Payment", paymentFields...))
	second := s.register("payments", recordOf("Payment", append(paymentFields, `{"name":"note","type":"string","default":""}`)...))
	g := harness.Start(t, s.command("run", s.design(`on-error: dead-letter
nodes:
  - {id: in, type: source, topic: NAME-in, value-serde: avro}
  - {id: ids, type: map, from: in, value: value.id}
  - {id: out, type: sink, from: ids, topic: NAME-out}`)))
	s.Produce(in, &kgo.Record{Value: first.write(payment(1))})
	s.Await(s.name+"-out", 1)

	s.proxy.Cut()
	bad := map[string]string{
		"\x00\x00\x00\x03\xe7\x02":          "unknown schema id 999",
		"\x07payment":                       "wrong magic byte 0x07",
		string(first.write(payment(9))[:7]): `field "amount": the payload is cut short`,
	}
	s.Produce(in, &kgo.Record{Value: first.write(payment(2))}, &kgo.Record{Value: second.write(payment(3))})
	for value := range bad {
		s.Produce(in, &kgo.Record{Value: []byte(value)})
	}
	s.Produce(in, &kgo.Record{Value: first.write(payment(4))})
	g.AwaitLog("cannot reach the schema registry")
	s.same("dead letters during the outage", 0, len(s.Read(s.name+"-dead-letter")))
	if tail := s.garnish(1, "tail", in).Stderr(); !strings.Contains(tail, "garnish.schema-registry.url") {
		t.Errorf("tail says %q", tail)
	}

	s.proxy.Mend()
	s.same("output", []string{"1", "2", "3", "4"}, valuesOf(s.Await(s.name+"-out", 4)))
	g.Stop()
	letters := s.Read(s.name + "-dead-letter")
	s.same("dead letters", len(bad), len(letters))
	for _, letter := range letters {
		cause, known := bad[string(letter.Value)]
		if !known || !slices.ContainsFunc(letter.Headers, func(h kgo.RecordHeader) bool {
			return h.Key == "garnish-error" && strings.Contains(string(h.Value), cause)
		}) {
			t.Errorf("the dead letter %q has the headers %s", letter.Value, letter.Headers)
		}
	}
}

func TestAStopDuringAnOutageLosesNothing(t *testing.T) {
	s := newSetup(t)
	s.Produce(s.topic("in", 1), &kgo.Record{Value: s.register("names", `"string"`).write("Ada")})
	design := s.design(`on-error: skip
nodes:
  - {id: in, type: source, topic: NAME-in, value-serde: avro}
  - {id: out, type: sink, from: in, topic: NAME-out}`)
	s.proxy.Cut()
	g := harness.Start(t, s.command("run", design))
	g.AwaitLog("cannot reach the schema registry")
	g.Stop()
	s.proxy.Mend()
	s.garnish(0, "run", design, "--until-end")
	s.same("output", []string{`"Ada"`}, valuesOf(s.Read(s.name+"-out")))
}

func TestAJSONSourceSuggestsTheSerde(t *testing.T) {
	s := newSetup(t)
	s.Produce(s.topic("in", 1), &kgo.Record{Value: s.register("names", `"string"`).write("Ada")})
	log := s.garnish(1, "run", "--until-end", s.design(`nodes:
  - {id: in, type: source, topic: NAME-in}
  - {id: out, type: sink, from: in, topic: NAME-out}`)).Stderr()
	if !strings.Contains(log, "the serde should be avro") {
		t.Errorf("the run says %q", log)
	}
}
