package service

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// A record is blamed after blameTrials trials with blameEvidence failed attempts between
	// them. An attempt that uses up the whole timeout counts as timeoutEvidence.
	blameTrials     = 2
	blameEvidence   = 12
	timeoutEvidence = 3
	// doubtTrials is how many of every record's failed trials one doubt cancels.
	doubtTrials = 2
	// maxBlamedUnseen is how many records may be blamed on the word of the witness alone.
	maxBlamedUnseen = 10
)

// holding keeps a node's records through an outage, and tells an outage from a record that
// the service cannot digest.
//
// A call that ends in an outage leaves its record held. If nothing was answered while that
// call ran, the service is down, and new records are held too, unsent. One held record at a
// time is let out as a probe, a different one each time. An answer releases every record
// that was held before the answered call began.
//
// A released record that had failed gets a trial: a whole call, begun just after an answer.
// One failed trial proves nothing, since a flapping service fails in just that way, and
// believing it would send a window of records to the dead letters at each flap. So failed
// trials add up to evidence, and a record is blamed only on its next release, when an answer
// has followed the last of them. There is doubt whenever the service fails a request that
// nothing speaks against, or answers one that had failed a trial. Doubt cancels trials faster
// than flapping adds them, but not all at once, or a service that drops one call in ten would
// shield a bad record for ever. A refused connection and a 429 are doubt, never evidence.
// A service that fails at random has calm spells too, so the record's trials must also be
// more than chance explains.
//
// Output is in order, so the other records soon run out behind the failing one, and there
// would be no answers left to compare it with. The witness, the latest answered request, is
// then asked again. But a cache in front of a dead service would answer the witness and
// nothing else. So it speaks only against a record that a later one has overtaken, or when
// very few are held.
type holding struct {
	mu sync.Mutex
	// clock ticks as calls begin and end, to put them in order.
	clock      uint64
	lastAnswer uint64
	// overtaking is when the latest-begun call began of those that brought a record its answer.
	overtaking uint64
	down       *Failure
	held       list.List // of *asking, the longest without a probe first

	probeDue bool
	// prober is out on a probe, and keeps its place among the held.
	prober      *asking
	waits       backoff
	witness     *question
	witnessLast bool

	doubts       int
	blamedUnseen int
	chance       chance
}

// asking is one record on its way to an answer.
type asking struct {
	question *question
	// firstSent is 0 until the record has been sent.
	firstSent, heldAt uint64
	place             *list.Element
	orders            chan order
	// failure is the latest, and nil until there is one.
	failure *Failure
	// trials and evidence stand against the record, after the first doubts doubts.
	trials, evidence, doubts int
	// failedTrials counts the cancelled ones too.
	failedTrials int
}

// weigh cancels trials for the doubts that have arisen since it was last called.
func (a *asking) weigh(doubts int) {
	if left := max(0, a.trials-doubtTrials*(doubts-a.doubts)); left < a.trials {
		a.trials, a.evidence = left, a.evidence*left/a.trials
	}
	a.doubts = doubts
}

// order is what a record does next.
type order struct {
	how persistence
	// witness is sent in place of the record's own question.
	witness *question
	blamed  bool
}

func (c *Caller) askUntilBack(ctx context.Context, q *question, turn Turn) (Answer, error) {
	h, a := c.holding, &asking{question: q}
	var next order
	held := h.holdIfDown(a)
	if held {
		turn.Park()
	}
	for {
		if held {
			select {
			case next = <-a.orders:
			case <-ctx.Done():
				h.forget(a)
				return Answer{}, ctx.Err()
			}
			if next.blamed {
				return Answer{}, a.failure
			}
		}
		if err := c.enter(ctx, turn); err != nil {
			h.forget(a)
			return Answer{}, err
		}
		var (
			answer Answer
			err    error
		)
		began, sent := h.begin(a, next)
		if held = sent == nil; !held {
			answer, err = c.call(ctx, sent, next.how)
			held = h.end(a, next, began, err)
		}
		c.leave(turn)
		if !held {
			return answer, err
		}
	}
}

func (h *holding) outage() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down == nil || h.held.Len() == 0 {
		return nil
	}
	return h.down
}

func (h *holding) holdIfDown(a *asking) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down != nil {
		h.hold(a)
	}
	return h.down != nil
}

// begin returns what to send, or nil if the service went down while the record awaited its turn.
func (h *holding) begin(a *asking, o order) (began uint64, sent *question) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down != nil && o.how != probing {
		h.hold(a)
		return 0, nil
	}
	h.clock++
	if o.witness != nil {
		return h.clock, o.witness
	}
	if a.firstSent == 0 {
		a.firstSent = h.clock
	}
	a.weigh(h.doubts)
	return h.clock, a.question
}

