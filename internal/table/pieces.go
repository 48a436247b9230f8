package table

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// savedChunk names a chunk of a checkpoint. The database may hold more of its bytes, and other
// chunks, from a later checkpoint that did not finish.
type savedChunk struct {
	Serial uint64 `json:"serial"`
	Size   int    `json:"size"`
}

// piece is the part of a chunk that one key of the database holds. Pebble keeps several copies of
// a value as it writes and compacts it, which for whole chunks would dwarf a small table.
type piece struct {
	serial uint64
	offset int
}

const (
	pieceSize      = 32 << 10
	piecesPerBatch = 8
)

func (p piece) key() []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte{chunkPrefix}, p.serial), uint32(p.offset))
}

func pieceOf(key []byte) piece {
	return piece{serial: binary.BigEndian.Uint64(key[1:]), offset: int(binary.BigEndian.Uint32(key[1+8:]))}
}

// writeChunks writes the pieces that are new or have grown. Then one batch switches to them.
func (t *Table) writeChunks(captured *state, contents map[uint64][]byte) error {
	bytesOf := func(p piece) []byte {
		rest := contents[p.serial][p.offset:]
		return rest[:min(len(rest), pieceSize)]
	}
	var changed []piece
	for _, c := range captured.Chunks {
		for p := (piece{serial: c.Serial}); p.offset < c.Size; p.offset += pieceSize {
			if size := len(bytesOf(p)); t.savedSizes[p] != size {
				changed, t.savedSizes[p] = append(changed, p), size
			}
		}
	}
	for some := range slices.Chunk(changed, piecesPerBatch) {
		err := t.database.write(func(batch *pebble.Batch) {
			for _, p := range some {
				_ = batch.Set(p.key(), bytesOf(p), nil)
			}
		})
		if err != nil {
			return err
		}
	}
	return t.database.write(func(batch *pebble.Batch) {
		for p := range t.savedSizes {
			if p.offset >= len(contents[p.serial]) {
				_ = batch.Delete(p.key(), nil)
				delete(t.savedSizes, p)
			}
		}
		captured.addTo(batch)
	})
}

func (t *Table) loadChunks(ctx context.Context, memory *memoryStore) error {
	wanted, loaded := t.state.Chunks, 0
	t.state.Chunks = nil
	take := func(p piece, data []byte) error {
		t.savedSizes[p] = 0
		if len(wanted) == 0 || p != (piece{wanted[0].Serial, loaded}) {
			return nil
		}
		if loaded == 0 {
			if err := memory.arena.startChunk(p.serial, wanted[0].Size); err != nil {
				return err
			}
		}
		c := memory.arena.tail
		t.savedSizes[p] = copy(c.data[loaded:wanted[0].Size], data)
		if loaded += t.savedSizes[p]; loaded < wanted[0].Size {
			return nil
		}
		c.used, wanted, loaded = loaded, wanted[1:], 0
		return errors.Join(memory.indexChunk(c), ctx.Err())
	}
	failure := memory.resize(int(t.state.Counts.Keys))
	if failure != nil {
		return failure
	}
	err := t.database.scan([]byte{chunkPrefix}, func(key, data []byte) bool {
		failure = take(pieceOf(key), data)
		return failure == nil
	})
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	if len(wanted) > 0 {
		return errors.New("some of its rows are missing")
	}
	return t.checkKeys(int64(memory.index.Load().taken))
}
