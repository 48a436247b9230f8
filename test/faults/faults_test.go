//go:build kafka && unix

// Package faults breaks the things around a running garnish, and then accounts for every record.
// SEED=n repeats a run's choices, and SOAK=1 makes it long.
package faults

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

const (
	atLeastOnce = "at_least_once"
	exactlyOnce = "exactly_once_v2"
)

var seed = rand.Uint64()

func TestMain(m *testing.M) {
	if given := os.Getenv("SEED"); given != "" {
		var err error
		if seed, err = strconv.ParseUint(given, 10, 64); err != nil {
			fmt.Println("SEED must be a whole number")
			os.Exit(2)
		}
	}
	fmt.Printf("SEED=%d\n", seed)
	// These tests mostly wait, so more can run at once than there are cores. -parallel overrides it.
	_ = flag.Set("test.parallel", "10")
	os.Exit(m.Run())
}

// dice gives each test its own choices, whatever else runs.
func dice(tb testing.TB) *rand.Rand {
	name := fnv.New64()
	_, _ = name.Write([]byte(tb.Name()))
	return rand.New(rand.NewPCG(seed, name.Sum64()))
}

// rounds is how many times a test goes through its faults.
func rounds(soak int) int {
	if os.Getenv("SOAK") != "" {
		return soak
	}
	return 1
}

func underBothGuarantees(t *testing.T, test func(t *testing.T, guarantee string)) {
	t.Parallel()
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		t.Run(guarantee, func(t *testing.T) {
			t.Parallel()
			test(t, guarantee)
		})
	}
}
