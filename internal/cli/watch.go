package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/garnish/garnish/internal/engine"
)

// watch tells the operator what a stream does, until it or ctx ends.
func (e *environment) watch(ctx context.Context, name string, stream *engine.Stream) {
	log := e.log().With("stream", name)
	restore := restoreReport{env: e, log: log}
	defer restore.end()
	var before engine.Status
	for ticks := time.Tick(100 * time.Millisecond); ; {
		status := stream.Status()
		restore.show(status)
		switch {
		case status.Ending:
		case status.Waiting != before.Waiting && status.Waiting != "":
			log.Warn(string(status.State), "for", status.Waiting)
		case status.State != before.State:
			log.Info(string(status.State))
		}
		before = status
		select {
		case <-ticks:
		case <-stream.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// restoreReport shows the progress of the tables: a bar on a terminal, and log lines elsewhere.
type restoreReport struct {
	env    *environment
	log    *slog.Logger
	bar    *progress
	total  int64
	logged time.Time
}

func (r *restoreReport) show(status engine.Status) {
	var done, total int64
	for _, node := range status.Nodes {
		if node.Table != nil && node.Table.Restoring {
			done, total = done+node.Table.Restored, total+node.Table.ToRestore
		}
	}
	if total != r.total {
		r.end()
		r.total, r.logged = total, time.Now()
	}
	if total == 0 {
		return
	}
	if r.bar == nil {
		r.bar = r.env.newProgress("Restoring", total)
	}
	r.bar.set(done)
	if !r.bar.drawn() && time.Since(r.logged) >= time.Second {
		r.log.Info("restoring", "done", done, "of", total, "percent", done*100/total)
		r.logged = time.Now()
	}
}

func (r *restoreReport) end() {
	if r.bar != nil {
		r.bar.close()
		r.bar = nil
	}
}
