package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func onBothStorages(t *testing.T, test func(*testing.T, Options)) {
	for name, onDisk := range map[string]bool{"memory": false, "disk": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Options{Dir: t.TempDir(), OnDisk: onDisk, Persist: true, Create: true, CacheBytes: 1 << 20, ChunkSize: 4096})
		})
	}
}

func open(t *testing.T, o Options) (Store, string) {
	t.Helper()
	s, state, err := Open(t.Context(), o)
	check(t, err)
	return s, string(state)
}

func number(n int) func() []byte {
	return func() []byte { return strconv.AppendInt(nil, int64(n), 10) }
}

func contents(t *testing.T, s Store) map[string]string {
	all, at := map[string]string{}, Progress{}
	for more := true; more; {
		v := s.View()
		more = v.Walk(&at, func(key, value []byte) { all[string(key)] = string(value) })
		check(t, v.Close())
	}
	return all
}

// expectReads compares Get, Seek and Next with a map.
func expectReads(t *testing.T, r Reader, model map[string]string, from []byte, grouped bool) {
	t.Helper()
	if got := r.Get(from); string(got) != model[string(from)] {
		t.Fatalf("key %q: got %q, want %q", from, got, model[string(from)])
	}
	var got, want []string
	for key, value := range model {
		if key >= string(from) && bytes.Equal(groupOf([]byte(key), grouped), groupOf(from, grouped)) {
			want = append(want, key+"\x00\x00"+value)
		}
	}
	slices.Sort(want)
	for key, value := r.Seek(from); value != nil; key, value = r.Next() {
		got = append(got, string(key)+"\x00\x00"+string(value))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("from %q: got %q, want %q", from, got, want)
	}
}

func TestAStoreIsAnOrderedMapThatSurvivesRestarts(t *testing.T) {
	for _, grouped := range []bool{false, true} {
		t.Run(fmt.Sprint("grouped ", grouped), func(t *testing.T) {
			onBothStorages(t, func(t *testing.T, o Options) {
				o.Grouped = grouped
				random := rand.New(rand.NewPCG(1, 2))
				anyKey := func() []byte {
					if random.IntN(2) == 0 { // one long group, whose keys share their first bytes
						return fmt.Append(AppendGroup(nil, 0xFF, []byte{0xFF}), "the same", random.IntN(900))
					}
					return fmt.Append(AppendGroup(nil, 'g', fmt.Append(nil, random.IntN(150))), random.IntN(4))
				}
				s, _ := open(t, o)
				o.Create = false
				model, history := map[string]string{}, map[string]map[string]string{}
				for round := range 200 {
					check(t, s.Update(func(b Batch) {
						for range random.IntN(60) {
							if key := anyKey(); random.IntN(10) < 1+round/50%2*7 {
								b.Delete(key)
								delete(model, string(key))
							} else {
								model[string(key)] = fmt.Sprint(round, strings.Repeat("x", random.IntN(3)*random.IntN(100)))
								b.Set(key, []byte(model[string(key)]))
							}
							if random.IntN(20) == 0 {
								expectReads(t, b, model, anyKey(), grouped)
							}
						}
					}, number(round)))
					history[string(number(round)())] = maps.Clone(model)
					for range 5 {
						v := s.View()
						expectReads(t, v, model, anyKey(), grouped)
						check(t, v.Close())
					}
					if round%40 == 10 {
						check(t, s.Snapshot(number(round)())(t.Context()))
					}
					if round%40 == 25 {
						check(t, s.Close())
						var state string
						s, state = open(t, o)
						if saved, _ := strconv.Atoi(state); saved < round-15 {
							t.Fatalf("round %d went back to %q", round, state)
						}
						if model = maps.Clone(history[state]); !maps.Equal(contents(t, s), model) {
							t.Fatalf("round %d: the keys are not those of round %s", round, state)
						}
					}
				}
				check(t, s.Close())
				if err := s.View().Close(); !errors.Is(err, ErrClosed) {
					t.Errorf("a closed store gives %v", err)
				}
			})
		})
	}
}

func TestAWalkSeesTheKeysThatStayWhileOthersChange(t *testing.T) {
	onBothStorages(t, func(t *testing.T, o Options) {
		s, _ := open(t, o)
		defer s.Close()
		fill := func(prefix string, rounds int) {
			check(t, s.Update(func(b Batch) {
				for i := range 3000 * rounds {
					b.Set(fmt.Append(nil, prefix, i%3000), []byte("v"))
				}
			}, number(0)))
		}
		fill("stays", 1)
		seen, at := map[string]bool{}, Progress{}
		for step, more := 0, true; more; step++ {
			v := s.View()
			more = v.Walk(&at, func(key, _ []byte) {
				if bytes.HasPrefix(key, []byte("stays")) {
					seen[string(key)] = true
				}
			})
			if check(t, v.Close()); step < 3 {
				fill("changes", 3)
			}
		}
		if len(seen) != 3000 {
			t.Errorf("saw %d of 3000", len(seen))
		}
	})
}

