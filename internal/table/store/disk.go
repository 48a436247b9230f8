package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// The first byte of a key in the database.
const (
	valuePrefix = 'r'
	statePrefix = 's'
)

// disk keeps its keys in Pebble. Each update carries the owner's state, so whatever a crash leaves
// is a checkpoint, and saving one only syncs the log.
type disk struct {
	database *database
	dir      string
	grouped  bool
	groups   keyFilter
	cache    *valueCache
	views    sync.Pool

	// closing is held for reading by every view.
	closing sync.RWMutex
	closed  bool
}

// The cache's size is shared out in quarters: one each for the key filter and the values that
// were asked for lately, and two for Pebble's blocks.
const cacheShares = 4

func openDisk(ctx context.Context, o Options) (_ Store, state []byte, err error) {
	database, err := openDatabase(o)
	if err != nil {
		return nil, nil, err
	}
	d := &disk{
		database: database, dir: o.Dir, grouped: o.Grouped,
		groups: newKeyFilter(o.CacheBytes / cacheShares), cache: newValueCache(int(o.CacheBytes / cacheShares)),
	}
	if o.Create {
		return d, nil, nil
	}
	// Reading every block checks it, so damage is met now, when the table can still be rebuilt.
	err = database.run(func() (err error) {
		if state, err = database.get(nil, []byte{statePrefix}); err != nil {
			return err
		}
		return database.scan([]byte{valuePrefix}, func(key, _ []byte) bool {
			d.groups.add(groupOf(key[1:], d.grouped))
			return ctx.Err() == nil
		})
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, nil, errors.Join(err, d.Close())
	}
	return d, state, nil
}

func (d *disk) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s the rows in %s: %w", verb, d.dir, err)
}

func (d *disk) View() View {
	d.closing.RLock()
	if d.closed {
		d.closing.RUnlock()
		return closedView{}
	}
	if v, reused := d.views.Get().(*diskView); reused {
		return v
	}
	return &diskView{disk: d, source: d.database.pebble}
}

func (d *disk) Update(fill func(Batch), state func() []byte) error {
	batch := d.database.pebble.NewIndexedBatch()
	b := &diskBatch{diskView: diskView{disk: d, source: batch}, batch: batch}
	fill(b)
	if err := b.finish(); err != nil {
		return err
	}
	_ = batch.Set([]byte{statePrefix}, state(), nil)
	defer d.cache.suspend(b.changed)()
	return d.explain("write", d.database.commit(batch))
}

func (d *disk) Snapshot(state []byte) func(context.Context) error {
	err := d.Update(func(Batch) {}, func() []byte { return state })
	return func(ctx context.Context) error {
		if err != nil {
			return err
		}
		return d.database.sync(ctx)
	}
}

func (d *disk) Close() error {
	d.closing.Lock()
	defer d.closing.Unlock()
	d.closed = true
	return d.database.close()
}

// diskView reads single keys through the cache. From its first Seek on it reads through one
// iterator, which sees the database as of that moment.
type diskView struct {
	*disk
	source   pebble.Reader
	iterator *pebble.Iterator
	// stale says that the iterator is of a batch that has changed since.
	stale             bool
	key, limit, value []byte
	fault             error
}

func (v *diskView) note(err error) bool {
	if v.fault == nil {
		v.fault = err
	}
	return err == nil
}

func (v *diskView) Get(key []byte) []byte {
	if v.iterator != nil {
		return v.getBySeek(key)
	}
	value, epoch, cached := v.cache.get(v.value[:0], key)
	if v.value = value; !cached {
		if v.read(key); v.fault == nil {
			v.cache.put(key, v.value, epoch)
		}
	}
	return nilIfEmpty(v.value)
}

func (*diskView) Prefetch(iter.Seq[[]byte]) {}

