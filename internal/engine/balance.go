package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicBalancer is a cooperative, sticky balancer that spreads each topic evenly. The client's own
// evens out only the total, so one instance could get a whole partitioned table, or every partition
// that waits for a service, while another gets the cheap source.
type topicBalancer struct{ kgo.GroupBalancer }

func newTopicBalancer() topicBalancer { return topicBalancer{kgo.CooperativeStickyBalancer()} }

func (t topicBalancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(t, members)
	if err != nil {
		return nil, nil, err
	}
	return balancer, balancer.MemberTopics(), nil
}

// claim is one member's part of one topic.
type claim struct {
	member     int
	generation int32
	partitions []int32
}

func (topicBalancer) Balance(b *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	result := b.NewPlan()
	load := make([]int, len(b.Members()))
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		var claims []*claim
		for i := range load {
			_, meta := b.MemberAt(i)
			if !slices.Contains(meta.Topics, topic) {
				continue
			}
			c := &claim{member: i, generation: meta.Generation}
			for _, owned := range meta.OwnedPartitions {
				if owned.Topic == topic {
					c.partitions = append(c.partitions, owned.Partitions...)
				}
			}
			claims = append(claims, c)
		}
		spread(claims, int(topics[topic]), load)
		for _, c := range claims {
			if member, _ := b.MemberAt(c.member); len(c.partitions) > 0 {
				result.AddPartitions(member, topic, c.partitions)
				load[c.member] += len(c.partitions)
			}
		}
	}
	result.AdjustCooperative(b)
	return result
}

// spread changes the claims, as little as it can, into shares that differ by one at most.
func spread(claims []*claim, partitions int, load []int) {
	taken := make([]bool, partitions)
	// Of two claims on a partition, the newer is the true one.
	slices.SortStableFunc(claims, func(a, b *claim) int { return cmp.Compare(b.generation, a.generation) })
	for _, c := range claims {
		c.partitions = slices.DeleteFunc(c.partitions, func(id int32) bool {
			if id < 0 || int(id) >= partitions || taken[id] {
				return true
			}
			taken[id] = true
			return false
		})
	}
	slices.SortStableFunc(claims, func(a, b *claim) int {
		return cmp.Or(cmp.Compare(len(b.partitions), len(a.partitions)), cmp.Compare(load[a.member], load[b.member]))
	})
	share := func(rank int) int { return (partitions + len(claims) - 1 - rank) / len(claims) }
	for rank, c := range claims {
		slices.Sort(c.partitions)
		kept := min(len(c.partitions), share(rank))
		for _, id := range c.partitions[kept:] {
			taken[id] = false
		}
		c.partitions = c.partitions[:kept]
	}
	next := int32(0)
	for rank, c := range claims {
		for ; len(c.partitions) < share(rank); next++ {
			if !taken[next] {
				c.partitions = append(c.partitions, next)
			}
		}
	}
}
