package table

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// diskStore keeps a row under each key of the database. Each commit carries the table's state, so
// a checkpoint is only a flush.
type diskStore struct {
	database *database
	dir      string
	// pending has the changes since the last commit; nil removes a key.
	pending map[string][]byte
	keys    keyFilter
	scratch []byte
}

// filterShare is the part of the cache's size that goes to the key filter: one in so many.
const filterShare = 4

func newDiskStore(d *database, dir string, cacheBytes int64) *diskStore {
	return &diskStore{database: d, dir: dir, pending: map[string][]byte{}, keys: newKeyFilter(cacheBytes / filterShare)}
}

func (s *diskStore) read(dst, key []byte) ([]byte, error) {
	// The room after dst serves for the database's key, and then for the row.
	room := append(append(dst, rowPrefix), key...)
	found, err := s.database.get(room[:len(dst)], room[len(dst):])
	if err != nil {
		return dst, s.explain("read", err)
	}
	return found, nil
}

func (s *diskStore) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s the rows in %s: %w", verb, s.dir, err)
}

func (s *diskStore) current(key []byte) (body []byte, err error) {
	if !s.keys.mayHave(key) {
		return nil, nil
	}
	if body, ok := s.pending[string(key)]; ok {
		return body, nil
	}
	if s.scratch, err = s.read(slices.Grow(s.scratch[:0], len(key)+1), key); len(s.scratch) == 0 {
		return nil, err
	}
	return s.scratch, nil
}

func (s *diskStore) set(key, body []byte) error {
	s.keys.add(key)
	s.pending[string(key)] = bytes.Clone(body)
	return nil
}

func (s *diskStore) commit(described *state) error {
	defer clear(s.pending)
	return s.explain("write", s.database.write(func(batch *pebble.Batch) {
		// In order, each insertion into the memtable starts where the last one ended.
		for _, key := range slices.Sorted(maps.Keys(s.pending)) {
			s.scratch = append(append(s.scratch[:0], rowPrefix), key...)
			if body := s.pending[key]; body != nil {
				_ = batch.Set(s.scratch, body, nil)
			} else {
				_ = batch.Delete(s.scratch, nil)
			}
		}
		if described != nil {
			described.addTo(batch)
		}
	}))
}

func (s *diskStore) sweep(edit editor) func() (bool, error) {
	const rowsPerStep = 4096
	next := []byte{rowPrefix}
	return func() (bool, error) {
		seen := 0
		err := s.database.scan(bytes.Clone(next), func(key, body []byte) bool {
			if seen++; seen > rowsPerStep {
				next = append(next[:0], key...)
				return false
			}
			if edited := edit(key[1:], body); !bytes.Equal(edited, body) {
				s.pending[string(key[1:])] = bytes.Clone(edited)
			}
			return true
		})
		return err == nil && seen <= rowsPerStep, s.explain("read", err)
	}
}

func (s *diskStore) close() {}