// end takes in a call's result, and reports whether the record still waits for an order.
func (h *holding) end(a *asking, o order, began uint64, err error) (held bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.scheduleProbe()
	h.clock++
	if o.how == probing {
		h.prober = nil
	}
	outage := asOutage(err)
	if outage == nil && o.witness == nil {
		h.remove(a)
	}
	switch {
	case outage != nil:
		h.failed(a, o, began, outage)
	case err == nil:
		h.answered(a, o, began)
	case !errors.As(err, new(*Failure)):
		// Cut short, which says nothing.
	case o.witness != nil:
		h.witness = nil
	default:
		// The service refused this record, which says nothing of the others: try the next soon.
		h.waits = backoff{}
	}
	return o.witness != nil || outage != nil
}

func (h *holding) failed(a *asking, o order, began uint64, outage *Failure) {
	if h.lastAnswer < began {
		h.down = outage
	}
	switch {
	case o.how == probing && (o.witness != nil || a.failure == nil), outage.evidence == 0:
		h.doubt()
	case o.how == thorough:
		a.failedTrials++
		a.trials++
		a.evidence += outage.evidence
	}
	if o.witness == nil {
		a.failure = outage
		h.hold(a)
	}
}

func (h *holding) answered(a *asking, o order, began uint64) {
	h.lastAnswer, h.down, h.waits, h.witnessLast = h.clock, nil, backoff{}, false
	if o.witness == nil {
		h.witness, h.overtaking, h.blamedUnseen = a.question, max(h.overtaking, began), 0
		if a.failedTrials > 0 {
			h.doubt()
		}
		if a.failure != nil {
			h.chance.acquit(a.failedTrials)
		}
	}
	few := h.fewAreHeld()
	for place := h.held.Front(); place != nil; {
		other := place.Value.(*asking)
		place = place.Next()
		switch {
		case other == h.prober:
		case other.failure == nil:
			h.release(other, order{how: usual})
		case other.heldAt > began, o.witness != nil && !few && !h.overtook(other):
		case h.isToBlame(other):
			h.blamedUnseen++
			h.release(other, order{blamed: true})
		default:
			h.release(other, order{how: thorough})
		}
	}
}

func (h *holding) isToBlame(a *asking) bool {
	a.weigh(h.doubts)
	return a.trials >= blameTrials && a.evidence >= blameEvidence && !h.chance.explains(a.failedTrials)
}

func (h *holding) doubt() {
	h.doubts++
	h.chance.doubt()
}

func (h *holding) overtook(a *asking) bool { return h.overtaking > a.firstSent }

func (h *holding) fewAreHeld() bool { return h.held.Len()+h.blamedUnseen <= maxBlamedUnseen }

func (h *holding) hold(a *asking) {
	if a.orders == nil {
		a.orders = make(chan order, 1)
	}
	if a.place == nil {
		a.place = h.held.PushBack(a)
	}
	a.heldAt = h.clock
	h.scheduleProbe()
}

func (h *holding) release(a *asking, o order) {
	h.remove(a)
	a.orders <- o
}

func (h *holding) remove(a *asking) {
	if a.place != nil {
		h.held.Remove(a.place)
		a.place = nil
	}
}

// forget drops a record whose work was cut short.
func (h *holding) forget(a *asking) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(a)
	if h.prober == a {
		h.prober = nil
		h.scheduleProbe()
	}
}

func (h *holding) scheduleProbe() {
	if !h.probeDue && h.prober == nil && h.held.Len() > 0 {
		h.probeDue = true
		time.AfterFunc(h.waits.next(), h.orderProbe)
	}
}

// orderProbe prefers a record that has never failed. When all have, the witness takes every other turn.
func (h *holding) orderProbe() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probeDue = false
	if h.held.Len() == 0 {
		return
	}
	chosen, witnessHelps := h.held.Front().Value.(*asking), h.fewAreHeld()
	for place := h.held.Front(); place != nil; place = place.Next() {
		a := place.Value.(*asking)
		if a.failure == nil {
			chosen, witnessHelps = a, false
			break
		}
		witnessHelps = witnessHelps || h.overtook(a)
	}
	o := order{how: probing}
	if h.witnessLast = witnessHelps && h.witness != nil && !h.witnessLast; h.witnessLast {
		o.witness = h.witness
	} else {
		h.held.MoveToBack(chosen.place)
	}
	h.prober = chosen
	chosen.orders <- o
}
