package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// chunkFiles is the checkpoint of a memory store: a file for each chunk of its log, and a manifest
// that says how much of each counts. The files only grow, and the manifest is replaced in one
// step, so a checkpoint that does not finish leaves the one before it whole.
type chunkFiles struct {
	vfs.FS
	dir  string
	lock io.Closer
	// written has what each file is known to hold, by its serial.
	written map[uint64]savedChunk
}

const (
	manifestFile = "manifest"
	chunkSuffix  = ".chunk"
)

// manifest is stored as its checksum, and then as JSON.
type manifest struct {
	Chunks []savedChunk    `json:"chunks"`
	Groups int             `json:"groups"`
	State  json.RawMessage `json:"state"`
}

type savedChunk struct {
	Serial   uint64 `json:"serial"`
	Size     int    `json:"size"`
	Checksum uint32 `json:"checksum"`
}

func (c savedChunk) name() string { return fmt.Sprintf("%08d%s", c.Serial, chunkSuffix) }

func lockFolder(files vfs.FS, dir string) (io.Closer, error) {
	lock, err := files.Lock(files.PathJoin(dir, "LOCK"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLocked, err)
	}
	return lock, nil
}

func openMemory(ctx context.Context, o Options) (_ Store, state []byte, err error) {
	m := newMemory(allocator{chunkSize: o.ChunkSize, mapped: true}, o.Grouped)
	if !o.Persist {
		return m, nil, nil
	}
	m.files = &chunkFiles{FS: o.Files, dir: o.Dir, written: map[uint64]savedChunk{}}
	if m.files.lock, err = lockFolder(o.Files, o.Dir); err != nil {
		return nil, nil, err
	}
	if !o.Create {
		if state, err = m.load(ctx); err != nil {
			return nil, nil, errors.Join(err, m.Close())
		}
	}
	return m, state, nil
}

func (m *memory) load(ctx context.Context) (state []byte, err error) {
	saved, err := m.files.readManifest()
	if err != nil {
		return nil, err
	}
	if err := m.index.resize(m.log.allocator, saved.Groups); err != nil {
		return nil, err
	}
	for _, c := range saved.Chunks {
		if err := m.log.startChunk(c.Serial, c.Size); err != nil {
			return nil, err
		}
		tail := m.log.tail()
		tail.data, m.log.used = tail.data[:c.Size], m.log.used+c.Size
		if err := errors.Join(m.files.readChunk(c, tail.data), ctx.Err()); err != nil {
			return nil, err
		}
		if err := m.indexChunk(*tail); err != nil {
			return nil, err
		}
	}
	return saved.State, nil
}

// indexChunk takes a few items at a time, so that their slots can be prefetched.
func (m *memory) indexChunk(c chunk) error {
	tags := make([]uint64, 0, PrefetchKeys)
	for offset, end := 0, 0; offset < len(c.data); {
		for tags = tags[:0]; len(tags) < PrefetchKeys && end < len(c.data); {
			it := readItem(c.data[end:])
			tags, end = append(tags, tagOf(maphash.Bytes(m.seed, groupOf(it.key, m.grouped)))), end+it.size
		}
		for m.index.prefetch(tags); offset < end; {
			it := readItem(c.data[offset:])
			if err := m.point(c.location(offset), it); err != nil {
				return err
			}
			offset += it.size
		}
	}
	return nil
}

func (f *chunkFiles) readManifest() (saved manifest, err error) {
	file, err := f.Open(f.PathJoin(f.dir, manifestFile))
	if err != nil {
		return saved, err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return saved, err
	}
	if len(content) < crc32.Size || binary.BigEndian.Uint32(content) != crc32.ChecksumIEEE(content[crc32.Size:]) {
		return saved, errors.New("its manifest has the wrong checksum")
	}
	return saved, json.Unmarshal(content[crc32.Size:], &saved)
}

func (f *chunkFiles) readChunk(c savedChunk, into []byte) error {
	file, err := f.Open(f.PathJoin(f.dir, c.name()))
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.ReadFull(file, into); err != nil {
		return fmt.Errorf("%s: %w", c.name(), err)
	}
	if crc32.ChecksumIEEE(into) != c.Checksum {
		return fmt.Errorf("%s has the wrong checksum", c.name())
	}
	f.written[c.Serial] = c
	return nil
}

func (m *memory) Snapshot(state []byte) func(context.Context) error {
	chunks, groups := slices.Clone(m.log.chunks), m.index.taken
	m.log.pin(true)
	return func(ctx context.Context) error {
		defer m.log.pin(false)
		next := manifest{Groups: groups, State: state}
		for _, c := range chunks {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := m.files.extend(c); err != nil {
				return err
			}
			next.Chunks = append(next.Chunks, m.files.written[c.serial])
		}
		return m.files.switchTo(next)
	}
}

// extend writes what the chunk has gained.
func (f *chunkFiles) extend(c chunk) error {
	before := f.written[c.serial]
	if before.Size == len(c.data) {
		return nil
	}
	gained := c.data[before.Size:]
	after := savedChunk{Serial: c.serial, Size: len(c.data), Checksum: crc32.Update(before.Checksum, crc32.IEEETable, gained)}
	file, err := f.OpenReadWrite(f.PathJoin(f.dir, after.name()), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(gained, int64(before.Size))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		f.written[c.serial] = after
	}
	return err
}

// switchTo replaces the manifest, and then removes the files that it does not name.
func (f *chunkFiles) switchTo(next manifest) error {
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	path := f.PathJoin(f.dir, manifestFile)
	file, err := f.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(encoded)), encoded...))
	if err := errors.Join(err, file.Sync(), file.Close(), f.syncFolder()); err != nil {
		return err
	}
	if err := errors.Join(f.Rename(path+".new", path), f.syncFolder()); err != nil {
		return err
	}
	clear(f.written)
	named := map[string]bool{}
	for _, c := range next.Chunks {
		f.written[c.Serial], named[c.name()] = c, true
	}
	names, err := f.List(f.dir)
	for _, name := range names {
		if strings.HasSuffix(name, chunkSuffix) && !named[name] {
			err = errors.Join(err, f.Remove(f.PathJoin(f.dir, name)))
		}
	}
	return err
}

func (f *chunkFiles) syncFolder() error {
	dir, err := f.OpenDir(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
