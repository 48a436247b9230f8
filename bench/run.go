package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// run is one invocation of `bench run`.
type run struct {
	sizes
	binary, resultsFile string
	rounds, peerHeap    int
	timeout, roundTrip  time.Duration

	dir        string
	clusters   map[bool]*cluster // by whether it is the embedded one
	classpaths map[system]string
	encoded    map[dataset][]batch
	stores     map[kind]store
	servers    servers
}

func runCommand(ctx context.Context, args []string) (err error) {
	r := &run{clusters: map[bool]*cluster{}, classpaths: map[system]string{}, encoded: map[dataset][]batch{}, stores: map[kind]store{}}
	flags := flag.NewFlagSet("run", flag.ExitOnError)
	r.register(flags)
	allWorkloads, allEntrants := names(workloads(r.sizes))
	chosenWorkloads := flags.String("workloads", strings.Join(allWorkloads, ","), "what to measure")
	chosenEntrants := flags.String("systems", strings.Join(allEntrants, ","), "whom to measure")
	shrink := flags.Int("shrink", 1, "divide every size and the warm-up by this, to try the benchmark itself")
	flags.IntVar(&r.rounds, "rounds", 3, "how often to measure each")
	flags.IntVar(&r.peerHeap, "peer-heap", 400, "a peer's heap in MiB, to which 1 is added for every 1,000 rows")
	flags.StringVar(&r.binary, "garnish", "bin/garnish", "the binary to measure")
	var builds []entrant
	flags.Func("build", "`NAME=BINARY`: another build, which takes turns with Garnish in each workload; may be repeated", func(given string) error {
		name, binary, _ := strings.Cut(given, "=")
		binary, err := filepath.Abs(binary)
		builds = append(builds, entrant{name, "Garnish, " + name, garnish, func(j *job) { j.build = binary }})
		return err
	})
	flags.DurationVar(&r.roundTrip, "round-trip", 0, "put this much between every system and Apache Kafka, such as 20ms")
	flags.StringVar(&r.resultsFile, "results", defaultResults, "the file to add results to")
	flags.DurationVar(&r.timeout, "timeout", 5*time.Minute, "the most that one trial may take")
	if err := flags.Parse(args); err != nil {
		return err
	}
	r.divide(max(*shrink, 1))
	chosen, err := choose(workloads(r.sizes), strings.Split(*chosenWorkloads, ","), strings.Split(*chosenEntrants, ","))
	if err != nil {
		return err
	}
	for i := range chosen {
		chosen[i].entrants = append(chosen[i].entrants, builds...)
	}
	if r.binary, err = filepath.Abs(r.binary); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "garnish-bench-"); err != nil {
		return err
	}
	defer func() {
		for _, c := range r.clusters {
			err = errors.Join(err, c.close())
		}
		r.servers.stop()
		err = errors.Join(err, os.RemoveAll(r.dir))
	}()
	failure := r.measureAll(ctx, chosen)
	return errors.Join(report(r.resultsFile, strings.TrimSuffix(r.resultsFile, filepath.Ext(r.resultsFile))+".svg"), failure)
}

// measureAll takes the systems in turn within each round, so that a drift of the machine touches all alike.
// Each round turns the order round, since a system gains from the memory that the one before it has just freed.
// A trial that fails does not end the run.
func (r *run) measureAll(ctx context.Context, chosen []workload) error {
	began := time.Now()
	var failed []string
	for round := 1; round <= r.rounds; round++ {
		for _, w := range chosen {
			if r.clusters[w.embedded] == nil {
				c, err := startCluster(ctx, w.embedded)
				if err != nil {
					return err
				}
				r.clusters[w.embedded] = c
				if err := r.warmBroker(ctx, c); err != nil {
					return fmt.Errorf("warm the broker: %w", err)
				}
			}
			if round > 1 {
				slices.Reverse(w.entrants)
			}
			for _, e := range w.entrants {
				runtime.GC() // now, and not beside the system that is timed
				t := r.newTrial(w.jobOf(e), r.clusters[w.embedded])
				measured, err := t.perform(ctx, w.measure)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				label := fmt.Sprintf("%6s  round %d  %-16s %-14s", time.Since(began).Round(time.Second), round, w.name, e.name)
				if err != nil {
					fmt.Fprintln(os.Stderr, label, "FAILED:", err)
					failed = append(failed, w.name+"/"+e.name)
					continue
				}
				fmt.Fprintln(os.Stderr, label, measured)
				if err := appendResult(r.resultsFile, result{began, w.name, e.name, t.backlog, t.rows, t.partitions, measured}); err != nil {
					return err
				}
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these trials failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

func (r *run) newTrial(j job, c *cluster) *trial {
	j.roundTrip = max(j.roundTrip, r.roundTrip)
	return &trial{job: j, run: r, cluster: c, name: "bench-" + strings.ToLower(rand.Text()[:8])}
}

func names(all []workload) (workloadNames, entrantNames []string) {
	for _, w := range all {
		workloadNames = append(workloadNames, w.name)
		for _, e := range w.entrants {
			if !slices.Contains(entrantNames, e.name) {
				entrantNames = append(entrantNames, e.name)
			}
		}
	}
	return workloadNames, entrantNames
}

func choose(all []workload, workloadNames, entrantNames []string) ([]workload, error) {
	knownWorkloads, knownEntrants := names(all)
	for _, list := range [][2][]string{{workloadNames, knownWorkloads}, {entrantNames, knownEntrants}} {
		for _, name := range list[0] {
			if !slices.Contains(list[1], name) {
				return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(list[1], ", "))
			}
		}
	}
	var chosen []workload
	for _, w := range all {
		w.entrants = slices.DeleteFunc(w.entrants, func(e entrant) bool { return !slices.Contains(entrantNames, e.name) })
		if slices.Contains(workloadNames, w.name) && len(w.entrants) > 0 {
			chosen = append(chosen, w)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("none of these systems runs any of these workloads")
	}
	return chosen, nil
}
