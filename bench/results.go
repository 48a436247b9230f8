package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const defaultResults = "bin/bench.jsonl"

// A figure is named as its column is.
type figure string

const (
	rate       figure = "records/s"
	share      figure = "share of ideal"
	cpu        figure = "CPU µs/record"
	compiling  figure = "% of CPU compiling"
	peakMemory figure = "peak MB"
	seconds    figure = "timed s"
	p50        figure = "p50 ms"
	p99        figure = "p99 ms"
	coldStart  figure = "cold start s"
	warmStart  figure = "from a checkpoint s"
)

var columns = []figure{rate, share, cpu, compiling, peakMemory, seconds, p50, p99, coldStart, warmStart}

type figures map[figure]float64

func (f figures) String() string {
	var parts []string
	for _, name := range columns {
		if v, ok := f[name]; ok {
			parts = append(parts, number(v)+" "+string(name))
		}
	}
	return strings.Join(parts, "; ")
}

// number shows three significant digits.
func number(v float64) string {
	v, _ = strconv.ParseFloat(fmt.Sprintf("%.3g", v), 64)
	return humanize.Commaf(v)
}

// result is one trial, and one line of the results file.
type result struct {
	Run        time.Time `json:"run"`
	Workload   string    `json:"workload"`
	System     string    `json:"system"`
	Records    int       `json:"records"`
	Rows       int       `json:"rows"`
	Partitions int       `json:"partitions"`
	Figures    figures   `json:"figures"`
}

func appendResult(path string, r result) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}

// results holds, for each workload and system, the rounds of the newest run that measured it.
type results map[[2]string]rounds

type rounds []result

func readResults(path string) (results, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	all := results{}
	for decoder := json.NewDecoder(bytes.NewReader(content)); decoder.More(); {
		var r result
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		key := [2]string{r.Workload, r.System}
		if kept := all[key]; len(kept) == 0 || r.Run.After(kept[0].Run) {
			all[key] = rounds{r}
		} else if r.Run.Equal(kept[0].Run) {
			all[key] = append(kept, r)
		}
	}
	return all, nil
}

func (all results) of(workload, system string) rounds { return all[[2]string{workload, system}] }

// spread gives NaN for a figure that was not measured.
func (rs rounds) spread(name figure) (least, median, most float64) {
	var values []float64
	for _, r := range rs {
		if v, ok := r.Figures[name]; ok {
			values = append(values, v)
		}
	}
	n := len(values)
	if n == 0 {
		return math.NaN(), math.NaN(), math.NaN()
	}
	slices.Sort(values)
	return values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]
}

func (rs rounds) median(name figure) float64 {
	_, median, _ := rs.spread(name)
	return median
}
