package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/garnish/garnish/test/process"
)

// A miss goes to the dead-letter topic, so a full output shows that every event found its row.
const design = `version: 1
name: %s
nodes:
  - {id: in, type: source, topic: %s}
  - {id: rows, type: table, topic: %s}
  - {id: join, type: enrich-table, from: in, table: rows, on-miss: dead-letter, checkpoint-interval: %s, %s}
  - {id: out, type: sink, from: join, topic: %s}
`

// checkpointInterval is short, so that the peak of a quick restore includes a checkpoint.
const checkpointInterval = 2 * time.Second

type stream struct {
	bench                      *bench
	name, dir, setting         string
	input, tableTopic, results string
	rows                       int
}

// newStream has an input with no events.
func (b *bench) newStream(rows int, setting string) (*stream, error) {
	b.streams++
	s := &stream{bench: b, name: fmt.Sprint(b.prefix, "-", b.streams), setting: setting, rows: rows}
	s.dir = filepath.Join(b.dir, s.name)
	var errs [3]error
	s.input, errs[0] = b.topic("idle", 0, nil)
	s.results, errs[1] = b.topic(fmt.Sprint("results-", b.streams), 0, nil)
	s.tableTopic, errs[2] = b.rowTopic(rows)
	return s, errors.Join(errs[:]...)
}

type instance struct {
	*process.Process
	stream  *stream
	started time.Time
}

func (s *stream) start(dataDir string) (*instance, error) {
	file := s.dir + ".yaml"
	if _, err := os.Stat(file); err != nil {
		if err := os.WriteFile(file, fmt.Appendf(nil, design, s.name, s.input, s.tableTopic, checkpointInterval, s.setting, s.results), 0o600); err != nil {
			return nil, err
		}
	}
	command := exec.Command(s.bench.binary, "run", file)
	command.Env = append(os.Environ(), "GARNISH_KAFKA_BROKERS="+s.bench.brokers, "GARNISH_DATADIR="+dataDir, "GARNISH_LOG_FORMAT=json")
	i := &instance{stream: s, started: time.Now()}
	var err error
	if i.Process, err = process.Start(command); err != nil {
		return nil, err
	}
	s.bench.instances = append(s.bench.instances, i)
	return i, nil
}

// timeRestore runs the stream until its table is ready and a checkpoint has had time to be written.
func (s *stream) timeRestore() (ready time.Duration, peak int64, err error) {
	i, err := s.start(s.dir)
	if err != nil {
		return 0, 0, err
	}
	if ready, err = i.awaitRestore(s.rows); err != nil {
		return 0, 0, err
	}
	time.Sleep(2 * checkpointInterval)
	peak, err = i.stop()
	return ready, peak, err
}

func (i *instance) await(every time.Duration, condition func() bool) error {
	for deadline := time.After(20 * time.Minute); !condition(); {
		select {
		case <-time.After(every):
			continue
		case <-i.stream.bench.ctx.Done():
		case <-i.Done():
		case <-deadline:
		}
		return fmt.Errorf("gave up on garnish, whose log is:\n%s", i.Stderr())
	}
	return nil
}

type logLine struct {
	Msg        string
	Rows       int
	Partitions []int32
}

func (i *instance) lastLine(messages ...string) (logLine, bool) {
	for _, text := range slices.Backward(strings.Split(i.Stderr(), "\n")) {
		var line logLine
		if json.Unmarshal([]byte(text), &line) == nil && slices.Contains(messages, line.Msg) {
			return line, true
		}
	}
	return logLine{}, false
}

// awaitRestore returns the time from the start of the process.
func (i *instance) awaitRestore(rows int) (time.Duration, error) {
	err := i.await(5*time.Millisecond, func() bool { return strings.Contains(i.Stderr(), "table restored") })
	took := time.Since(i.started)
	if line, _ := i.lastLine("table restored"); err == nil && line.Rows != rows {
		err = fmt.Errorf("the table has %d of %d rows", line.Rows, rows)
	}
	return took, err
}

// eventRate counts from the first results that it sees to the last.
func (i *instance) eventRate(events int) (float64, error) {
	b := i.stream.bench
	var first, written int64
	var began time.Time
	err := i.await(25*time.Millisecond, func() bool {
		ends, _ := b.admin.ListEndOffsets(b.ctx, i.stream.results) // a failure counts as nothing written yet
		written = 0
		ends.Each(func(end kadm.ListedOffset) { written += max(end.Offset, 0) })
		if first == 0 {
			first, began = written, time.Now()
		}
		return written >= int64(events)
	})
	if err == nil && first == written {
		err = errors.New("too few events to time; raise -events")
	}
	return float64(written-first) / time.Since(began).Seconds(), err
}

func (i *instance) stop() (peak int64, err error) {
	if peak, err = i.PeakMemory(); i.Stop(time.Minute) != 0 {
		err = fmt.Errorf("garnish did not stop cleanly:\n%s", i.Stderr())
	}
	return peak, err
}
