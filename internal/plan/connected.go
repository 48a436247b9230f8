package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/node"
	"github.com/garnish/garnish/internal/serde"
)

// CheckConnected is [Check] with what Kafka and the registry know: topics, partition
// counts and schemas. It fills in facts.Partitions and facts.HasRegistry itself, and
// changes nothing on either server. The registry may be nil. If a server cannot be
// asked, the error says why, and the report holds all that could be found without it.
func CheckConnected(ctx context.Context, d *design.Design, facts Facts, cluster *kafka.Cluster, registry *serde.Registry) (Report, error) {
	g := buildGraph(d)
	facts.HasRegistry = registry != nil
	var err error
	if facts.Partitions, err = g.describeTopics(ctx, cluster); err == nil && registry != nil {
		err = g.checkSchemas(ctx, registry)
	}
	return g.check(facts), err
}

func (g *graph) describeTopics(ctx context.Context, cluster *kafka.Cluster) (map[string]int32, error) {
	var readers []*vertex
	var names []string
	for _, v := range g.vertices {
		if v.topic() != "" && !is[*node.Sink](v) {
			readers, names = append(readers, v), append(names, v.topic())
		}
	}
	if len(names) == 0 {
		return nil, cluster.Ping(ctx)
	}
	slices.Sort(names)
	topics, err := cluster.Describe(ctx, slices.Compact(names)...)
	if err != nil {
		return nil, err
	}
	partitions := map[string]int32{}
	for _, v := range readers {
		if topic, exists := topics[v.topic()]; exists {
			partitions[topic.Name] = topic.Partitions
		} else {
			g.report(v, v.Warningf("missing-topic", "topic", "the topic '%s' does not exist; the stream will wait until it does", v.topic()))
		}
	}
	return partitions, nil
}

func (g *graph) checkSchemas(ctx context.Context, registry *serde.Registry) error {
	added := g.addedBy()
	for _, v := range g.vertices {
		sink, ok := v.Settings.(*node.Sink)
		if !ok || v.broken || !serde.NeedsRegistry(sink.ValueSerde) {
			continue
		}
		switch format, err := registry.SerdeOf(ctx, sink.Subject); {
		case errors.Is(err, serde.ErrNoSubject):
			g.report(v, v.Errorf("sink-schema", "subject", "the registry has no subject '%s'; register a schema there, or name another subject", sink.Subject))
		case err != nil:
			return err
		case format != sink.ValueSerde:
			g.report(v, v.Errorf("sink-schema", "value-serde", "the subject '%s' holds a schema for %s, not for %s", sink.Subject, format, sink.ValueSerde))
		default:
			if err := g.checkPlaces(ctx, registry, v, sink.Subject, added[v.index]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkPlaces makes sure that the sink's schema has a place for what each enrich node adds.
func (g *graph) checkPlaces(ctx context.Context, registry *serde.Registry, sink *vertex, subject string, adders []*vertex) error {
	for _, adder := range adders {
		field, path := addedPlace(adder)
		if adder.broken || len(path) == 0 {
			continue
		}
		fits, err := registry.HasField(ctx, subject, path)
		if err != nil {
			return err
		}
		if !fits {
			g.report(sink, sink.Errorf("sink-schema", "subject",
				"the latest schema of the subject '%s' has no place for '%s', the %s of '%s'; add it to the schema, or reshape the value with a map",
				subject, strings.Join(path, "."), field, adder.ID))
		}
	}
	return nil
}

func addedPlace(v *vertex) (field string, path []string) {
	switch s := v.Settings.(type) {
	case *node.EnrichService:
		return "answer-field", []string{s.AnswerField}
	case *node.EnrichTable:
		return "event-map", s.EventMap.Names()
	default:
		return "", nil
	}
}
