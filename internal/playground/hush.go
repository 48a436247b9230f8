package playground

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// hushAfterWelcome covers the streams' reports that they are RUNNING, which trail their first output.
const hushAfterWelcome = 2 * time.Second

// hushed passes only warnings and errors while quiet is set. Six streams log some forty lines
// as they start, which would push the welcome off a newcomer's screen.
type hushed struct {
	slog.Handler
	quiet *atomic.Bool
}

func (h hushed) Enabled(ctx context.Context, level slog.Level) bool {
	return (level >= slog.LevelWarn || !h.quiet.Load()) && h.Handler.Enabled(ctx, level)
}

func (h hushed) WithAttrs(attributes []slog.Attr) slog.Handler {
	return hushed{h.Handler.WithAttrs(attributes), h.quiet}
}

func (h hushed) WithGroup(name string) slog.Handler {
	return hushed{h.Handler.WithGroup(name), h.quiet}
}
