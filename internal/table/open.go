package table

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options say which table to open, and where it is kept.
type Options struct {
	Rules Rules
	// Partitions is how many shares the rows fall into, or 0 for a replicated table. A partitioned
	// table starts with the share of its checkpoint, or with none.
	Partitions int32
	// SerdeNames, Topic and TopicID must be those that a checkpoint was built with, like the above.
	SerdeNames string
	Topic      string
	TopicID    [16]byte
	// Ends are the topic's end offsets. A checkpoint that is past them is of another log.
	Ends map[int32]int64
	// MaxAge, if set, is how long the topic keeps a tombstone. A checkpoint that is older, and behind
	// the topic, may hold rows whose deletes can no longer be read.
	MaxAge time.Duration

	// Dir is the table's own folder. A memory table that does not persist leaves it alone.
	Dir             string
	Persist, OnDisk bool
	// CacheBytes is the size of a disk table's cache; 64 MiB if 0.
	CacheBytes int64
	Warn       func(string)

	// Tests replace these: files to fill the disk, chunkSize to fill many chunks with few rows.
	files     vfs.FS
	chunkSize int
}

// Open returns the table as of its checkpoint, or an empty one. A checkpoint that cannot be used
// is set aside with a warning. The caller must Close the table.
func Open(ctx context.Context, o Options) (*Table, error) {
	if o.files == nil {
		o.files = vfs.Default
	}
	if o.CacheBytes <= 0 {
		o.CacheBytes = 64 << 20
	}
	if o.Persist {
		t, err := o.openPersistent(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot use the checkpoint in %s: %w", filepath.Join(o.Dir, checkpointDir), err)
		}
		return t, nil
	}
	t := newTable(o.Rules, o.Partitions)
	if !o.OnDisk {
		t.store = o.newMemoryStore(t)
		return t, nil
	}
	var err error
	if t.dir, t.database, err = o.openScratch(); err != nil {
		return nil, fmt.Errorf("cannot keep rows in %s: %w", o.Dir, err)
	}
	t.store = newDiskStore(t.database, t.dir, o.CacheBytes)
	return t, nil
}

func (o Options) newMemoryStore(t *Table) *memoryStore {
	from := offHeap
	if o.chunkSize > 0 {
		from.chunkSize = o.chunkSize
	}
	return newMemoryStore(t.readers, from)
}

func (o Options) identity() identity {
	settings := o.Rules.settings()
	settings["serdes"], settings["partitions"] = o.SerdeNames, strconv.Itoa(int(o.Partitions))
	return identity{Format: formatVersion, Topic: o.Topic, TopicID: base64.RawURLEncoding.EncodeToString(o.TopicID[:]), Settings: settings}
}

func (o Options) openScratch() (string, *database, error) {
	dir := filepath.Join(o.Dir, scratchDir)
	if err := os.RemoveAll(dir); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	d, err := openDatabase(o.files, dir, pebbleOptions(o.OnDisk, o.CacheBytes))
	return dir, d, err
}

func (o Options) openPersistent(ctx context.Context) (*Table, error) {
	if _, err := os.Stat(filepath.Join(o.Dir, checkpointDir)); !errors.Is(err, fs.ErrNotExist) {
		t, err := o.openCheckpoint(ctx)
		reason, replace := whyUnusable(err)
		if !replace {
			return t, err
		}
		place, err := setAside(o.Dir)
		if err != nil {
			return nil, err
		}
		o.Warn(fmt.Sprintf("the checkpoint %s, so the table is rebuilt from the topic; the checkpoint is now in %s", reason, place))
	}
	if err := o.createCheckpoint(); err != nil {
		return nil, err
	}
	return o.openCheckpoint(ctx)
}

