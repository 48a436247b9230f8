package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/garnish/garnish/internal/follower"
	"github.com/garnish/garnish/internal/kafka"
	"github.com/garnish/garnish/internal/plan"
	"github.com/garnish/garnish/internal/record"
	"github.com/garnish/garnish/internal/table"
)

// ErrNoTable is Row's error for a node that holds no rows now.
var ErrNoTable = errors.New("it is not a running enrich-table node")

// Row returns the entries that this instance's copy of a node's table holds for a key.
func (s *Stream) Row(node, key string) (record.JSON, bool, error) {
	s.mu.Lock()
	tables := s.tables
	s.mu.Unlock()
	i := slices.IndexFunc(s.plan.Tables, func(use plan.TableUse) bool { return use.Node == node })
	if i < 0 || i >= len(tables) {
		return nil, false, fmt.Errorf("node '%s': %w", node, ErrNoTable)
	}
	return tables[i].Row(table.ParseKey(key, len(s.plan.Tables[i].Rules.Key)))
}

// openTables starts the followers that are not running yet. They outlive sessions.
func (s *Stream) openTables(topics map[string]kafka.Topic) error {
	// Rows must be shared out as the events are, and an internal topic made anew may have another size.
	for name, partitions := range s.tableShares {
		if topics[name].Partitions != partitions {
			if err := s.closeTables(); err != nil {
				return err
			}
		}
	}
	for _, use := range s.plan.Tables[len(s.tables):] {
		options := follower.Options{
			Cluster: s.options.Cluster, Topic: use.Topic, Rules: use.Rules,
			KeySerde: use.KeySerde, ValueSerde: use.ValueSerde, SerdeNames: use.SerdeNames,
			Dir: filepath.Join(s.home.dir, "tables", use.Node), Persist: use.Persist, OnDisk: use.OnDisk,
			CheckpointInterval: use.CheckpointInterval, CacheBytes: s.options.TableCacheBytes,
			Log:  s.log.With("node", use.Node),
			Warn: func(text string) { s.warn(fmt.Sprintf("node '%s': %s", use.Node, text)) },
			Fail: func(err error) {
				if err = fmt.Errorf("node '%s': %w", use.Node, err); errors.Is(err, follower.ErrTopicReplaced) {
					s.replacedTopics.Store(use.Node, true)
					s.rebuildTables(err)
				} else {
					s.end(err)
				}
			},
		}
		_, options.Replaced = s.replacedTopics.LoadAndDelete(use.Node)
		if use.Stage != nil {
			options.Partitions = topics[use.Stage.Topic].Partitions
			s.tableShares[use.Stage.Topic] = options.Partitions
		}
		rows, err := follower.Start(options)
		if err != nil {
			return fmt.Errorf("node '%s': %w", use.Node, err)
		}
		s.mu.Lock()
		s.tables = append(s.tables, rows)
		s.mu.Unlock()
	}
	return nil
}

// rebuildTables ends the session, and has the next one open the tables anew.
func (s *Stream) rebuildTables(cause error) {
	s.tablesOutdated.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.abort(retryError{error: cause})
	}
}

// shareTables tells each partitioned table which partitions this instance now has.
func (s *Stream) shareTables(assignment map[string][]int32) {
	for i, use := range s.plan.Tables {
		if use.Stage != nil {
			s.tables[i].Own(assignment[use.Stage.Topic])
		}
	}
}

// closeTables writes the last checkpoints. No session may be running.
func (s *Stream) closeTables() error {
	s.mu.Lock()
	tables := s.tables
	s.tables = nil
	s.mu.Unlock()
	var failures []error
	for i, rows := range tables {
		if err := rows.Close(); err != nil && !errors.Is(err, follower.ErrTopicReplaced) {
			failures = append(failures, fmt.Errorf("node '%s': %w", s.plan.Tables[i].Node, err))
		}
	}
	return errors.Join(failures...)
}
