package kafka_test

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/garnish/garnish/internal/kafka"
)

// closedPort refuses connections. It is the near end of one, so no other test is given it.
func closedPort(t *testing.T) string {
	conn, err := net.Dial("tcp", silentBroker(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// silentBroker takes connections and never answers, as a broker that hangs does.
func silentBroker(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestListedBrokersThatAreSilentOrGoneFailNothing(t *testing.T) {
	fake := startFake(t, kfake.SeedTopics(1, "orders"))
	cluster := clusterWith(t, kafka.Settings{Brokers: []string{silentBroker(t), closedPort(t), silentBroker(t), fake.ListenAddrs()[0]}})
	if err := cluster.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	// Each round makes new clients, and takes the shared one back to its seed.
	for _, value := range strings.Split("abcdefgh", "") {
		if err := cluster.Send(t.Context(), sending("orders", []string{value}, nil), nil); err != nil {
			t.Fatal(err)
		}
		if got := newestValues(t, cluster, 1); !slices.Equal(got, []string{value}) {
			t.Fatalf("got %v, want %s", got, value)
		}
	}
}

func TestAClosedPortDoesNotHideARefusedSignIn(t *testing.T) {
	t.Setenv("KAFKA_PASSWORD", "secret")
	open := startFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", "secret")).ListenAddrs()[0]
	sasl := kafka.SASL{Mechanism: "PLAIN", Username: "nobody", PasswordEnv: "KAFKA_PASSWORD"}
	alone := clusterWith(t, kafka.Settings{Brokers: []string{open}, SASL: sasl}).Ping(t.Context())
	if alone == nil {
		t.Fatal("the sign-in was not refused")
	}
	for range 10 { // the first broker to be asked is a random one
		wantMessage(t, clusterWith(t, kafka.Settings{Brokers: []string{open, closedPort(t)}, SASL: sasl}).Ping(t.Context()), alone.Error())
	}
}

func TestAnOutageNamesTheBrokerThatFailed(t *testing.T) {
	listed, unlisted := closedPort(t), closedPort(t)
	cluster := clusterWith(t, kafka.Settings{Brokers: []string{listed, startFake(t).ListenAddrs()[0]}})
	if err := cluster.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	for failed, hint := range map[string]string{listed: "", unlisted: "; that broker is down, or advertises an address that cannot be reached from here"} {
		_, err := net.Dial("tcp", failed)
		if got, want := cluster.Explain(err), "cannot reach Kafka at "+failed+": connection refused"+hint; got == nil || got.Error() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	never := clusterWith(t, kafka.Settings{Brokers: []string{listed, unlisted}})
	wantMessage(t, never.Ping(t.Context()), listed+","+unlisted, "connection refused", "check garnish.kafka.brokers")
}
