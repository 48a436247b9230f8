package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/process"
)

// cluster is the one broker that every system of a workload runs against.
type cluster struct {
	address string
	client  *kgo.Client
	admin   *kadm.Client
	stop    func() error
	jvm     *process.Process  // nil for the embedded broker
	tables  map[[2]int]string // the table topic for a number of rows and partitions
}

type topic struct {
	name string
	id   [16]byte
}

func startCluster(ctx context.Context, embedded bool) (*cluster, error) {
	c := &cluster{tables: map[[2]int]string{}}
	if embedded {
		fake, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			return nil, err
		}
		c.address, c.stop = fake.ListenAddrs()[0], func() error { fake.Close(); return nil }
	} else {
		b, err := broker.Start(ctx, broker.Options{Tuned: true})
		if err != nil {
			return nil, err
		}
		c.address, c.stop, c.jvm = b.Address, b.Close, b.Process()
	}
	var err error
	if c.client, err = c.newClient(kgo.ProducerLinger(0)); err != nil {
		return nil, errors.Join(err, c.stop())
	}
	c.admin = kadm.NewClient(c.client)
	return c, nil
}

func (c *cluster) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(c.address), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200*time.Millisecond))...)
}

func (c *cluster) close() error {
	c.client.Close()
	return c.stop()
}

func (c *cluster) createTopic(ctx context.Context, name string, partitions int) (topic, error) {
	created, err := c.admin.CreateTopic(ctx, int32(partitions), 1, nil, name)
	if err != nil {
		return topic{}, fmt.Errorf("create %s: %w", name, err)
	}
	for { // until each partition has its leader
		if _, err := c.written(ctx, name); err == nil {
			return topic{name, created.ID}, nil
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return topic{}, err
		}
	}
}

// written counts what is committed to a topic, and any transaction markers, without the cost of reading it.
func (c *cluster) written(ctx context.Context, name string) (int, error) {
	ends, err := c.admin.ListCommittedOffsets(ctx, name)
	if err = errors.Join(err, ends.Error()); err != nil {
		return 0, err
	}
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	return total, nil
}

// table gives a topic with this many rows, written on first use.
func (c *cluster) table(ctx context.Context, rows, partitions int) (string, error) {
	if name, ok := c.tables[[2]int{rows, partitions}]; ok {
		return name, nil
	}
	created, err := c.createTopic(ctx, fmt.Sprintf("rows-%d-%d", rows, partitions), partitions)
	if err != nil {
		return "", err
	}
	batches := encodeBatches(0, rows, partitions, func(row int) ([]byte, []byte) { return appendInstance(nil, row), rowValue(row) })
	if err := c.send(ctx, created, batches); err != nil {
		return "", err
	}
	c.tables[[2]int{rows, partitions}] = created.name
	return created.name, nil
}

// erase deletes the topics of one trial, the systems' internal ones too.
func (c *cluster) erase(ctx context.Context, trial string) error {
	topics, err := c.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.Contains(name, trial) })
	c.client.PurgeTopicsFromClient(names...)
	_, err = c.admin.DeleteTopics(ctx, names...)
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
