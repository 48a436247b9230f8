package playground

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/garnish/garnish/examples"
	"github.com/garnish/garnish/internal/console"
	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/problem"
	"github.com/garnish/garnish/internal/serde"
)

// example is one of the designs that the playground starts with.
type example struct {
	source []byte
	plan   *plan.Plan
}

func readExamples(registry *serde.Registry) ([]example, error) {
	files, err := fs.Glob(examples.Files, "*.yaml")
	all := make([]example, len(files))
	for i, file := range files {
		all[i].source, _ = examples.Files.ReadFile(file)
		d, problems := design.Parse(all[i].source)
		if !problem.HasErrors(problems) {
			all[i].plan, problems = plan.Compile(d, registry)
		}
		if problem.HasErrors(problems) {
			return nil, fmt.Errorf("%s: %w", file, problem.List(problems))
		}
	}
	return all, err
}

func createTopics(ctx context.Context, cluster *kafka.Cluster, all []example) error {
	var topics []string
	for _, f := range feeds {
		topics = append(topics, f.topic)
	}
	for _, e := range all {
		topics = append(topics, e.plan.SinkTopics...)
	}
	for _, topic := range topics {
		if _, err := cluster.EnsureTopic(ctx, topic, 3, exampleTopicConfigs); err != nil {
			return err
		}
	}
	return sendRows(ctx, cluster)
}

// deployExamples deploys each example once in the life of the folder. An edit, an undeploy or a delete then stays.
func deployExamples(ctx context.Context, c *console.Console, all []example, f *folder) error {
	for _, e := range all {
		name := e.plan.Name
		if slices.Contains(f.state.Deployed, name) {
			continue
		}
		_, err := c.Save(ctx, name, e.source, console.Precondition{})
		if err == nil {
			_, err = c.Deploy(ctx, name)
		}
		// A start that was cut short may have deployed it already.
		if refusal, ok := errors.AsType[*console.Refusal](err); err != nil && (!ok || refusal.Reason != console.WrongState) {
			return fmt.Errorf("deploying the example %s: %w", name, err)
		}
		f.state.Deployed = append(f.state.Deployed, name)
		if err := f.saveState(); err != nil {
			return err
		}
	}
	return nil
}