// whyUnusable tells a fault of the checkpoint from one of its surroundings, such as a full disk,
// which must not cost a good checkpoint its place.
func whyUnusable(err error) (reason unusable, replace bool) {
	var (
		errno syscall.Errno
		newer newerFormat
	)
	switch {
	case errors.As(err, &reason):
		return reason, true
	case errors.Is(err, fs.ErrNotExist):
		return damaged(err), true
	case err == nil, errors.As(err, &errno), errors.As(err, &newer), errors.Is(err, errNoLock),
		errors.Is(err, errMemoryLimit), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return "", false
	}
	return damaged(err), true
}

// createCheckpoint makes that of an empty table. It gets its name only when it is whole.
func (o Options) createCheckpoint() error {
	dir, d, err := o.openScratch()
	if err != nil {
		return err
	}
	if err = d.write((&state{OnDisk: o.OnDisk, Time: time.Now().UTC()}).addTo); err == nil {
		err = d.flush()
	}
	if err := errors.Join(err, d.close()); err != nil {
		return err
	}
	if err := o.identity().write(dir); err != nil {
		return err
	}
	return os.Rename(dir, filepath.Join(o.Dir, checkpointDir))
}

func (o Options) openCheckpoint(ctx context.Context) (_ *Table, err error) {
	t := newTable(o.Rules, o.Partitions)
	t.dir, t.persist, t.savedSizes = filepath.Join(o.Dir, checkpointDir), true, map[piece]int{}
	if err := o.identity().check(t.dir); err != nil {
		return nil, err
	}
	options := pebbleOptions(o.OnDisk, o.CacheBytes)
	options.ErrorIfNotExists = true
	if t.database, err = openDatabase(o.files, t.dir, options); err != nil {
		return nil, err
	}
	defer func() {
		// Pebble meets some damage, in the parts of a file that have no checksum, with a panic.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			_ = t.Close() // the first fault is the one to tell
		}
	}()
	if err := o.load(ctx, t); err != nil {
		return nil, err
	}
	if err := o.checkOffsets(t.Offsets(), time.Since(t.state.Time)); err != nil {
		return nil, err
	}
	if t.state.OnDisk != o.OnDisk {
		if err := o.moveRows(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := t.eraseOtherStorage(); err != nil {
		return nil, err
	}
	if err := t.Keep(ctx, t.Share()); err != nil {
		return nil, err
	}
	return t, nil
}

func (o Options) checkOffsets(offsets map[int32]int64, age time.Duration) error {
	for partition, end := range o.Ends {
		switch offset := offsets[partition]; {
		case offset > end:
			return unusable(fmt.Sprintf("is at offset %d of partition %d, but the topic ends at %d", offset, partition, end))
		case offset < end && len(offsets) > 0 && o.MaxAge > 0 && age > o.MaxAge:
			return unusable(fmt.Sprintf("is older than the topic's delete.retention.ms (%s) and may have missed deletes", o.MaxAge))
		}
	}
	return nil
}

// eraseOtherStorage removes what a change of storage has left, finished or not.
func (t *Table) eraseOtherStorage() error {
	if t.state.OnDisk {
		return t.database.erase(chunkPrefix)
	}
	return t.database.erase(rowPrefix)
}

// moveRows carries the rows over to the other storage, since the topic may no longer have them all.
func (o Options) moveRows(ctx context.Context, t *Table) error {
	if err := t.eraseOtherStorage(); err != nil {
		return err
	}
	old := t.store
	defer old.close()
	if t.store = o.newMemoryStore(t); o.OnDisk {
		t.store = newDiskStore(t.database, t.dir, o.CacheBytes)
	}
	var failure error
	step := old.sweep(func(key, body []byte) []byte {
		failure = errors.Join(failure, t.store.set(key, body))
		return body
	})
	for done := false; !done; {
		var err error
		done, err = step()
		if err := errors.Join(err, failure, ctx.Err(), t.store.commit(nil)); err != nil {
			return err
		}
	}
	if err := t.change(func() error { t.state.OnDisk = o.OnDisk; return nil }); err != nil {
		return err
	}
	return t.Checkpoint()
}
