package node

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/garnish/garnish/internal/design"
	"github.com/garnish/garnish/internal/expr"
	"github.com/garnish/garnish/internal/record"
)

func splitKind() Kind {
	return Kind{
		Type: "split", Title: "Split", Group: groupStateless, TakesInput: true,
		Description: "Sends each record down the first branch whose condition holds, or else down `default`. A later node reads a branch with `from: SPLIT.BRANCH`.",
		blank:       func() Settings { return new(Split) },
	}
}

// DefaultBranch is the exit of the records that no branch of a split takes.
const DefaultBranch = "default"

// Split routes records.
type Split struct {
	Branches []Branch

	unread []record.JSON
}

// Branch is one exit of a split.
type Branch struct {
	Name string
	When Expression
}

var branchPattern = regexp.MustCompile(design.NamePattern)

func (b *Branch) fields() []field {
	return []field{
		{name: "name", title: "Name", value: text(&b.Name, ""), required: true,
			about: "What follows the dot in a later node's `from`."},
		{name: "when", title: "When", value: condition(&b.When), required: true,
			about: "A CEL condition, such as `value.score > 0.8`."},
	}
}

func (s *Split) fields() []field {
	branches := value{
		schema: schema{Type: "array", Items: objectSchema(new(Branch).fields()), Editor: "branches"},
		set: func(v record.JSON) error {
			if record.KindOf(v) == record.Array {
				s.unread = slices.Collect(record.Elements(v))
			}
			if len(s.unread) == 0 {
				return errors.New("this takes a list of at least one {name, when}")
			}
			return nil
		},
	}
	return []field{
		{name: "branches", title: "Branches", value: branches, required: true,
			about: "A list of `{name, when}`, tried in order."},
	}
}

// check reads each branch as an object of its own, so that each problem gets its own place.
func (s *Split) check(r *reader) {
	taken := map[string]bool{}
	for i, object := range s.unread {
		place := fmt.Sprintf("branches/%d", i)
		if record.KindOf(object) != record.Object {
			r.add(r.node.Errorf("bad-value", place, "a branch is a map with a name and a when"))
			continue
		}
		var branch Branch
		r.readObject(place+"/", object, branch.fields())
		switch name := place + "/name"; {
		case !r.sound(name):
		case !branchPattern.MatchString(branch.Name):
			r.add(r.node.Errorf("bad-value", name, "'%s' cannot name a branch; use up to 100 letters, digits, '-' and '_'", branch.Name))
		case branch.Name == DefaultBranch:
			r.add(r.node.Errorf("bad-value", name, "'default' is the exit of the records that no branch takes; choose another name"))
		case taken[branch.Name]:
			r.add(r.node.Errorf("bad-value", name, "two branches are named '%s'; rename one", branch.Name))
		}
		taken[branch.Name] = true
		s.Branches = append(s.Branches, branch)
	}
}

// Exits names the split's exits, as [Outcome.Branch] numbers them.
func (s *Split) Exits() []string {
	exits := make([]string, 0, len(s.Branches)+1)
	for _, branch := range s.Branches {
		exits = append(exits, branch.Name)
	}
	return append(exits, DefaultBranch)
}

// Apply implements [Step].
func (s *Split) Apply(_ context.Context, _ *Env, rec *record.Record) (Outcome, error) {
	for i, branch := range s.Branches {
		holds, err := branch.When.program.Bool(expr.Input{Record: rec})
		if err != nil {
			return Outcome{}, fmt.Errorf("branch '%s': %w", branch.Name, err)
		}
		if holds {
			return Outcome{Branch: i}, nil
		}
	}
	return Outcome{Branch: len(s.Branches)}, nil
}
