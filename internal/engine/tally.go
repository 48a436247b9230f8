package engine

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/table"
)

// LatencyBounds are the upper bounds of Latency's buckets, in seconds.
var LatencyBounds = []float64{.001, .0025, .005, .01, .025, .05, .075, .1, .15, .25, .5, 1, 2.5, 5, 10, 30, 60}

// Latency is a histogram of a node's calls.
type Latency struct {
	// Buckets count the calls that took at most the matching one of LatencyBounds.
	Buckets []uint64 `json:"buckets"`
	Count   uint64   `json:"count"`
	// Sum is in seconds.
	Sum float64 `json:"sum"`
}

const keptMisses = 20

// tally collects what the workers count, by index into the plan's nodes.
type tally struct {
	tableNodes, serviceNodes []int

	mu    sync.Mutex
	nodes []NodeStatus
	// misses holds each table's latest distinct missed keys, newest last.
	misses [][][]byte
}

func newTally(p *plan.Plan) *tally {
	t := &tally{misses: make([][][]byte, len(p.Tables))}
	index := map[string]int{}
	for i, node := range p.Nodes {
		index[node.ID] = i
		t.nodes = append(t.nodes, NodeStatus{ID: node.ID})
	}
	for _, use := range p.Tables {
		t.tableNodes = append(t.tableNodes, index[use.Node])
	}
	for _, use := range p.Services {
		t.serviceNodes = append(t.serviceNodes, index[use.Node])
		t.nodes[index[use.Node]].Latency = &Latency{Buckets: make([]uint64, len(LatencyBounds))}
	}
	return t
}

// collect takes over what a walker has counted.
func (t *tally) collect(walker *plan.Walker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	walker.FlushCounts(func(node int, counts plan.Counts) { t.nodes[node].Counts.Add(counts) })
}

func (t *tally) observeCall(service int, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latency, seconds := t.nodes[t.serviceNodes[service]].Latency, took.Seconds()
	latency.Count++
	latency.Sum += seconds
	for i := len(LatencyBounds) - 1; i >= 0 && seconds <= LatencyBounds[i]; i-- {
		latency.Buckets[i]++
	}
}

// noteMiss reuses the oldest key's bytes, so that a stream of misses allocates nothing.
func (t *tally) noteMiss(tableIndex int, key []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	keys := t.misses[tableIndex]
	at := slices.IndexFunc(keys, func(kept []byte) bool { return bytes.Equal(kept, key) })
	if at < 0 && len(keys) == keptMisses {
		at = 0
	}
	var room []byte
	if at >= 0 {
		room = keys[at][:0]
		keys = slices.Delete(keys, at, at+1)
	}
	t.misses[tableIndex] = append(keys, append(room, key...))
}

func (t *tally) snapshot() []NodeStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	nodes := slices.Clone(t.nodes)
	for _, i := range t.serviceNodes {
		latency := *nodes[i].Latency
		latency.Buckets = slices.Clone(latency.Buckets)
		nodes[i].Latency = &latency
	}
	for i, keys := range t.misses {
		node := &nodes[t.tableNodes[i]]
		for _, key := range slices.Backward(keys) {
			node.MissedKeys = append(node.MissedKeys, shorten(table.ShowKey(key)))
		}
	}
	return nodes
}

// shorten keeps a status small, whatever a key holds.
func shorten(key string) string {
	const longest = 200
	if len(key) <= longest {
		return key
	}
	return string(bytes.ToValidUTF8([]byte(key[:longest]), nil)) + "…"
}
