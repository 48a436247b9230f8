package table

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/garnish/garnish/internal/record"
)

const (
	modelKeys            = 60
	modelTopicPartitions = 3
	modelShares          = 4
)

// write is one row as the model sees it. Without entries it is a delete.
type write struct{ key, zone, entries string }

type logged struct {
	record record.Record
	writes []write
}

// model is a topic, and a table that is driven through it at random. What the table should hold is
// worked out afresh from the records before its offsets, as the manual words the rules.
type model struct {
	t       *testing.T
	random  *rand.Rand
	options Options
	topic   [modelTopicPartitions][]logged
	table   *Table
	now     int64
}

func (m *model) produce() {
	partition := m.random.IntN(modelTopicPartitions)
	m.now += m.random.Int64N(2)
	var entry logged
	var rows []string
	for range 1 + m.random.IntN(2)*m.random.IntN(4) {
		w := write{key: fmt.Sprint("k", m.random.IntN(modelKeys)), zone: fmt.Sprint("z", m.random.IntN(6))}
		data := "null"
		if m.random.IntN(4) > 0 {
			w.entries = fmt.Sprintf(`{"n":%d,"pad":%q}`, m.random.Int64(), strings.Repeat("x", m.random.IntN(4)*m.random.IntN(150)))
			data = w.entries
		}
		entry.writes, rows = append(entry.writes, w), append(rows, fmt.Sprintf(`{"key":%q,"zone":%q,"data":%s}`, w.key, w.zone, data))
	}
	switch {
	case len(rows) > 1:
		entry.record = message("", "["+strings.Join(rows, ",")+"]")
	case entry.writes[0].entries == "" && m.random.IntN(2) == 0:
		entry.record = message(entry.writes[0].key, "")
	default:
		entry.record = message("", rows[0])
	}
	entry.record = at(int32(partition), 1000+m.now-m.random.Int64N(20), entry.record)
	entry.record.Offset = int64(len(m.topic[partition]))
	m.topic[partition] = append(m.topic[partition], entry)
}

// next returns some records of one partition from the offsets, up to the limits, and moves past them.
func (m *model) next(offsets, limits map[int32]int64) (messages []Message) {
	partition := m.random.Int32N(modelTopicPartitions)
	for range m.random.IntN(20) {
		if offsets[partition] < limits[partition] {
			messages = append(messages, Message{Record: m.topic[partition][offsets[partition]].record})
			offsets[partition]++
		}
	}
	return messages
}

func (m *model) read() {
	ends := map[int32]int64{}
	for partition, log := range m.topic {
		ends[int32(partition)] = int64(len(log))
	}
	_, err := m.table.ApplyAll(m.next(m.table.Offsets(), ends))
	check(m.t, err)
}

func (m *model) expected() map[string]write {
	rows, times, offsets := map[string]write{}, map[string]time.Time{}, m.table.Offsets()
	for partition, log := range m.topic {
		var clock time.Time
		for _, entry := range log[:offsets[int32(partition)]] {
			if entry.record.Timestamp.After(clock) {
				clock = entry.record.Timestamp
			}
			for _, w := range entry.writes {
				if !clock.Before(times[w.key]) {
					rows[w.key], times[w.key] = w, clock
				}
			}
		}
	}
	return rows
}

// verify checks the share's rows and, if the table is settled, that it holds no others.
func (m *model) verify(settled bool) {
	m.t.Helper()
	rows, share, held := m.expected(), m.table.Share(), int64(0)
	inShare := func(partitionKey string) bool {
		return m.options.Partitions == 0 || slices.Contains(share, PartitionOf([]byte(partitionKey), modelShares))
	}
	for n := range modelKeys {
		key := fmt.Sprint("k", n)
		partitionKeys, want := []string{key}, rows[key]
		if m.table.rowsMove {
			partitionKeys = []string{"z0", "z1", "z2", "z3", "z4", "z5"}
		} else {
			want.zone = key
		}
		for _, partitionKey := range partitionKeys {
			entries := ""
			if inShare(partitionKey) && want.zone == partitionKey && want.entries != "" {
				entries = want.entries
				held++
			}
			got, _, err := m.table.Find([]byte(key), []byte(partitionKey))
			check(m.t, err)
			if string(got) != entries && (settled || inShare(partitionKey)) {
				m.t.Fatalf("key %s in %s: got %q, want %q", key, partitionKey, got, entries)
			}
		}
	}
	if got := m.table.Counts().Rows; settled && got != held {
		m.t.Fatalf("the table counts %d rows, and holds %d", got, held)
	}
}

// restart closes without a checkpoint, as a crash does, and may change the storage.
func (m *model) restart() {
	if m.random.IntN(2) == 0 {
		check(m.t, m.table.Checkpoint())
	}
	check(m.t, m.table.Close())
	if m.random.IntN(5) == 0 {
		other := m.options
		other.OnDisk = !other.OnDisk
		m.table = open(m.t, other)
		m.verify(true)
		check(m.t, m.table.Close())
	}
	m.table = open(m.t, m.options)
}