func TestViewsSeeWholeUpdatesAndNeverGoBack(t *testing.T) {
	onBothStorages(t, func(t *testing.T, o Options) {
		o.Grouped = true
		s, _ := open(t, o)
		defer s.Close()
		a, b := AppendGroup(nil, 'a', nil), AppendGroup(nil, 'b', nil)
		ctx, stop := context.WithCancel(t.Context())
		var readers sync.WaitGroup
		defer readers.Wait()
		defer stop()
		readers.Go(func() {
			for ctx.Err() == nil {
				v := s.View()
				_, value := v.Seek(a)
				first := string(value) // The next call may overwrite it.
				if second := string(v.Get(b)); first != second {
					t.Errorf("one view has %q and %q", first, second)
				}
				_ = v.Close()
			}
		})
		readers.Go(func() { // keeps the cache filled
			for ctx.Err() == nil {
				v := s.View()
				v.Get(a)
				_ = v.Close()
			}
		})
		for round := range 100 {
			check(t, s.Update(func(batch Batch) {
				batch.Set(a, number(round)())
				for i := range 50 {
					batch.Set(AppendGroup(nil, 'c', fmt.Append(nil, round*i%999)), []byte("v"))
				}
				batch.Set(b, number(round)())
			}, number(round)))
			v := s.View()
			if got := string(v.Get(a)); got != strconv.Itoa(round) {
				t.Errorf("after update %d the value is %s", round, got)
			}
			check(t, v.Close())
		}
	})
}

func folderSize(t testing.TB, dir string) (size int) {
	check(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // a compaction may have removed it
				size += int(info.Size())
			}
		}
		return nil
	}))
	return size
}

func TestMemoryAndItsFolderFollowTheLiveKeys(t *testing.T) {
	o := Options{Dir: t.TempDir(), Persist: true, Create: true, ChunkSize: 16 << 10}
	s, _ := open(t, o)
	defer s.Close()
	random, value := rand.New(rand.NewPCG(1, 1)), bytes.Repeat([]byte("v"), 90)
	const keys, size = 5000, 5000 * 100
	for round := range 1000 {
		check(t, s.Update(func(b Batch) {
			for i := range 100 {
				if n := round*100 + i; n < keys {
					b.Set(fmt.Appendf(nil, "%08d", n), value)
				} else {
					b.Set(fmt.Appendf(nil, "%08d", keys-1-random.IntN(keys/10)), value) // the oldest chunks stay alive
				}
			}
		}, nil))
		if used := s.(*memory).log.used; used > size*3/2+2*o.ChunkSize {
			t.Fatalf("round %d: %d bytes hold %d", round, used, size)
		}
		if round%200 == 199 {
			check(t, s.Snapshot([]byte("0"))(t.Context()))
			if used := folderSize(t, o.Dir); used > size*3/2+3*o.ChunkSize {
				t.Fatalf("round %d: a folder of %d bytes holds %d", round, used, size)
			}
		}
	}
}

func TestACheckpointThatIsCutShortLeavesTheEarlierOne(t *testing.T) {
	o := Options{Dir: t.TempDir(), Persist: true, Create: true}
	s, _ := open(t, o)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for round, want := range []error{nil, context.Canceled} {
		check(t, s.Update(func(b Batch) { b.Set([]byte("k"), number(round)()) }, nil))
		if err := s.Snapshot(number(round)())(ctx); !errors.Is(err, want) {
			t.Errorf("round %d: %v", round, err)
		}
		cancel()
	}
	check(t, s.Close())
	o.Create = false
	s, state := open(t, o)
	defer s.Close()
	if got := contents(t, s)["k"]; got != "0" || state != "0" {
		t.Errorf("got %q with the state %q", got, state)
	}
}

// BenchmarkFolder reports the largest that the folder of a store of 8 MB gets under steady changes.
func BenchmarkFolder(b *testing.B) {
	for name, onDisk := range map[string]bool{"memory": false, "disk": true} {
		b.Run(name, func(b *testing.B) {
			dir, value, largest := b.TempDir(), make([]byte, 1000), 0
			s, _, err := Open(b.Context(), Options{Dir: dir, OnDisk: onDisk, Persist: true, Create: true})
			check(b, err)
			defer s.Close()
			for round := 0; b.Loop(); round++ {
				check(b, s.Update(func(batch Batch) {
					for range 1000 {
						batch.Set(fmt.Append(nil, rand.IntN(8000)), value)
					}
				}, number(round)))
				if round%20 == 0 {
					check(b, s.Snapshot(number(round)())(b.Context()))
					largest = max(largest, folderSize(b, dir))
				}
			}
			b.ReportMetric(float64(largest)/1e6, "MB")
		})
	}
}

func TestPrefetchTakesAnyKeysAndChangesNoResult(t *testing.T) {
	onBothStorages(t, func(t *testing.T, o Options) {
		s, _ := open(t, o)
		defer s.Close()
		key := func(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }
		// Every other key is there, with a value of up to several chunks.
		value := func(n int) []byte { return bytes.Repeat(key(n), (1-n%2)*(1+n%1000/998*3000)) }
		const keys = 2*prefetchFrom + 100
		check(t, s.Update(func(b Batch) {
			for n := 0; n < keys; n += 2 {
				b.Set(key(n), value(n))
			}
		}, number(1)))
		v := s.View()
		defer v.Close()
		for n := range keys {
			asked := 0
			v.Prefetch(func(yield func([]byte) bool) {
				for asked = 1; yield(key(n + asked - 1)); asked++ {
				}
			})
			if got := v.Get(key(n)); !bytes.Equal(got, value(n)) || (asked == PrefetchKeys) == o.OnDisk {
				t.Fatalf("key %d: got %.20q, after a prefetch of %d keys", n, got, asked)
			}
		}
	})
}
