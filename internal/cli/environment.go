package cli

import (
	"fmt"
	"io"
	"log/slog"
)

// environment is what the commands share. Each part is made when a command first asks for it.
type environment struct {
	version    string
	configFile string
	stdout     io.Writer // results
	stderr     io.Writer // logs and progress
}

func (e *environment) log() *slog.Logger {
	return slog.New(slog.NewTextHandler(e.stderr, nil))
}

// notef writes a line for the person at the terminal to standard error.
func (e *environment) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(e.stderr, format+"\n", args...)
}

func (e *environment) close() {}
