package table

import (
	"context"
	"slices"
)

// admits reports whether rows with that partition key are stored here.
func (t *Table) admits(partitionKey []byte) bool {
	return t.partitions == 0 || t.admitted[PartitionOf(partitionKey, t.partitions)]
}

// Share returns the partitions whose rows are complete up to the table's offsets.
func (t *Table) Share() []int32 {
	t.changing.Lock()
	defer t.changing.Unlock()
	return slices.Clone(t.state.Share)
}

// Replay is a second pass over the topic, from its start, for partitions that the table has
// gained. It runs beside ApplyAll, which keeps the rest of the share current.
type Replay struct {
	table     *Table
	gained    []int32
	positions []position
}

// Gain starts to store the rows of more partitions. They join the share once the returned replay
// has been fed all that the table had read before. It is nil if the table had read nothing.
// Only one Gain or Keep may be under way at a time.
func (t *Table) Gain(partitions []int32) (*Replay, error) {
	var replay *Replay
	err := t.change(func() error {
		for _, partition := range partitions {
			t.admitted[partition] = true
		}
		if len(t.state.Positions) == 0 {
			t.extendShare(partitions)
		} else {
			replay, t.state.Strays = &Replay{table: t, gained: partitions}, true
		}
		return nil
	})
	return replay, err
}

func (t *Table) extendShare(partitions []int32) {
	t.state.Share = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.state.Share, partitions))))
}

// ApplyAll takes in the replay's next messages.
func (r *Replay) ApplyAll(messages []Message) error {
	return r.table.change(func() error {
		return (&reading{table: r.table, positions: &r.positions}).applyAll(messages)
	})
}

// Finish adds the gained partitions to the share. A replay that is given up instead must be
// followed by Keep.
func (r *Replay) Finish() error {
	return r.table.change(func() error {
		r.table.extendShare(r.gained)
		r.table.state.Strays = false
		return nil
	})
}

// Keep cuts the share down to the given partitions, and frees all other rows. It works in small
// steps, so that the kept rows stay current.
func (t *Table) Keep(ctx context.Context, partitions []int32) error {
	var step func() (bool, error)
	err := t.change(func() error {
		kept := slices.DeleteFunc(slices.Clone(t.state.Share), func(p int32) bool { return !slices.Contains(partitions, p) })
		t.state.Strays = t.state.Strays || len(kept) < len(t.state.Share)
		t.state.Share = kept
		for partition := range t.admitted {
			t.admitted[partition] = slices.Contains(kept, int32(partition))
		}
		if t.state.Strays {
			step = t.store.sweep(t.dropStray)
		}
		return nil
	})
	for done := step == nil; !done && err == nil; {
		if err = ctx.Err(); err != nil {
			break
		}
		err = t.change(func() (err error) {
			done, err = step()
			t.state.Strays = !done
			return err
		})
	}
	return err
}

func (t *Table) dropStray(key, body []byte) []byte {
	kept := body
	if !t.rowsMove {
		if !t.admits(key) {
			kept = nil
		}
	} else if old := decodeRow(body); old.kind == present && !t.admits(old.partitionKey) {
		t.body = (&row{kind: elsewhere, version: old.version}).encode(t.body[:0])
		kept = t.body
	}
	t.state.Counts.add(-1, key, body)
	t.state.Counts.add(+1, key, kept)
	return kept
}
