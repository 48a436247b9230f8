package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// longFetchWait is how long a broker may hold one of AwaitRecords' fetches. It is well under the
// minute after which proxies commonly cut a silent connection.
const longFetchWait = 20 * time.Second

var errStirred = errors.New("the broker had something to say")

// AwaitRecords waits, at little cost, for as long as the partitions have nothing to read from the
// given offsets on; a negative offset is the start. It returns at any doubt too, such as a moved
// leader or an outage, and leaves the rest to a consumer. It occupies the client's connections for
// fetching, so the client must have paused these topics.
func (c *Cluster) AwaitRecords(ctx context.Context, client *kgo.Client, from map[string]map[int32]int64) {
	requests, err := c.longFetches(ctx, from)
	if err != nil {
		return
	}
	leaders, ctx := errgroup.WithContext(ctx)
	for leader, request := range requests {
		leaders.Go(func() error {
			for {
				sent := time.Now()
				response, err := request.RequestWith(ctx, client.Broker(int(leader)))
				if err != nil || time.Since(sent) < longFetchWait/2 || !isSilence(response) {
					return errStirred
				}
			}
		})
	}
	_ = leaders.Wait() // always errStirred
}

// longFetches has one request for each leader.
func (c *Cluster) longFetches(ctx context.Context, from map[string]map[int32]int64) (map[int32]*kmsg.FetchRequest, error) {
	requests := map[int32]*kmsg.FetchRequest{}
	return requests, c.ask(ctx, func(ctx context.Context) error {
		for name, offsets := range from {
			topics, err := c.admin.ListTopicsWithInternal(ctx, name)
			starts, startErr := c.admin.ListStartOffsets(ctx, name)
			if err := cmp.Or(err, startErr, topics.Error(), starts.Error()); err != nil {
				return err
			}
			byLeader := map[int32][]kmsg.FetchRequestTopicPartition{}
			for partition, offset := range offsets {
				details, exists := topics[name].Partitions[partition]
				if !exists {
					return errStirred
				}
				wanted := kmsg.NewFetchRequestTopicPartition()
				wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, max(offset, starts[name][partition].Offset), 1
				byLeader[details.Leader] = append(byLeader[details.Leader], wanted)
			}
			for leader, wanted := range byLeader {
				if requests[leader] == nil {
					request := kmsg.NewPtrFetchRequest()
					request.IsolationLevel, request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, 1, 1, int32(longFetchWait.Milliseconds())
					requests[leader] = request
				}
				requests[leader].Topics = append(requests[leader].Topics, kmsg.FetchRequestTopic{Topic: name, TopicID: topics[name].ID, Partitions: wanted})
			}
		}
		return nil
	})
}

func isSilence(response *kmsg.FetchResponse) bool {
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 || len(p.RecordBatches) > 0 {
				return false
			}
		}
	}
	return response.ErrorCode == 0
}
