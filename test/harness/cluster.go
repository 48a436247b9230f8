package harness

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/garnish/garnish/test/broker"
)

// StartCluster starts three brokers of the test's own, with three replicas of each topic.
func StartCluster(tb testing.TB, opts broker.Options) (broker.Cluster, *Kafka) {
	tb.Helper()
	cluster, err := broker.StartCluster(tb.Context(), 3, opts)
	must(tb, err)
	tb.Cleanup(func() { must(tb, cluster.Close()) })
	k := Connect(tb, cluster.Addresses())
	k.AwaitInSync(len(cluster))
	return cluster, k
}

// AwaitInSync waits until this many brokers are up, and every replica of every topic is in sync.
func (k *Kafka) AwaitInSync(brokers int) {
	k.tb.Helper()
	Eventually(k.tb, "all replicas to be in sync", func() bool {
		metadata, err := k.Admin.Metadata(k.tb.Context())
		inSync := err == nil && len(metadata.Brokers) == brokers
		metadata.Topics.EachPartition(func(p kadm.PartitionDetail) { inSync = inSync && len(p.ISR) == len(p.Replicas) })
		return inSync
	})
}

// Partition waits until a partition has a leader, and describes it.
func (k *Kafka) Partition(topic string, id int32) (partition kadm.PartitionDetail) {
	k.tb.Helper()
	Eventually(k.tb, "a leader for "+topic, func() bool {
		topics, err := k.Admin.ListTopics(k.tb.Context(), topic)
		partition = topics[topic].Partitions[id]
		return err == nil && partition.Err == nil && len(partition.Replicas) > 0 && partition.Leader >= 0
	})
	return partition
}

// Reassign moves a partition to these brokers, and waits until it is there.
func (k *Kafka) Reassign(topic string, id int32, brokers []int32) {
	k.tb.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign(topic, id, brokers)
	Eventually(k.tb, "the controller to take a reassignment", func() bool {
		response, err := k.Admin.AlterPartitionAssignments(k.tb.Context(), request)
		return err == nil && response.Error() == nil
	})
	Eventually(k.tb, "a reassignment to end", func() bool {
		partition := k.Partition(topic, id)
		return slices.Equal(partition.Replicas, brokers) && len(partition.ISR) == len(brokers)
	})
}

// Grow gives a topic this many partitions, and waits until Produce can write to them.
func (k *Kafka) Grow(topic string, partitions int32) {
	k.tb.Helper()
	response, err := k.Admin.UpdatePartitions(k.tb.Context(), int(partitions), topic)
	must(k.tb, err)
	must(k.tb, response.Error())
	k.Partition(topic, partitions-1)
	// The client learns of the new partitions when it next meets the topic. Only Produce makes it keep one.
	Eventually(k.tb, "the new partitions of "+topic, func() bool {
		k.client.ForceMetadataRefresh()
		first, _, _ := k.client.PartitionLeader(topic, 0)
		last, _, _ := k.client.PartitionLeader(topic, partitions-1)
		return first < 0 || last >= 0
	})
}

// Delete deletes a topic, and waits until no broker knows it.
func (k *Kafka) Delete(topic string) {
	k.tb.Helper()
	_, err := k.Admin.DeleteTopic(k.tb.Context(), topic)
	must(k.tb, err)
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	Eventually(k.tb, "the brokers to forget "+topic, func() bool {
		return !slices.ContainsFunc(k.client.DiscoveredBrokers(), func(b *kgo.Broker) bool {
			response, err := request.RequestWith(k.tb.Context(), b)
			return err == nil && response.Topics[0].ErrorCode == 0
		})
	})
}

// Recreate deletes a topic, and creates an empty one of its name.
func (k *Kafka) Recreate(topic string, partitions int32) {
	k.tb.Helper()
	k.Delete(topic)
	k.CreateTopic(topic, partitions)
}
