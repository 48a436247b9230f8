package table

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// checkpointFiles is the part of a table that has to do with its folder.
type checkpointFiles struct {
	// database is nil for a memory table that does not persist.
	database *database
	dir      string
	persist  bool
	// saving keeps checkpoints apart from each other and from Close. It guards savedSizes.
	saving sync.Mutex
	// savedSizes has the size of each piece in the database.
	savedSizes map[piece]int
}

func (s *state) addTo(batch *pebble.Batch) {
	encoded, _ := json.Marshal(s) // numbers, strings and lists of them
	_ = batch.Set([]byte{statePrefix}, encoded, nil)
}

// Checkpoint saves the rows and the offsets as of one moment. Changes and look-ups go on meanwhile.
// If it fails, the last checkpoint stays whole.
func (t *Table) Checkpoint() error {
	t.saving.Lock()
	defer t.saving.Unlock()
	if !t.persist {
		return nil
	}
	write, err := t.capture()
	if write == nil {
		return err
	}
	if err = write(); err == nil {
		err = t.database.flush()
	}
	if err != nil {
		return fmt.Errorf("cannot write the checkpoint in %s: %w", t.dir, err)
	}
	return nil
}

// capture returns the function that writes the table as it is now, or nil if that is saved already.
func (t *Table) capture() (write func() error, err error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	switch {
	case t.closed.Load():
		return nil, ErrClosed
	case t.broken != nil || !t.unsaved && time.Since(t.state.Time) < time.Minute:
		return nil, t.broken
	}
	t.unsaved, t.state.Time = false, time.Now().UTC()
	memory, inMemory := t.store.(*memoryStore)
	if !inMemory {
		if t.broken = t.store.commit(&t.state); t.broken != nil {
			return nil, t.broken
		}
		return func() error { return nil }, nil
	}
	captured := t.state
	captured.Positions = slices.Clone(captured.Positions)
	contents := map[uint64][]byte{}
	for _, c := range memory.arena.oldestFirst() {
		captured.Chunks = append(captured.Chunks, savedChunk{Serial: c.serial, Size: c.used})
		contents[c.serial] = c.data[:c.used]
	}
	memory.arena.pinned = true
	return func() error {
		defer func() {
			t.changing.Lock()
			defer t.changing.Unlock()
			memory.arena.unpin()
		}()
		return t.writeChunks(&captured, contents)
	}, nil
}

// load reads the checkpoint into a table that nothing else uses yet.
func (o Options) load(ctx context.Context, t *Table) error {
	encoded, err := t.database.get(nil, []byte{statePrefix})
	if err != nil {
		return err
	}
	if json.Unmarshal(encoded, &t.state) != nil {
		return errors.New("its offsets are missing")
	}
	for _, length := range t.state.Lengths {
		t.lengths.add(length)
	}
	if !t.state.OnDisk {
		memory := o.newMemoryStore(t)
		t.store = memory
		return t.loadChunks(ctx, memory)
	}
	// Reading every block checks it, so damage is met now, when the table can still be rebuilt.
	disk := newDiskStore(t.database, t.dir, o.CacheBytes)
	t.store = disk
	var keys int64
	err = t.database.scan([]byte{rowPrefix}, func(key, _ []byte) bool {
		disk.keys.add(key[1:])
		keys++
		return keys%4096 != 0 || ctx.Err() == nil
	})
	return cmp.Or(err, ctx.Err(), t.checkKeys(keys))
}

func (t *Table) checkKeys(found int64) error {
	if found != t.state.Counts.Keys {
		return fmt.Errorf("it has %d of its %d keys", found, t.state.Counts.Keys)
	}
	return nil
}

// Close frees the table, without a checkpoint.
func (t *Table) Close() error {
	t.saving.Lock()
	defer t.saving.Unlock()
	t.changing.Lock()
	defer t.changing.Unlock()
	if t.closed.Swap(true) {
		return nil
	}
	t.readers.drain()
	if t.store != nil {
		t.store.close()
	}
	if t.database == nil {
		return nil
	}
	err := t.database.close()
	if !t.persist {
		err = errors.Join(err, os.RemoveAll(t.dir))
	}
	return err
}

// Abandon closes a table whose rows can no longer be trusted, and sets its checkpoint aside.
func (t *Table) Abandon() error {
	if err := t.Close(); err != nil || !t.persist {
		return err
	}
	_, err := setAside(filepath.Dir(t.dir))
	return err
}
