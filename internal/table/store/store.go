// Package store holds a table's bytes, in memory or on disk, and checkpoints them. It knows
// nothing of rows.
//
// Keys fall into groups, and a group's keys are in order. Groups have no order among themselves,
// so a store in memory finds one by its hash, and a key that is alone costs a single probe.
package store

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var (
	// ErrClosed is the error of a store that has been closed.
	ErrClosed = errors.New("the table is closed")
	// ErrLocked means that the folder cannot be locked.
	ErrLocked = errors.New("it is in use by another process, or cannot be written")
	// ErrFull means that a store in memory has reached its limit.
	ErrFull = errors.New("a table in memory can hold 63 GiB, which is the limit; use 'storage: disk'")
)

// Store maps keys to values, which are never empty. Any goroutine may call View. The other
// methods must take turns.
type Store interface {
	// View sees each Update whole or not at all. It must be closed soon, since it can hold one up.
	View() View
	// Update makes the changes of fill. After an error the store must not be changed or saved again.
	// state gives the owner's own data as of those changes, which Open returns.
	Update(fill func(Batch), state func() []byte) error
	// Snapshot returns the function that saves the store as it is now. That function may run beside
	// Update, and must end before the next Snapshot or Close. If it fails, the last one saved stays.
	Snapshot(state []byte) (save func(context.Context) error)
	Close() error
}

// Reader is for one goroutine. What a method returns is valid until the next call. A read that
// fails finds nothing, and its error comes from Close or Update.
type Reader interface {
	// Get returns the key's value, or nil.
	Get(key []byte) []byte
	// Prefetch prepares for the next few calls of Get, and changes no result. It asks for their
	// keys only if that can gain anything.
	Prefetch(keys iter.Seq[[]byte])
	// Seek returns the first key of from's group that is not before from. The value is nil if there is none.
	Seek(from []byte) (key, value []byte)
	// Next goes on in the group after a Seek, with no other call between them.
	Next() (key, value []byte)
	// Walk visits some more keys, and reports whether any are left. Over all its steps it visits
	// each key that does not change meanwhile, at least once. visit may use the other methods.
	Walk(at *Progress, visit func(key, value []byte)) (more bool)
}

// View is a Reader that must be closed.
type View interface {
	Reader
	Close() error
}

// Batch reads its own changes. It copies what it is given.
type Batch interface {
	Reader
	Set(key, value []byte)
	Delete(key []byte)
}

// Progress is how far a walk has come. The zero value is its start.
type Progress struct {
	// key is the next on disk.
	key []byte
	// next and end are places in a memory store's log.
	next, end place
}

const keysPerStep = 1024

// Options say where a store is kept.
type Options struct {
	// Dir must exist, unless the store is in memory and does not persist.
	Dir             string
	OnDisk, Persist bool
	// Create starts an empty store. Without it, Dir must hold one.
	Create bool
	// Grouped says that keys start with AppendGroup. Otherwise each key is a group of its own.
	Grouped bool
	// CacheBytes is the size of the cache of a store on disk.
	CacheBytes int64

	// Tests set these: Files to fill the disk, and ChunkSize to fill many chunks with few keys.
	Files     vfs.FS
	ChunkSize int
}

// Open returns a store with the state that was saved with it.
func Open(ctx context.Context, o Options) (_ Store, state []byte, err error) {
	if o = o.withDefaults(); o.OnDisk {
		return openDisk(ctx, o)
	}
	return openMemory(ctx, o)
}

func (o Options) withDefaults() Options {
	if o.Files == nil {
		o.Files = vfs.Default
	}
	if o.CacheBytes <= 0 {
		o.CacheBytes = 64 << 20
	}
	if o.ChunkSize == 0 {
		o.ChunkSize = 1 << offsetBits
	}
	return o
}

// AppendGroup starts a key of the group that has this kind and name.
func AppendGroup(dst []byte, kind byte, name []byte) []byte {
	return append(append(binary.AppendUvarint(dst, uint64(1+len(name))), kind), name...)
}

// SplitKey is the reverse of AppendGroup. rest is what was appended to the group.
func SplitKey(key []byte) (kind byte, name, rest []byte) {
	size, start := binary.Uvarint(key)
	return key[start], key[start+1 : start+int(size)], key[start+int(size):]
}

func groupOf(key []byte, grouped bool) []byte {
	if !grouped {
		return key
	}
	size, start := binary.Uvarint(key)
	return key[:start+int(size)]
}
