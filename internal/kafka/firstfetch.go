package kafka

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstFetch mends a reader's start. The client takes its partitions on one by one, and may send
// its first fetch with only some. If those are empty, the rest would wait for readerFetchWait.
type firstFetch struct {
	sent atomic.Bool
	// unheard has the partitions that the first fetch may have left out.
	unheard map[int32]bool
}

// OnBrokerWrite notes that the client has begun to fetch.
func (f *firstFetch) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		f.sent.Store(true)
	}
}

// refetchUnheard replaces the fetches in flight by ones with every partition. It does so only
// once, or a broker that is merely slow would never get to answer. Partitions that have brought
// records are left as they are, with the leader epoch that detects a truncation.
func (r *Reader) refetchUnheard() {
	if len(r.first.unheard) == 0 || !r.first.sent.Load() {
		return
	}
	offsets := map[int32]kgo.EpochOffset{}
	for partition := range r.first.unheard {
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: r.positions[partition]}
	}
	r.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{r.topic.Name: offsets})
	r.first.unheard = nil
}
