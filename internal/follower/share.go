package follower

import (
	"slices"
	"time"

	"github.com/garnish/garnish/internal/table"
)

// idleGrace is how long an instance that owns no partition keeps its rows.
const idleGrace = time.Minute

func without(partitions, removed []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(partitions), func(p int32) bool { return slices.Contains(removed, p) })
}

func (f *Follower) assignment() []int32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.owned
}

// takeFirstShare keeps a table that has read nothing from reading the topic for no partition, and
// then again for its first ones.
func (f *Follower) takeFirstShare(rows *table.Table) error {
	if len(rows.Offsets()) > 0 {
		return nil
	}
	owned := f.assignment()
	for ; len(owned) == 0; owned = f.assignment() {
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case <-f.assigned:
		}
	}
	_, err := rows.Gain(owned)
	f.update(func() { f.share = rows.Share() })
	return err
}

// followAssignment brings the table's share in line with each assignment.
func (f *Follower) followAssignment(s *source) error {
	for {
		var idle <-chan time.Time
		if owned := f.assignment(); len(owned) == 0 {
			idle = time.After(idleGrace)
		} else if err := s.reshare(owned); err != nil {
			return err
		}
		select {
		case <-f.ctx.Done():
			return nil
		case <-f.assigned:
		case <-idle:
			if err := s.reshare(nil); err != nil {
				return err
			}
		}
	}
}

func (s *source) reshare(owned []int32) error {
	f := s.follower
	before := s.table.Share()
	defer func() {
		if !slices.Equal(s.table.Share(), before) {
			f.options.Log.Info("table share changed", s.summary()...)
		}
	}()
	f.update(func() { f.share = without(f.share, without(f.share, owned)) })
	if err := s.table.Keep(f.ctx, owned); err != nil {
		return err
	}
	gained := without(owned, s.table.Share())
	if len(gained) == 0 {
		return nil
	}
	f.options.Log.Info("restoring gained partitions", "topic", f.options.Topic, "partitions", gained)
	replay, err := s.table.Gain(gained)
	if replay != nil {
		err = s.runReplay(replay, gained)
	}
	if err == nil {
		share := s.table.Share()
		f.update(func() { f.share = share })
	}
	return err
}

// runReplay reads the topic up to its present end, which is past all that the table had read when
// it began to store the gained partitions. It gives up if none of them is wanted any more.
func (s *source) runReplay(replay *table.Replay, gained []int32) error {
	f := s.follower
	f.update(func() {
		if f.replay = (progress{}); f.caughtUp {
			f.restore = progress{}
		}
	})
	p, err := s.begin(f.ctx, nil, &f.replay)
	if err != nil {
		return err
	}
	defer p.reader.Close()
	for !p.reader.CaughtUp() {
		if owned := f.assignment(); len(owned) > 0 && len(without(gained, owned)) == len(gained) {
			return nil
		}
		if err := p.step(f.ctx, replay.ApplyAll); err != nil {
			return err
		}
	}
	return replay.Finish()
}
