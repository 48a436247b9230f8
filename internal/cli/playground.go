package cli

import (
	"cmp"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/garnish/garnish/internal/playground"
)

func newPlaygroundCommand(env *environment) *cobra.Command {
	options := playground.Options{Out: env.stdout, Version: env.version}
	command := &cobra.Command{
		Use:   "playground",
		Short: "Try Garnish, with nothing else installed",
		Long: `Playground runs the console, an embedded Kafka broker, a schema registry, a
stand-in service and example streams in one process. Any Kafka client can reach
the broker. Topics, schemas and designs are kept in garnish.data-dir between
starts. Your own declared services can be used; your own Kafka is left alone.`,
		Example: `  garnish playground
  garnish playground --reset
  garnish playground --listen 127.0.0.1:0 --broker-listen 127.0.0.1:0`,
		Args: exactly(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Config, err = env.config(); err != nil {
				return err
			}
			options.ConsoleListen = cmp.Or(options.ConsoleListen, options.Config.Console.Listen)
			for _, address := range []string{options.ConsoleListen, options.BrokerListen} {
				if _, _, err := net.SplitHostPort(address); err != nil {
					return wrongUsage("%q is not a host and a port, such as 127.0.0.1:9092", address)
				}
			}
			if options.Program, err = os.Executable(); err != nil {
				return err
			}
			options.Log = env.log()
			return playground.Run(command.Context(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.ConsoleListen, "listen", "", "the console's `ADDRESS`; port 0 picks a free one (default: garnish.console.listen)")
	flags.StringVar(&options.BrokerListen, "broker-listen", "127.0.0.1:9092", "the broker's `ADDRESS`; port 0 picks a free one")
	flags.BoolVar(&options.Reset, "reset", false, "first erase the topics, schemas and designs that the playground kept")
	return command
}
