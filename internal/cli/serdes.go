package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/serde"
)

// reachCluster fails at once, and with the cause, when Kafka does not answer.
func (e *environment) reachCluster(ctx context.Context) (*kafka.Cluster, error) {
	cluster, err := e.cluster()
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Ping(ctx)
}

func addSerdeFlag(command *cobra.Command, name *string, flag, fallback, usage string) {
	command.Flags().StringVar(name, flag, fallback, usage+": "+strings.Join(serde.Names, ", "))
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(serde.Names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// reachSerde tries the registry first, since a serde would wait out its outage in silence.
func (e *environment) reachSerde(ctx context.Context, name, subject string) (serde.Serde, error) {
	registry, err := e.registry()
	if err != nil {
		return nil, err
	}
	found, err := serde.New(name, registry, subject)
	if err != nil {
		return nil, usageError{err}
	}
	if serde.NeedsRegistry(name) {
		err = registry.Ping(ctx)
	}
	return found, err
}
