package playground

import (
	"crypto/rand"
	"io/fs"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/garnish/garnish/internal/kafka"
)

func TestStorageIsBoundedBySizeAndNotByAge(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	listener := must(listenForKafka("127.0.0.1:0", slog.Default()))
	broker := must(startBroker(listener, dir))
	defer broker.Close()
	cluster := must(kafka.NewCluster(kafka.Settings{Brokers: []string{listener.Addr().String()}}))
	defer cluster.Close()
	must(cluster.EnsureTopic(ctx, "example", 1, exampleTopicConfigs))
	must(cluster.EnsureTopic(ctx, "own", 1, nil))
	must(cluster.EnsureTopic(ctx, "designs", 1, map[string]string{"cleanup.policy": "compact"}))
	client := must(cluster.Client(kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression())))
	defer client.Close()

	must(client.ProduceSync(ctx, &kgo.Record{Topic: "designs", Key: []byte("k"), Value: []byte("v"), Timestamp: time.Now().AddDate(-1, 0, 0)}).First())
	value := make([]byte, 512<<10)
	_, _ = rand.Read(value)
	for topic, megabytes := range map[string]int{"example": 40, "own": partitionBytes>>20 + 40} {
		for range 2 * megabytes {
			must(client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: value}).First())
		}
	}
	broker.ApplyRetention()

	var size int64
	if err := filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil {
			size += file.Size()
		}
		return err
	}); err != nil || size > partitionBytes+16<<20 {
		t.Errorf("%d MiB are on disk (%v)", size>>20, err)
	}
	if start := must(cluster.Extent(ctx, "designs")).Starts[0]; start != 0 {
		t.Error("a record of a compacted topic expired")
	}
}
