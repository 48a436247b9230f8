package node

import (
	"context"
	"fmt"

	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/record"
)

func filterKind() Kind {
	return Kind{
		Type: "filter", Title: "Filter", Group: groupStateless, TakesInput: true,
		Description: "Keeps the records for which a condition holds, and drops the rest.",
		blank:       func() Settings { return new(Filter) },
	}
}

// Filter drops records.
type Filter struct{ Where Expression }

func (f *Filter) fields() []field {
	return []field{
		{name: "where", title: "Keep records where", value: condition(&f.Where), required: true,
			about: "A CEL condition, such as `value.amount > 100`."},
	}
}

// Apply implements [Step].
func (f *Filter) Apply(_ context.Context, _ *Env, rec *record.Record) (Outcome, error) {
	keep, err := f.Where.program.Bool(expr.Input{Record: rec})
	if err != nil {
		return Outcome{}, fmt.Errorf("where: %w", err)
	}
	return Outcome{Dropped: !keep}, nil
}