// between is a context that does something each time Keep asks whether to go on.
type between struct {
	context.Context
	step func() error
}

func (b between) Err() error { return b.step() }

var errCrash = errors.New("crash")

// reassign changes the share while the main read goes on, and now and then crashes halfway.
func (m *model) reassign() {
	var owned []int32
	for partition := range int32(modelShares) {
		if m.random.IntN(2) == 0 {
			owned = append(owned, partition)
		}
	}
	meanwhile := func() error {
		m.produce()
		m.read()
		m.verify(false)
		if m.random.IntN(150) == 0 {
			return errCrash
		}
		return nil
	}
	if err := m.table.Keep(between{m.t.Context(), meanwhile}, owned); err != nil {
		m.restart()
		return
	}
	share := m.table.Share()
	replay, err := m.table.Gain(slices.DeleteFunc(slices.Clone(owned), func(p int32) bool { return slices.Contains(share, p) }))
	check(m.t, err)
	if replay == nil {
		return
	}
	for offsets, ends := map[int32]int64{}, m.table.Offsets(); fmt.Sprint(offsets) != fmt.Sprint(ends); {
		check(m.t, replay.ApplyAll(m.next(offsets, ends)))
		if m.random.IntN(4) == 0 && meanwhile() != nil {
			m.restart()
			return
		}
	}
	check(m.t, replay.Finish())
	if got := m.table.Share(); !slices.Equal(got, owned) {
		m.t.Fatalf("the share is %v, want %v", got, owned)
	}
}

func TestModel(t *testing.T) {
	for name, partitionKey := range map[string][]record.Path{"replicated": nil, "partitioned by key": paths("key"), "partitioned by zone": paths("zone")} {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(name, " seed ", seed), func(t *testing.T) {
				t.Parallel()
				onBothStorages(t, func(t *testing.T, o Options) {
					o.chunkSize, o.Rules.PartitionKey = 400, partitionKey
					if partitionKey != nil {
						o.Partitions = modelShares
					}
					m := &model{t: t, random: rand.New(rand.NewPCG(seed, 1)), options: o, table: open(t, o)}
					for range 300 {
						switch action := m.random.IntN(100); {
						case action < 40:
							m.produce()
							m.produce()
						case action < 44:
							m.restart()
						case action < 47:
							check(t, m.table.Checkpoint())
						case action < 55 && partitionKey != nil:
							m.reassign()
						default:
							m.read()
						}
						m.verify(true)
					}
				})
			})
		}
	}
}

// A look-up must see a whole row, and never an older one than before, while the index grows, chunks
// are freed, checkpoints are written and a neighbouring share is swept away.
func TestLookUpsDuringChanges(t *testing.T) {
	onBothStorages(t, func(t *testing.T, o Options) {
		o.chunkSize, o.Partitions, o.Rules.PartitionKey = 4096, 2, paths("key")
		table := open(t, o)
		_, err := table.Gain([]int32{0, 1})
		check(t, err)
		watched := []byte("watched")
		apply(t, table, numbered("watched", 0))

		ctx, stop := context.WithCancel(t.Context())
		var background sync.WaitGroup
		defer background.Wait()
		defer stop()
		background.Go(func() {
			for last := 0; ctx.Err() == nil; {
				entries, _, err := table.Find(watched, watched)
				var n int
				if _, scanErr := fmt.Sscanf(string(entries), `{"n":%d}`, &n); err != nil || scanErr != nil || n < last {
					t.Errorf("after %d came %q, %v", last, entries, err)
					return
				}
				last = n
			}
		})
		background.Go(func() {
			for ctx.Err() == nil {
				if err := table.Checkpoint(); err != nil {
					t.Error(err)
					return
				}
			}
		})
		for round := range 100 {
			var records []record.Record
			for i := range 100 {
				records = append(records, numbered("watched", round*100+i), numbered(fmt.Sprint(round, "-", i), i))
			}
			apply(t, table, records...)
		}
		check(t, table.Keep(ctx, []int32{PartitionOf(watched, 2)}))
		if rows := table.Counts().Rows; rows < 4500 || rows > 5500 {
			t.Errorf("half of 10,001 rows should be left, not %d", rows)
		}
	})
}

func TestReplacedRowsAreFreed(t *testing.T) {
	table := open(t, Options{Rules: defaultRules(), chunkSize: 4096})
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 200 {
		var records []record.Record
		for range 200 {
			records = append(records, numbered(fmt.Sprint(random.IntN(2000)), round))
		}
		apply(t, table, records...)
	}
	allocated, live := int64(len(table.store.(*memoryStore).arena.bySerial))*4096, table.Counts().Bytes
	if allocated > 2*live {
		t.Errorf("%d bytes hold %d bytes of rows", allocated, live)
	}
}
