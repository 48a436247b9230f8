//go:build kafka && unix

package incidents_test

import (
	"slices"
	"syscall"

	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/harness"
)

func unreplicatedSink(s *scene) {
	const warned = "replication factor of 1"
	if checked := harness.Run(s.t, 0, s.command(once+chain(), "check", "--connect")).Stdout(); hasLine(checked, warned) {
		s.t.Errorf("a sink that will have three replicas gets: %s", checked)
	}
	_, err := s.Admin.CreateTopic(s.t.Context(), 1, 1, nil, s.out)
	s.ok(err)
	s.Partition(s.out, 0)
	s.deploy(once + chain())
	s.contains(s.awaitWarning("unreplicated-transactions"), s.out)
	s.contains(harness.Run(s.t, 0, s.command(once+chain(), "check", "--connect")).Stdout(), warned, s.out)
}

func tooFewReplicas(s *scene) {
	s.CreateTopic(s.out, 1, "min.insync.replicas=3")
	s.deploy(chain())
	s.send(0, 5)
	s.awaitNoLag()
	sink := s.Partition(s.out, 0)
	follower := s.site.brokers.Node(sink.Replicas[slices.IndexFunc(sink.Replicas, func(id int32) bool { return id != sink.Leader })])
	follower.Stop()
	s.send(5, 10)
	s.awaitWaiting("topic '" + s.out + "' takes no writes, since partition 0 has 2 of the 3 in-sync replicas")
	s.ok(follower.Resume(s.t.Context()))
	s.api.AwaitState(s.name, engine.Running)
	s.awaitNoLag()
	s.wantNumbers(0, 10)
	s.AwaitInSync(len(s.site.brokers))
}

// whileKafkaHangs freezes every broker for as long as work takes.
func (s *scene) whileKafkaHangs(work func()) {
	for _, p := range s.site.kafkaProcesses() {
		p.Signal(syscall.SIGSTOP)
		defer p.Signal(syscall.SIGCONT)
	}
	work()
}

func kafkaIsSilent(s *scene) {
	s.deploy(once + chain())
	s.send(0, 5)
	s.awaitNoLag()
	s.whileKafkaHangs(func() {
		s.awaitWarning("stale-figures")
		s.console.AwaitLog("Kafka client: ")
	})
	s.AwaitInSync(len(s.site.brokers))
	s.send(5, 10)
	s.wantNumbers(0, 10)
}

func lastCommitFails(s *scene) {
	s.send(0, 5)
	g := harness.Start(s.t, s.command("properties: {commit.interval.ms: 600000}\n"+chain(), "run"))
	s.Await(s.out, 5)
	s.whileKafkaHangs(func() {
		if status := g.Process.Stop(harness.Patience); status != 1 {
			s.t.Errorf("the exit status is %d", status)
		}
	})
	s.contains(g.Stderr(), "were not committed")
}
