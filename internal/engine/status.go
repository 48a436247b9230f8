package engine

import (
	"cmp"
	"slices"

	"github.com/garnish/garnish/internal/follower"
	"github.com/garnish/garnish/internal/plan"
)

// State is where a stream is in its life.
type State string

// The states of a stream. Only a console has undeployed ones.
const (
	Undeployed State = "UNDEPLOYED"
	Starting   State = "STARTING"
	Restoring  State = "RESTORING"
	Running    State = "RUNNING"
	Waiting    State = "WAITING"
	Stopped    State = "STOPPED"
	Failed     State = "ERROR"
)

// Status is one instance's view of a stream. Its counts run from the start of that instance.
type Status struct {
	State State `json:"state"`
	// Ending says that the stream has begun to stop.
	Ending bool `json:"-"`
	// Waiting says what a WAITING stream waits for.
	Waiting  string   `json:"waiting,omitempty"`
	Failure  string   `json:"failure,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Partitions are those that this instance works on, by topic.
	Partitions map[string][]int32 `json:"partitions,omitempty"`
	// HeldBytes is the size of the unfinished records and their answers.
	HeldBytes int64        `json:"held-bytes"`
	Nodes     []NodeStatus `json:"nodes"`
}

// NodeStatus is what one node has done.
type NodeStatus struct {
	ID     string      `json:"id"`
	Counts plan.Counts `json:"counts"`
	// MissedKeys are the latest keys that found no row, newest first.
	MissedKeys []string         `json:"missed-keys,omitempty"`
	Latency    *Latency         `json:"latency,omitempty"`
	Table      *follower.Status `json:"table,omitempty"`
}

// Status returns the stream's state and figures as they are now.
func (s *Stream) Status() Status {
	s.mu.Lock()
	status := Status{State: Starting, Waiting: s.waiting, Warnings: slices.Clone(s.warnings)}
	session, tables, err := s.session, s.tables, s.err
	s.mu.Unlock()

	status.Nodes = s.tally.snapshot()
	if session != nil {
		var joined bool
		if status.Partitions, joined = session.assignment(); joined {
			status.State = Running
		}
		status.HeldBytes = session.held.Load()
		status.Waiting = cmp.Or(status.Waiting, session.withheldOffsets())
	}
	for i, rows := range tables {
		table := rows.Status()
		status.Nodes[s.tally.tableNodes[i]].Table = &table
		if table.Restoring {
			status.State = Restoring
		}
	}
	if outage := s.outage(); outage != nil && status.Waiting == "" {
		status.Waiting = outage.Error()
	}
	status.Ending = s.ctx.Err() != nil
	switch {
	case err != nil:
		status.State, status.Failure, status.Waiting = Failed, err.Error(), ""
	case isClosed(s.done):
		status.State, status.Waiting = Stopped, ""
	case status.Waiting != "":
		status.State = Waiting
	}
	return status
}

// outage returns the cause for which a service or the registry holds records back, if one does.
func (s *Stream) outage() error {
	for _, caller := range s.callers {
		if err := caller.Outage(); err != nil {
			return err
		}
	}
	return s.registryOutage()
}

func (s *Stream) registryOutage() error {
	if s.options.Registry == nil {
		return nil
	}
	return s.options.Registry.Outage()
}

// maxWarnings bounds the warnings kept; the oldest make room.
const maxWarnings = 50

// warn logs a warning and keeps it for Status, once for each text.
func (s *Stream) warn(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.warnings, text) {
		return
	}
	s.log.Warn(text)
	s.warnings = append(s.warnings[max(0, len(s.warnings)+1-maxWarnings):], text)
}

// waitFor records what the stream waits for; "" is nothing.
func (s *Stream) waitFor(cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = cause
}
