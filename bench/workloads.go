package main

import (
	"context"
	"flag"
	"runtime"
	"time"
)

const (
	// inFlight is the most calls that any system may have under way.
	inFlight = 128
	// keys is how many Kafka keys the events have.
	keys = 600
)

type (
	system string
	kind   string
)

const (
	garnish system = "garnish"
	plain   system = "copy"
	streams system = "streams"
	flink   system = "flink"

	replicated  kind = "replicated"
	partitioned kind = "partitioned"
	service     kind = "service"
)

func (s system) isPeer() bool { return s == streams || s == flink }

// job is what a system is asked to do.
type job struct {
	system                  system
	kind                    kind
	backlog, rows           int
	partitions, keys        int
	slowService, lowLatency bool
	exactlyOnce, avro       bool
}

// A workload is one way to measure, applied to several entrants.
type workload struct {
	name, title string
	embedded    bool // runs on the embedded broker, not Apache Kafka
	measure     func(context.Context, *trial) (figures, error)
	job         job
	entrants    []entrant
}

// An entrant is a system, or Garnish with one thing changed.
type entrant struct {
	name, title string
	system      system
	change      func(*job)
}

func (w workload) jobOf(e entrant) job {
	j := w.job
	j.system = e.system
	if e.change != nil {
		e.change(&j)
	}
	return j
}

// sizes are the flags that decide how long a run takes.
type sizes struct {
	records, partitionedRecords, scaleRecords int
	slowCalls, quickCalls, latencyRecords     int
	rows, manyRows, partitions                int
	warmUp                                    time.Duration
	peerThreads                               int
}

func (s *sizes) register(flags *flag.FlagSet) {
	flags.IntVar(&s.records, "records", 2_000_000, "the timed backlog of the table workload")
	flags.IntVar(&s.partitionedRecords, "partitioned-records", 1_000_000, "the timed backlog of the partitioned workload")
	flags.IntVar(&s.scaleRecords, "scale-records", 400_000, "the smaller backlog of the scale and embedded-table workloads")
	flags.IntVar(&s.slowCalls, "slow-calls", 40_000, "the timed backlog of the service workloads")
	flags.IntVar(&s.quickCalls, "quick-calls", 200_000, "the timed backlog of the calls workload")
	flags.IntVar(&s.latencyRecords, "latency-records", 5_000, "the records timed at 1,000 a second")
	flags.IntVar(&s.rows, "rows", 100_000, "the rows of a replicated table")
	flags.IntVar(&s.manyRows, "many-rows", 1_000_000, "the rows of the partitioned and start workloads")
	flags.IntVar(&s.partitions, "partitions", 6, "the partitions of each topic")
	flags.DurationVar(&s.warmUp, "warm-up", 10*time.Second, "a JVM is timed once it has compiled next to nothing for this long; a Go program after a tenth of it")
	flags.IntVar(&s.peerThreads, "peer-threads", runtime.NumCPU(), "Kafka Streams' threads and Flink's parallelism")
}

func (s *sizes) divide(by int) {
	for _, n := range []*int{&s.records, &s.partitionedRecords, &s.scaleRecords, &s.slowCalls, &s.quickCalls, &s.latencyRecords, &s.rows, &s.manyRows} {
		*n = max(*n/by, 100)
	}
	s.warmUp /= time.Duration(by)
}

func workloads(s sizes) []workload {
	var (
		ours        = entrant{"garnish", "Garnish", garnish, nil}
		floor       = entrant{"copy", "Plain copy", plain, nil}
		twoTrips    = entrant{"copy", "Plain copy through a middle topic", plain, nil}
		kafkaPeer   = entrant{"streams", "Kafka Streams", streams, nil}
		flinkPeer   = entrant{"flink", "Flink", flink, nil}
		exactlyOnce = entrant{"exactly-once", "Garnish, exactly once", garnish, func(j *job) { j.exactlyOnce = true }}
		avro        = entrant{"avro", "Garnish, Avro input", garnish, func(j *job) { j.avro = true }}
		moreRecords = entrant{"10x-records", "Garnish, 10× records", garnish, func(j *job) { j.backlog *= 10 }}
		moreRows    = entrant{"10x-rows", "Garnish, 10× rows", garnish, func(j *job) { j.rows *= 10 }}
		moreParts   = entrant{"10x-partitions", "Garnish, 10× partitions", garnish, func(j *job) { j.partitions *= 10 }}
		// On one partition it makes one call at a time, so the whole backlog would take twenty minutes.
		blocking = entrant{"streams", "Kafka Streams", streams, func(j *job) { j.backlog = max(j.backlog/200, 20) }}
	)
	table := func(k kind, backlog, rows int) job {
		return job{kind: k, backlog: backlog, rows: rows, partitions: s.partitions, keys: keys}
	}
	slow := job{kind: service, backlog: s.slowCalls, partitions: 1, keys: 1, slowService: true}
	quick := job{kind: service, backlog: s.quickCalls, partitions: s.partitions, keys: keys}
	paced := table(replicated, s.latencyRecords, s.rows)
	paced.lowLatency = true

	return []workload{
		{"table", "Replicated table", false, throughput, table(replicated, s.records, s.rows), []entrant{floor, ours, exactlyOnce, avro, kafkaPeer, flinkPeer}},
		{"partitioned", "Partitioned table", false, throughput, table(partitioned, s.partitionedRecords, s.manyRows), []entrant{twoTrips, ours, kafkaPeer, flinkPeer}},
		{"service", "Slow service, in order", false, throughput, slow, []entrant{ours, exactlyOnce, blocking, flinkPeer}},
		{"calls", "Service that answers at once", false, throughput, quick, []entrant{ours, kafkaPeer, flinkPeer}},
		{"latency", "1,000 records/s through a table", false, latency, paced, []entrant{floor, ours, kafkaPeer, flinkPeer}},
		{"start", "Start to first enriched record", false, startUp, table(replicated, 0, s.manyRows), []entrant{ours, kafkaPeer, flinkPeer}},
		{"scale", "Ten times the size", false, throughput, table(replicated, s.scaleRecords, s.rows), []entrant{ours, moreRecords, moreRows, moreParts}},
		{"embedded-table", "Replicated table, embedded broker", true, throughput, table(replicated, s.scaleRecords, s.rows), []entrant{floor, ours, moreRecords}},
		{"embedded-service", "Slow service, embedded broker", true, throughput, slow, []entrant{ours}},
	}
}
