package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// bounds has the edges of some partitions.
type bounds struct {
	start, stable, end map[cluster.Partition]int64
}

func (s *session) listBounds(ctx context.Context, topics cluster.Topics, of cluster.Set) (b bounds, err error) {
	if b.start, err = cluster.List(ctx, s.client, topics, of, cluster.Start); err != nil {
		return b, err
	}
	if b.stable, err = cluster.List(ctx, s.client, topics, of, cluster.Stable); err != nil {
		return b, err
	}
	b.end, err = cluster.List(ctx, s.client, topics, of, cluster.End)
	return b, err
}

func (b bounds) cursor(p cluster.Partition, next int64) *cluster.Cursor {
	return &cluster.Cursor{Partition: p, Next: next, Stable: b.stable[p], End: b.end[p]}
}

// prepare finds where new units begin. One whose last owner's commit is still open is left for the next time.
func (s *session) prepare() error {
	defer func() { s.preparedAt = time.Now() }()
	ctx, cancel := context.WithTimeout(s.stop, s.cfg.SessionTimeout/2)
	defer cancel()
	const failed = "cannot start tasks yet"
	waiting := slices.DeleteFunc(slices.Clone(s.units), func(u *unit) bool { return u.prepared })
	inputs, all := cluster.Set{}, cluster.Set{}
	for _, u := range waiting {
		for _, p := range u.sources() {
			inputs[p], all[p] = true, true
		}
		for _, store := range u.part.Stores {
			all[s.layout.changelog(store, u.id.Partition)] = true
		}
	}
	// The marks come first, so that the changelogs' ends cover all that was committed with them.
	marks, err := cluster.Committed(ctx, s.client, s.cfg.ID, inputs)
	if err != nil {
		return s.tolerate(failed, err)
	}
	waiting = slices.DeleteFunc(waiting, func(u *unit) bool {
		return slices.ContainsFunc(u.sources(), func(p cluster.Partition) bool {
			_, stable := marks[p]
			return !stable
		})
	})
	if len(waiting) == 0 {
		return nil
	}
	topics, err := cluster.Describe(ctx, s.client, s.layout.names)
	if err != nil {
		return s.tolerate(failed, err)
	}
	if err := s.setTopics(topics); err != nil {
		return err
	}
	b, err := s.listBounds(ctx, topics, all)
	if err != nil {
		return s.tolerate(failed, err)
	}
	for _, u := range waiting {
		u.openInputs(marks, b)
		if err := u.openTables(b); err != nil {
			return fatal(fmt.Errorf("opening the state: %w", err))
		}
		u.prepared = true
	}
	return nil
}

// sources is empty for a standby.
func (u *unit) sources() (partitions []cluster.Partition) {
	if u.standby {
		return nil
	}
	for topic, index := range u.s.layout.sources(u.id) {
		partitions = append(partitions, cluster.Partition{Topic: topic, Index: index})
	}
	return partitions
}

func (u *unit) openInputs(marks map[cluster.Partition]cluster.Mark, b bounds) {
	cfg := &u.s.cfg
	u.streamTime = task.NoTime
	for _, p := range u.sources() {
		mark := marks[p]
		in := &input{Cursor: b.cursor(p, mark.Offset), committed: mark.Offset}
		for _, t := range u.part.Sources {
			in.internal = in.internal || t.Internal && t.In(cfg.ID) == p.Topic
		}
		if mark.Offset < b.start[p] || mark.Offset > b.end[p] {
			if in.Next, in.committed = b.start[p], -1; cfg.StartAtEnd && !in.internal {
				in.Next = b.stable[p]
			}
			if mark.Offset >= 0 {
				cfg.Logger.Warn("the committed offset is not in the topic, so records are missed or repeated", "partition", p.String(), "committed", mark.Offset, "next", in.Next)
			}
		}
		u.inputs, u.streamTime = append(u.inputs, in), max(u.streamTime, decodeStreamTime(mark.Metadata))
	}
}

func (u *unit) openTables(b bounds) error {
	s := u.s
	for _, store := range u.part.Stores {
		id, changelog := state.ID{Store: store.Name, Partition: u.id.Partition}, s.layout.changelog(store, u.id.Partition)
		table, err := s.db.Table(id)
		if err != nil {
			return err
		}
		if why := s.distrust(table.Checkpoint(), changelog, b, s.cfg.ExactlyOnce); why != "" {
			if table, err = s.renew(id, why); err != nil {
				return err
			}
		}
		f := s.follow(store, changelog, table.Checkpoint(), b)
		f.apply = changelogApplier(table)
		u.followers, u.tables = append(u.followers, f), append(u.tables, table)
	}
	return nil
}

// startRestored starts the tasks whose tables have reached the ends of their changelogs.
func (s *session) startRestored() error {
	restored := slices.ContainsFunc(s.units, (*unit).restored)
	for _, u := range s.units {
		if u.restored() {
			if err := u.start(); err != nil {
				return err
			}
		}
	}
	if restored {
		s.publish()
	}
	return nil
}
