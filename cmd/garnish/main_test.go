package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestMain(m *testing.M) {
	version = "1.2.3"
	testscript.Main(m, map[string]func(){"garnish": main})
}

// TestScripts runs each script of testdata against a broker and a registry of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: startServers,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "topic": topic, "describe": describe, "commit": commit, "register": register, "await": await,
		},
	})
}

type servers struct {
	brokers  []string
	admin    *kadm.Client
	registry *srfake.Registry
}

func startServers(env *testscript.Env) error {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(1))
	if err != nil {
		return err
	}
	env.Defer(cluster.Close)
	s := servers{brokers: cluster.ListenAddrs(), registry: srfake.New()}
	env.Defer(s.registry.Close)
	if s.admin, err = kadm.NewOptClient(kgo.SeedBrokers(s.brokers...)); err != nil {
		return err
	}
	env.Defer(s.admin.Close)
	env.Values["servers"] = s
	env.Setenv("GARNISH_KAFKA_BROKERS", s.brokers[0])
	env.Setenv("GARNISH_SCHEMAREGISTRY_URL", s.registry.URL())
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return nil
}

func serversOf(ts *testscript.TestScript) servers { return ts.Value("servers").(servers) }

// status N ARGS... runs garnish and requires that exit status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("garnish", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// topic NAME PARTITIONS [CONFIG=VALUE...] creates a topic.
func topic(ts *testscript.TestScript, _ bool, args []string) {
	partitions, err := strconv.Atoi(args[1])
	ts.Check(err)
	configs := map[string]*string{}
	for _, config := range args[2:] {
		name, value, _ := strings.Cut(config, "=")
		configs[name] = &value
	}
	_, err = serversOf(ts).admin.CreateTopic(context.Background(), int32(partitions), 1, configs, args[0])
	ts.Check(err)
}

// describe TOPIC prints a topic's configs.
func describe(ts *testscript.TestScript, _ bool, args []string) {
	described, err := serversOf(ts).admin.DescribeTopicConfigs(context.Background(), args[0])
	ts.Check(err)
	for _, config := range described[0].Configs {
		_, err := ts.Stdout().Write([]byte(config.Key + "=" + config.MaybeValue() + "\n"))
		ts.Check(err)
	}
}

// [!] commit TOPIC PARTITION VALUE... writes each value in a transaction of its own; ! aborts them.
func commit(ts *testscript.TestScript, abort bool, args []string) {
	partition, err := strconv.Atoi(args[1])
	ts.Check(err)
	client, err := kgo.NewClient(kgo.SeedBrokers(serversOf(ts).brokers...), kgo.TransactionalID("script"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ts.Check(err)
	defer client.Close()
	for _, value := range args[2:] {
		hours, _ := strconv.Atoi(value) // a number sets the timestamp, so that a script can order partitions
		ts.Check(client.BeginTransaction())
		ts.Check(client.ProduceSync(context.Background(), &kgo.Record{
			Topic: args[0], Partition: int32(partition), Value: []byte(value), Timestamp: time.Now().Add(time.Duration(hours) * time.Hour),
		}).FirstErr())
		ts.Check(client.EndTransaction(context.Background(), kgo.TransactionEndTry(!abort)))
	}
}

// register SUBJECT FILE registers an Avro schema.
func register(ts *testscript.TestScript, _ bool, args []string) {
	_, _, err := serversOf(ts).registry.RegisterSchema(args[0], sr.Schema{Schema: ts.ReadFile(args[1])})
	ts.Check(err)
}

// await FILE TEXT waits until the file holds the text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if content, _ := os.ReadFile(ts.MkAbs(args[0])); strings.Contains(string(content), args[1]) {
			return
		}
	}
	ts.Fatalf("%s never held %s", args[0], args[1])
}
