package plan

// Counts says what became of the records that reached one node.
type Counts struct {
	In           int64 `json:"in"`
	Out          int64 `json:"out"`
	Hit          int64 `json:"hit"`
	Miss         int64 `json:"miss"`
	Fallback     int64 `json:"fallback"`
	DeadLettered int64 `json:"dead-lettered"`
	// Dropped counts records that were filtered out, missed under on-miss: drop,
	// skipped under on-error: skip, or sent to a branch that no node reads.
	Dropped int64 `json:"dropped"`
}

// Add adds more to c.
func (c *Counts) Add(more Counts) {
	c.In += more.In
	c.Out += more.Out
	c.Hit += more.Hit
	c.Miss += more.Miss
	c.Fallback += more.Fallback
	c.DeadLettered += more.DeadLettered
	c.Dropped += more.Dropped
}

// events is what happened to one record at one node.
type events uint8

const (
	entered events = 1 << iota
	left
	written // left for a topic, which holds only if the whole walk succeeds
	hit
	missed
	fellBack
	deadLettered
	dropped
)

// tally is one line of a walk's journal. The journal reaches the counts only when
// the walk ends, so work that is cut short and done again is counted once.
type tally struct {
	node   int32
	events events
}

func (c *Counts) note(e events) {
	count := func(of events) int64 {
		if e&of != 0 {
			return 1
		}
		return 0
	}
	c.In += count(entered)
	c.Out += count(left | written)
	c.Hit += count(hit)
	c.Miss += count(missed)
	c.Fallback += count(fellBack)
	c.DeadLettered += count(deadLettered)
	c.Dropped += count(dropped)
}

// settle moves the journal into the counts, leaving out the events in void.
func (w *Walker) settle(void events) {
	for _, t := range w.journal {
		w.counts[t.node].note(t.events &^ void)
	}
}

// FlushCounts hands over and resets the counts of each node that has any. node indexes Plan.Nodes.
func (w *Walker) FlushCounts(add func(node int, counts Counts)) {
	for i, counts := range w.counts {
		if counts != (Counts{}) {
			add(i, counts)
			w.counts[i] = Counts{}
		}
	}
}
