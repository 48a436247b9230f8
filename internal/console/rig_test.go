package console

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/garnish/garnish/internal/config"
	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/test/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a broker for any number of consoles.
type rig struct {
	*harness.Kafka
	t       *testing.T
	broker  *kfake.Cluster
	cluster *kafka.Cluster
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second), kfake.DefaultNumPartitions(1), kfake.SeedTopics(2, "in", "rows")))
	t.Cleanup(broker.Close)
	cluster := must(kafka.NewCluster(kafka.Settings{Brokers: broker.ListenAddrs()}))
	t.Cleanup(cluster.Close)
	return &rig{Kafka: harness.Connect(t, broker.ListenAddrs()[0]), t: t, broker: broker, cluster: cluster}
}

// started is a console that runs until stop, or the end of the test.
type started struct {
	*Console
	t    *testing.T
	stop func()
}

func (r *rig) options(dataDir string) Options {
	cfg := config.Default()
	cfg.DataDir = dataDir
	return Options{Config: cfg, Cluster: r.cluster, Log: slog.New(slog.NewTextHandler(r.t.Output(), nil))}
}

func (r *rig) start(options Options) started {
	c := must(New(options))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- c.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(stop)
	harness.Eventually(r.t, "the console to be ready", func() bool { return c.Ready() == nil })
	return started{c, r.t, stop}
}

func (r *rig) console() started { return r.start(r.options(r.t.TempDir())) }

func (c started) deploy(design string) {
	saved := must(c.Save(c.t.Context(), "", []byte(design), Precondition{}))
	must(c.Deploy(c.t.Context(), saved.Name))
}

func (c started) await(name, what string, holds func(*Stream) bool) (stream *Stream) {
	c.t.Helper()
	harness.Eventually(c.t, what, func() bool {
		stream = must(c.Stream(c.t.Context(), name))
		return holds(stream)
	})
	return stream
}

func (c started) awaitState(name string, state engine.State) *Stream {
	c.t.Helper()
	return c.await(name, string(state), func(s *Stream) bool { return s.State == state })
}

func wantRefusal(t *testing.T, err error, reason Reason, part string) {
	t.Helper()
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Reason != reason || !strings.Contains(refusal.Message, part) {
		t.Errorf("got %v, want a refusal (%d) with %q", err, reason, part)
	}
}
