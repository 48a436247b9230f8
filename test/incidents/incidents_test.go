//go:build kafka && unix

// Package incidents_test takes the real binary through what could make a stream wrong in silence.
// Each incident happens twice: in the playground, and around a console on three Apache Kafka brokers.
package incidents_test

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"testing"

	"github.com/garnish/garnish/test/broker"
	"github.com/garnish/garnish/test/consoleclient"
	"github.com/garnish/garnish/test/harness"
	"github.com/garnish/garnish/test/process"
)

// The incidents mostly wait, so more of them run side by side than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8")
	os.Exit(m.Run())
}

type incidents map[string]func(*scene)

// anywhere are those that need nothing but a broker.
var anywhere = incidents{
	"a map moves across a repartition":            mapMoves,
	"an event-key changes one process at a time":  eventKeyChanges,
	"a chain reads what another writes":           chainReadsChain,
	"a design has no nodes":                       noNodes,
	"two consoles have a stream of one name":      twoConsoles,
	"the source of start latest is recreated":     sourceRecreated,
	"the source of an until-end run is missing":   sourceMissing,
	"a stream is stopped for long":                stoppedForLong,
	"retention removes unread input":              inputExpires,
	"an internal topic is deleted":                internalTopicDeleted,
	"a short run ends":                            shortRunEnds,
	"a transaction stays open on the sink":        sinkHasOpenTransaction,
	"the sink refuses single records":             sinkRefuses,
	"a timestamp is in microseconds":              microseconds,
	"a tombstone reaches a filter":                tombstoneInFilter,
	"a schema makes its library panic":            schemaPanics,
	"the registry is down for one subject":        subjectIsDown,
	"a row's schema is unknown for a moment":      rowSchemaUnknown,
	"a row is deleted while a process is frozen":  rowDeletedWhileFrozen,
	"a table is behind its topic":                 tableIsBehind,
	"a stop with several tables is cut short":     stopIsCutShort,
	"an answer repeats a header and a credential": answerEchoes,
	"a credential is unset":                       credentialUnset,
	"the service denies every call":               allDenied,
	"the service denies one record":               oneDenied,
	"the service is down for a minute":            noProgress,
	"most records come to no good":                mostRecordsFail,
}

func TestInThePlayground(t *testing.T) {
	s := newSite(t)
	s.console = harness.Start(t, harness.Command{Args: []string{"playground", "--listen", "127.0.0.1:0", "--broker-listen", "127.0.0.1:0"}, Config: s.settings, Env: s.env})
	s.console.AwaitLog("tail my-output")
	printed := func(pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(s.console.Stdout())[1]
	}
	s.url, s.settings["garnish.kafka.brokers"] = printed(`(?m)^  Console +(\S+)`), printed(`(?m)^  Kafka +(\S+)`)
	s.settings["garnish.schema-registry.url"] = printed(`REGISTRY_URL='?([^'\s]+)`)
	s.kafkaProcesses = func() []*process.Process { return []*process.Process{s.console.Process} }

	s.sideBySide(t, anywhere)
	s.alone(t, "the last commit fails", lastCommitFails)
}

func TestOnThreeBrokers(t *testing.T) {
	s := newSite(t)
	var k *harness.Kafka
	s.brokers, k = harness.StartCluster(t, broker.Options{Properties: map[string]string{
		"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000",
	}})
	maps.Copy(s.settings, k.Config())
	s.settings["garnish.schema-registry.url"] = newRegistry(t).URL()
	s.console, s.url = serve(t, s.settings, s.env, "garnish")
	s.kafkaProcesses = func() (all []*process.Process) {
		for _, b := range s.brokers {
			all = append(all, b.Process())
		}
		return all
	}

	all := incidents{"an exactly-once sink is not replicated": unreplicatedSink, "a trim is refused": trimRefused}
	maps.Copy(all, anywhere)
	s.sideBySide(t, all)
	s.alone(t, "the sink is below min.insync.replicas", tooFewReplicas)
	s.alone(t, "Kafka does not answer", kafkaIsSilent)
	s.alone(t, "the last commit fails", lastCommitFails)
}

func (s *site) sideBySide(t *testing.T, all incidents) {
	t.Run("side by side", func(t *testing.T) {
		for name, incident := range all {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				incident(s.newScene(t))
			})
		}
	})
}

// alone is for an incident that every stream would feel.
func (s *site) alone(t *testing.T, name string, incident func(*scene)) {
	t.Run(name, func(t *testing.T) { incident(s.newScene(t)) })
}

// serve starts a console, and returns its address when it is ready.
func serve(t *testing.T, settings map[string]string, env []string, name string) (*harness.Garnish, string) {
	address := harness.FreeAddress(t)
	settings = maps.Clone(settings)
	settings["garnish.console.listen"], settings["garnish.console.name"] = address, name
	g := harness.Start(t, harness.Command{Args: []string{"serve"}, Config: settings, Env: env})
	consoleclient.Client{TB: t, URL: "http://" + address}.AwaitReady()
	return g, "http://" + address
}
