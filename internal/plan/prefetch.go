package plan

import (
	"iter"

	"github.com/garnish/garnish/internal/node"
)

// FirstKeys finds the table in which a stage looks its records up as they came, and gives the keys
// that units will ask it for. table indexes Plan.Tables, and keys is nil if there is none. Each
// pass over keys makes one over units, and a key is valid until the next.
func (w *Walker) FirstKeys(stage *Stage, units iter.Seq[*Unit]) (table int, keys iter.Seq[[]byte]) {
	v := stage.entries[0]
	if v.step == nil && len(v.exits[0]) == 1 && v.exits[0][0].repartition == nil {
		v = v.exits[0][0]
	}
	step, looksUp := v.step.(node.KeyReader)
	if !looksUp || len(stage.entries) > 1 {
		return 0, nil
	}
	return v.use, func(yield func([]byte) bool) {
		for unit := range units {
			if unit.fault != nil {
				continue
			}
			if key := step.ReadKey(&w.env, &unit.Record); key != nil && !yield(key) {
				return
			}
		}
	}
}
