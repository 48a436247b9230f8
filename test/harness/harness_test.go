//go:build kafka

package harness_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/test/harness"
)

// The suites' verdicts rest on Read, so it must see what is committed and nothing else.
func TestReadSkipsAbortedRecords(t *testing.T) {
	k := harness.Shared(t)
	topic := k.Topic("read", 2)
	k.Produce(topic, &kgo.Record{Value: []byte("plain")})
	producer := k.Client(kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		if err := producer.ProduceSync(t.Context(), &kgo.Record{Value: []byte("in a transaction")}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if err := producer.EndTransaction(t.Context(), end); err != nil {
			t.Fatal(err)
		}
	}
	k.Produce(topic, &kgo.Record{Value: []byte("last")})
	k.Await(topic, 3)
	if got := k.Read(topic); len(got) != 3 || string(got[2].Value) != "last" {
		t.Errorf("read %d records, want the 3 that were committed", len(got))
	}
}

func TestProxyCutsAndMends(t *testing.T) {
	proxy := harness.StartProxy(t, harness.Shared(t).Brokers)
	answers := func() bool {
		client, err := kgo.NewClient(kgo.SeedBrokers(proxy.Address))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		return client.Ping(ctx) == nil
	}
	proxy.Cut()
	if answers() {
		t.Error("a cut proxy let a request through")
	}
	proxy.Mend()
	if !answers() {
		t.Error("a mended proxy let nothing through")
	}
}
