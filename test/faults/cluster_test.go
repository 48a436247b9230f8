//go:build kafka && unix

package faults

import (
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/harness"
)

// site is three brokers and the streams that run on them.
type site struct {
	t       *testing.T
	dice    *rand.Rand
	brokers broker.Cluster
	kafka   *harness.Kafka
	// Each fault finds the busy streams in the middle of work, and the idle ones with nothing to do.
	busy, idle []*scene
}

// A clusterFault strikes every stream of a site at once.
type clusterFault struct {
	name   string
	strike func(*site)
}

func newSite(t *testing.T) *site {
	c := &site{t: t, dice: dice(t)}
	c.brokers, c.kafka = harness.StartCluster(t, broker.Options{})
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		c.idle = append(c.idle, c.newScene(guarantee))
	}
	return c
}

// newScene gives the stream a client of its own, so that streams can suffer side by side.
func (c *site) newScene(guarantee string) *scene {
	s := newScene(c.t, harness.Connect(c.t, c.kafka.Brokers), guarantee, 3)
	s.dice = rand.New(rand.NewPCG(c.dice.Uint64(), 0))
	s.unsteady, s.properties["session.timeout.ms"], s.properties["commit.interval.ms"] = true, 6000, 500
	s.scorer.set(unevenly)
	return s
}

// sideBySide does work for each scene at once, and ends the test if any of it failed.
func (c *site) sideBySide(scenes []*scene, work func(*scene)) {
	var all sync.WaitGroup
	for _, s := range scenes {
		all.Go(func() { work(s) })
	}
	if all.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *site) all() []*scene { return slices.Concat(c.busy, c.idle) }

func (c *site) suffer(f clusterFault) {
	c.work()
	c.t.Log(f.name)
	f.strike(c)
	c.sideBySide(c.idle, func(s *scene) {
		s.sendMixed(5)
		s.awaitTheEnd()
	})
}

// work returns once every busy stream has taken up new records.
func (c *site) work() { c.sideBySide(c.busy, func(s *scene) { midStream(s) }) }

// finish accounts for every record of every stream.
func (c *site) finish() { c.sideBySide(c.all(), func(s *scene) { s.reconcile(true) }) }

func (c *site) anyScene() *scene { return c.busy[c.dice.IntN(len(c.busy))] }

// anyPartition is one that a busy stream reads or writes.
func (c *site) anyPartition() kadm.PartitionDetail {
	s := c.anyScene()
	return c.kafka.Partition([]string{s.in, s.out}[c.dice.IntN(2)], c.dice.Int32N(2))
}

// without requires that the streams work on while a broker is away, and then brings it back.
func (c *site) without(id int32, end func(*broker.Broker)) {
	end(c.brokers.Node(id))
	c.work()
	if err := c.brokers.Node(id).Resume(c.t.Context()); err != nil {
		c.t.Fatal(err)
	}
	c.kafka.AwaitInSync(len(c.brokers))
}

var (
	leaderKilled = clusterFault{"a leader is killed", func(c *site) {
		c.without(c.anyPartition().Leader, (*broker.Broker).Kill)
	}}
	coordinatorKilled = clusterFault{"a group's coordinator is killed", func(c *site) {
		group, found := "garnish-"+c.anyScene().name, kadm.FindCoordinatorResponse{}
		harness.Eventually(c.t, "a coordinator", func() bool {
			found = c.kafka.Admin.FindGroupCoordinators(c.t.Context(), group)[group]
			return found.Err == nil
		})
		c.without(found.NodeID, (*broker.Broker).Kill)
	}}
	rollingRestart = clusterFault{"a rolling restart", func(c *site) {
		for _, i := range c.dice.Perm(len(c.brokers)) {
			c.without(int32(i+1), (*broker.Broker).Stop)
		}
	}}
	leaderFrozen = clusterFault{"a leader hangs until it is replaced", func(c *site) {
		partition := c.anyPartition()
		frozen := c.brokers.Node(partition.Leader)
		survivor := harness.Connect(c.t, c.brokers.Node(partition.Leader%3+1).Address)
		frozen.Process().Signal(syscall.SIGSTOP)
		harness.Eventually(c.t, "a new leader", func() bool {
			return survivor.Partition(partition.Topic, partition.Partition).Leader != partition.Leader
		})
		frozen.Process().Signal(syscall.SIGCONT)
		c.kafka.AwaitInSync(len(c.brokers))
	}}
	partitionReassigned = clusterFault{"a partition moves off its leader and back", func(c *site) {
		partition := c.anyPartition()
		others := slices.DeleteFunc(slices.Clone(partition.Replicas), func(id int32) bool { return id == partition.Leader })
		c.kafka.Reassign(partition.Topic, partition.Partition, others)
		c.work()
		c.kafka.Reassign(partition.Topic, partition.Partition, append(others, partition.Leader))
	}}
	partitionsAdded = clusterFault{"every source gains a partition", func(c *site) {
		c.sideBySide(c.all(), (*scene).growSource)
	}}
)

func (s *scene) growSource() {
	s.partitions++
	s.kafka.Grow(s.in, s.partitions)
}

func TestClusterFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	c := newSite(t)
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		for _, repartition := range []bool{false, true} {
			s := c.newScene(guarantee)
			s.repartition = repartition
			c.busy = append(c.busy, s)
		}
	}
	c.sideBySide(c.all(), func(s *scene) { s.join() })
	faults := []clusterFault{leaderKilled, coordinatorKilled, rollingRestart, partitionReassigned, partitionsAdded}
	for _, i := range c.dice.Perm(len(faults)) {
		c.suffer(faults[i])
	}
	c.finish()
}