func (v *diskView) read(key []byte) {
	v.key, v.value = append(append(v.key[:0], valuePrefix), key...), v.value[:0]
	if value, closer, err := v.source.Get(v.key); !errors.Is(err, pebble.ErrNotFound) && v.note(err) {
		v.value = append(v.value, value...)
		v.note(closer.Close())
	}
}

func nilIfEmpty(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return value
}

func (v *diskView) getBySeek(key []byte) []byte {
	if found, value := v.Seek(key); bytes.Equal(found, v.key[1:]) {
		return value
	}
	return nil
}

func (v *diskView) Seek(from []byte) (key, value []byte) {
	v.key = append(append(v.key[:0], valuePrefix), from...)
	v.limit = append(v.limit[:0], v.key[:1+len(groupOf(v.key[1:], v.grouped))]...)
	if v.grouped {
		v.limit = pastPrefix(v.limit)
	} else {
		v.limit = append(v.limit, 0)
	}
	switch {
	case v.iterator == nil:
		var err error
		if v.iterator, err = v.source.NewIter(&pebble.IterOptions{LowerBound: v.key, UpperBound: v.limit}); !v.note(err) {
			return nil, nil
		}
	case v.stale:
		v.iterator.SetOptions(&pebble.IterOptions{LowerBound: v.key, UpperBound: v.limit})
	default:
		v.iterator.SetBounds(v.key, v.limit)
	}
	v.stale = false
	return v.current(v.iterator.SeekGE(v.key))
}

// pastPrefix turns a prefix into the first key that lacks it.
func pastPrefix(prefix []byte) []byte {
	for prefix[len(prefix)-1] == 0xFF {
		prefix = prefix[:len(prefix)-1]
	}
	prefix[len(prefix)-1]++
	return prefix
}

func (v *diskView) Next() (key, value []byte) { return v.current(v.iterator.Next()) }

func (v *diskView) current(valid bool) (key, value []byte) {
	if !valid {
		v.note(v.iterator.Error())
		return nil, nil
	}
	value, err := v.iterator.ValueAndErr()
	if !v.note(err) {
		return nil, nil
	}
	return v.iterator.Key()[1:], value
}

func (v *diskView) Walk(at *Progress, visit func(key, value []byte)) (more bool) {
	seen := 0
	v.note(v.database.scan(append([]byte{valuePrefix}, at.key...), func(key, value []byte) bool {
		if seen++; seen > keysPerStep {
			at.key, more = bytes.Clone(key[1:]), true
		} else {
			visit(key[1:], value)
		}
		return !more
	}))
	return more
}

func (v *diskView) finish() error {
	if v.iterator != nil {
		v.note(v.iterator.Close())
	}
	err := v.explain("read", v.fault)
	v.iterator, v.fault = nil, nil
	return err
}

func (v *diskView) Close() error {
	defer v.closing.RUnlock()
	defer v.views.Put(v)
	return v.finish()
}

// diskBatch asks the key filter before it reads. Additions to Pebble's batch cannot fail.
type diskBatch struct {
	diskView
	batch *pebble.Batch
	// changed has the cache's hashes of the keys.
	changed []uint64
}

func (b *diskBatch) Get(key []byte) []byte {
	if !b.groups.mayHave(groupOf(key, b.grouped)) {
		return nil
	}
	b.read(key)
	return nilIfEmpty(b.value)
}

func (b *diskBatch) Seek(from []byte) (key, value []byte) {
	if !b.groups.mayHave(groupOf(from, b.grouped)) {
		return nil, nil
	}
	return b.diskView.Seek(from)
}

func (b *diskBatch) Set(key, value []byte) {
	b.groups.add(groupOf(key, b.grouped))
	_ = b.batch.Set(b.change(key), value, nil)
}

func (b *diskBatch) Delete(key []byte) { _ = b.batch.Delete(b.change(key), nil) }

func (b *diskBatch) change(key []byte) []byte {
	b.key, b.stale, b.changed = append(append(b.key[:0], valuePrefix), key...), true, append(b.changed, b.cache.hash(key))
	return b.key
}
