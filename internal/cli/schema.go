package cli

import (
	"github.com/spf13/cobra"

	"github.com/garnish/garnish/internal/plan"
)

func newSchemaCommand(env *environment) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of designs, for editors",
		Long: `Prints the JSON Schema of designs. An editor that uses the YAML language server
completes and checks a design whose first line is:

  # yaml-language-server: $schema=design.schema.json`,
		Example: "  garnish schema > design.schema.json",
		Args:    exactly(),
		RunE: func(*cobra.Command, []string) error {
			encoder := newLineEncoder(env.stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(plan.DesignSchema())
		},
	}
}
