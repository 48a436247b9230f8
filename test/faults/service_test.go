//go:build kafka && unix

package faults

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/garnish/garnish/test/harness"
)

// outage lets the service misbehave until the stream is WAITING and has probed a few times.
func outage(name string, b behaviour) fault {
	return fault{name, func(s *scene) {
		log := s.running[0].Stderr
		before := len(log())
		s.scorer.set(b)
		s.sendMixed(200)
		s.eventually("WAITING", func() bool { return strings.Contains(log()[before:], "WAITING") })
		s.awaitCalls(s.scorer.allCalls() + 2)
		s.scorer.set(unevenly)
		s.eventually("RUNNING", func() bool { return strings.LastIndex(log(), "RUNNING") > strings.LastIndex(log(), "WAITING") })
	}}
}

func TestOutagesMakeNoDeadLetters(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 3)
		s.ask["timeout"] = "1s"
		s.scorer.set(unevenly)
		s.join()
		flapping := fault{"flapping", func(s *scene) {
			period := time.Duration(300+s.dice.IntN(2500)) * time.Millisecond
			s.scorer.set(flap(period, []behaviour{status(503), hang, reset}[s.dice.IntN(3)]))
			for end := time.Now().Add(3 * period); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
				s.sendMixed(20)
			}
			s.scorer.set(unevenly)
		}}
		s.suffer(rounds(15), outage("hanging", hang), outage("resetting", reset), outage("dripping", drip), outage("503", status(503)), flapping)
		s.reconcile(false)
	})
}

func TestHeldRecordsAreHandedOverUnfinished(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 2)
		s.ask["timeout"] = "500ms"
		s.scorer.set(status(503))
		s.sendMixed(300)
		s.start("").AwaitLog("WAITING")
		s.join().AwaitLog("WAITING")
		s.takeOne().Stop()
		s.scorer.set(answer)
		s.reconcile(false)
	})
}

func TestRecordThatAlwaysGets500DoesNotHoldTheStream(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		for name, concurrency := range map[string]int{"one at a time": 1, "side by side": 32} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, harness.Shared(t), guarantee, 1)
				s.ask["timeout"], s.ask["concurrency"] = "2s", concurrency
				s.send(1, indigestible, 0)
				s.send(300, scored, 0)
				s.send(1, indigestible, 0)
				s.start("")
				for _, r := range s.reconcile(false) {
					s.wantWords(header(r, "garnish-error"), "service 'risk': answered 500")
				}
			})
		}
	})
}

func TestSlowPartitionDoesNotHoldUpTheOthers(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s, gate := newScene(t, harness.Shared(t), guarantee, 3), make(chan struct{})
		s.scorer.set(only(func(p payment) bool { return p.ID < 3000 }, until(gate)))
		s.send(3000, scored, 0)
		s.start("")
		s.awaitCalls(8)
		s.send(500, scored, 1)
		s.send(500, scored, 2)
		s.awaitCommitted(s.in, map[int32]int64{1: 500, 2: 500})
		close(gate)
		s.reconcile(false)
	})
}

func TestTwentySecondCallsCauseNoRebalance(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 1)
		s.properties["session.timeout.ms"], s.properties["max.poll.interval.ms"] = 8000, 8000
		s.scorer.set(only(func(p payment) bool { return p.ID < 8 }, func(w http.ResponseWriter, r *http.Request, p payment) {
			time.Sleep(20 * time.Second)
			answer(w, r, p)
		}))
		s.send(500, scored, 0)
		g := s.start("")
		s.reconcile(false)
		if n := strings.Count(g.Stderr(), "partitions assigned"); n != 1 || s.scorer.allCalls() != 500 {
			t.Errorf("%d assignments and %d calls, want 1 and 500", n, s.scorer.allCalls())
		}
	})
}

func TestCacheSharesAnswersButNotFailures(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 3)
		s.ask["cache-ttl"], s.ask["request"] = "1h", `{"id": value.id % 5, "fate": value.fate}`
		s.ask["answer-mapping"] = `{"score": value.id - value.id % 5 + answer.score}`
		s.scorer.set(unevenly)
		for partition, n := range []int{200, 200, 100} {
			s.send(n, scored, int32(partition))
		}
		s.start("")
		s.awaitTheEnd()
		if n := s.scorer.allCalls(); n != 5 {
			t.Errorf("%d calls for 5 requests", n)
		}
		for range 2 {
			s.send(5, refused, 0)
			s.awaitTheEnd()
		}
		if n := s.scorer.allCalls(); n != 15 {
			t.Errorf("%d calls, want 10 more for 5 failing requests that were asked twice", n)
		}
		s.reconcile(false)
	})
}

// Were each record to wait for its timeout, this would take 500 s, which is longer than the harness waits.
func TestFallbackDoesNotCostATimeoutEachAndEndsWithTheOutage(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Shared(t), atLeastOnce, 1)
	s.ask["timeout"], s.ask["on-failure"], s.ask["fallback-answer"] = "2s", "fallback", object{"score": -1}
	s.scorer.set(hang)
	s.send(2000, scored, 0)
	s.start("")
	for _, r := range s.kafka.Await(s.out, 2000) {
		if header(r, "garnish-fallback") != "ask" || !strings.HasSuffix(string(r.Value), `"risk":{"score":-1}}`) {
			t.Fatalf("%s has the headers %v", r.Value, r.Headers)
		}
	}
	s.scorer.set(answer)
	s.eventually("a real answer", func() bool {
		s.send(1, scored, 0)
		s.awaitTheEnd()
		for _, r := range s.kafka.Read(s.out) {
			if header(r, "garnish-fallback") == "" {
				return true
			}
		}
		return false
	})
}

func TestRateLimitAndRetryAfterSpareTheService(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Shared(t), atLeastOnce, 3)
	s.settings["garnish.services.risk.rate-limit"], s.ask["timeout"], s.ask["on-outage"] = "20", "2s", "give-up"
	s.scorer.set(only(func(p payment) bool { return p.ID == 0 && s.scorer.callsFor(0) == 1 }, func(w http.ResponseWriter, _ *http.Request, _ payment) {
		w.Header().Set("Retry-After", "3")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	s.send(1, scored, 0)
	s.start("")
	began := time.Now()
	s.awaitCalls(1)
	for partition := range int32(3) {
		s.send(20, scored, partition)
	}
	s.awaitCalls(62)
	// Load can only make this longer: 3 s of pause, and then 60 attempts at 20 a second.
	if took := time.Since(began); took < 5500*time.Millisecond {
		t.Errorf("62 attempts took only %v", took)
	}
	s.reconcile(false)
}

func TestDeadLettersAreReplayed(t *testing.T) {
	underBothGuarantees(t, func(t *testing.T, guarantee string) {
		s := newScene(t, harness.Shared(t), guarantee, 1)
		s.scorer.set(only(func(p payment) bool { return p.ID >= 20 }, status(422)))
		s.send(30, scored, 0)
		s.start("")
		s.kafka.Await(s.deadLetters(), 10)
		s.takeOne().Stop()

		s.scorer.set(answer)
		s.in, s.name = s.deadLetters(), s.name+"-replay"
		for range 2 {
			s.start("", "--until-end")
			if code := s.takeOne().Wait(); code != 0 {
				t.Fatalf("exit code %d", code)
			}
		}
		s.account(false)
	})
}
