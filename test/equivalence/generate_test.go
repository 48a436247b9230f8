package equivalence

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/garnish/garnish/internal/record"
)

type fields = map[string]any

// scenario is a random design with its input.
type scenario struct {
	random *rand.Rand
	// crosses is whether the design may have internal topics. Such a design has no
	// merges and never changes a key, so that each sink has one right order for each key.
	crosses bool

	nodes        []fields
	exits        []string
	statuses     map[string]int
	events, rows []record.Sample
}

const (
	eventCount = 120
	devices    = 12
)

func newScenario(seed uint64) *scenario {
	s := &scenario{random: rand.New(rand.NewPCG(seed, 0)), crosses: seed%2 == 1, statuses: map[string]int{}, exits: []string{"in"}}
	s.nodes = []fields{{"id": "in", "type": "source", "topic": "in", "split-arrays": true}, {"id": "rows", "type": "table", "topic": "rows"}}
	steps := []func(string) fields{s.service, s.table, s.filter, s.split, s.reshape}
	if s.crosses {
		steps = append(steps, s.repartition)
	}
	steps = append(steps, pick(s, steps...), pick(s, steps...))
	s.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	for i, step := range steps {
		s.add(fmt.Sprint("n", i), step)
	}
	for i := range 3 {
		s.add(fmt.Sprint("out", i), func(id string) fields { return fields{"type": "sink", "topic": id} })
	}
	for n := range eventCount {
		s.events = append(s.events, s.event(n))
	}
	for range 2 * devices {
		s.rows = append(s.rows, s.row())
	}
	return s
}

func pick[T any](s *scenario, from ...T) T { return from[s.random.IntN(len(from))] }

// add mostly continues from the newest exit, so that designs are deep as well as wide.
func (s *scenario) add(id string, step func(string) fields) {
	from := []string{pick(s, s.exits[len(s.exits)-1], s.exits[len(s.exits)-1], pick(s, s.exits...))}
	if other := pick(s, s.exits...); !s.crosses && other != from[0] && s.random.IntN(3) == 0 {
		from = append(from, other)
	}
	n := step(id)
	n["id"], n["from"] = id, from
	s.nodes = append(s.nodes, n)
	switch n["type"] {
	case "split":
		s.exits = append(s.exits, id+".few", id+".default")
	case "sink":
	default:
		s.exits = append(s.exits, id)
	}
}

// service maps the real answer's echo where the preview has the record's own
// number, so an answer that reaches the wrong record shows.
func (s *scenario) service(id string) fields {
	n := fields{
		"type": "enrich-service", "service": "echo", "answer-field": id, "path": "/200",
		"request": `{"n": value.n}`, "simulated-answer": record.JSON(`{"score":0.80}`),
		"answer-mapping": `{"score": answer.score, "n": has(answer.echo) ? answer.echo.n : value.n}`,
		"cache-ttl":      pick(s, "off", "1m"),
	}
	switch s.random.IntN(5) {
	case 0:
		s.statuses[id], n["path"] = http.StatusNotFound, "/404"
	case 1:
		s.statuses[id], n["path"] = http.StatusUnprocessableEntity, "/422"
		n["on-failure"], n["fallback-answer"] = "fallback", fields{"score": 0}
	}
	return n
}

func (s *scenario) table(string) fields {
	n := fields{
		"type": "enrich-table", "table": "rows", "persist": false,
		"on-miss": pick(s, "pass", "pass", "drop", "dead-letter"), "on-conflict": pick(s, "overwrite", "keep"),
	}
	if s.crosses {
		n["data-type"] = pick(s, "replicated", "partitioned", "partitioned")
	}
	return n
}

func (s *scenario) filter(string) fields {
	return fields{"type": "filter", "where": pick(s, "value == null || value.n % 7 != 0", "value.n > 10", "headers.size() < 2")}
}

func (s *scenario) split(string) fields {
	return fields{"type": "split", "branches": []fields{{"name": "few", "when": "value == null || value.n % 4 == 0"}}}
}

func (s *scenario) reshape(string) fields {
	n := fields{"type": "map", "value": `value == null ? dyn(null) : dyn({"n": value.n, "instance": value.instance, "at": timestamp, "was": [key, topic, value]})`}
	if !s.crosses {
		n["key"] = pick(s, "value.n", "[key, partition, offset]", "null")
	}
	return n
}

func (s *scenario) repartition(string) fields {
	return fields{"type": "repartition", "partitions": 1 + s.random.IntN(4)}
}

func (s *scenario) device() record.JSON {
	return fmt.Appendf(nil, `"KC-%d"`, s.random.IntN(devices))
}

// event is mostly a plain metric, and sometimes a tombstone, an array, or one that a node fails on.
func (s *scenario) event(n int) record.Sample {
	device := s.device()
	metric := func(n int) string {
		tags := pick(s, ``, `,"tags":null`, `,"tags":{"site":"mine"}`, `,"tags":{ }`, `,"tags":{"a":"é\n"}`, `,"tags":7`)
		return fmt.Sprintf(`{"n":%d, "load":1.10,"instance":%s,"id":9007199254740993%s}`, n, device, tags)
	}
	sample := record.Sample{Key: device, Value: record.JSON(metric(n))}
	switch s.random.IntN(12) {
	case 0:
		sample.Value = nil
	case 1:
		sample.Value = fmt.Appendf(nil, "[%s, %s]", metric(n), metric(n+eventCount))
	case 2:
		sample.Value = fmt.Appendf(nil, `{"instance":%s}`, device)
	}
	for range s.random.IntN(3) {
		sample.Headers = sample.Headers.With(pick(s, "trace", "tenant"), fmt.Append(nil, n))
	}
	return sample
}

func (s *scenario) row() record.Sample {
	device := s.device()
	if s.random.IntN(10) == 0 {
		return record.Sample{Key: device}
	}
	return record.Sample{Key: device, Value: fmt.Appendf(nil, `{"key":%s,"data":{"site":"s%d","weight":0.50}}`, device, s.random.IntN(100))}
}

// design spells the scenario out as a stream of that name, whose sinks' topics start with the name.
func (s *scenario) design(name string, concurrency int, guarantee string) []byte {
	nodes := slices.Clone(s.nodes)
	for i, n := range nodes {
		nodes[i] = maps.Clone(n)
		switch n["type"] {
		case "enrich-service":
			nodes[i]["concurrency"] = concurrency
		case "sink":
			nodes[i]["topic"] = fmt.Sprint(name, "-", n["id"])
		}
	}
	text, err := json.Marshal(fields{
		"version": 1, "name": name, "on-error": "dead-letter", "nodes": nodes,
		"properties": fields{"processing.guarantee": guarantee},
	})
	if err != nil {
		panic(err)
	}
	return text
}
