package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/garnish/garnish/internal/console"
	"github.com/garnish/garnish/internal/engine"
	"github.com/garnish/garnish/test/harness"
)

type client struct{ base string }

func (c client) do(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, err
}

// awaitRunning waits until the console has exactly so many streams that run.
func (c client) awaitRunning(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	for {
		var all []console.StreamSummary
		reply, err := c.do(ctx, "GET", "/streams", "")
		if err == nil {
			err = json.Unmarshal(reply, &all)
		}
		running := slices.DeleteFunc(all, func(s console.StreamSummary) bool { return s.State != engine.Running })
		if err == nil && len(running) == count {
			return nil
		}
		if pause(ctx, 500*time.Millisecond) != nil {
			return fmt.Errorf("%d of %d streams run: %s", len(running), count, reply)
		}
	}
}
