package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/admin"
)

// plan returns the moves that the flags ask for, less those with nothing to do.
func (r *reassignment) plan(ctx context.Context, c *cluster, moving map[admin.TopicPartition]move) ([]move, error) {
	brokers, err := admin.DescribeRoster(ctx, c.client)
	if err != nil {
		return nil, c.Explain(err)
	}
	var current placements
	if r.fromFile == nil {
		current, err = c.selected(ctx, r.topic, r.partitions)
	} else if len(r.fromFile) > 0 {
		current, err = c.placementsOf(ctx, admin.SortedPartitions(r.fromFile))
	}
	if err != nil {
		return nil, err
	}
	targets, err := r.targets(brokers, current, moving)
	if err != nil {
		return nil, err
	}
	var moves []move
	gaining := map[int32]bool{}
	for _, tp := range admin.SortedPartitions(targets) {
		from := current[tp].Replicas
		if m, ok := moving[tp]; ok {
			from = m.From
		} else if slices.Equal(from, targets[tp]) && r.logDirs[tp] == nil {
			continue
		}
		m := newMove(tp, from, targets[tp])
		m.LogDirs = r.logDirs[tp]
		for _, id := range m.To {
			if _, ok := brokers.Find(id); !ok {
				return nil, fmt.Errorf("cannot put %s on broker %d, which is not registered; the brokers that run are %s", tp, id, brokersCell(brokers.Live()))
			}
		}
		for _, id := range m.Adding {
			gaining[id] = true
		}
		moves = append(moves, m)
	}
	for _, id := range without(slices.Sorted(maps.Keys(gaining)), brokers.Live()) {
		notef(r.notices, "Warning: broker %d is fenced, so the moves to it cannot finish until it is back.", id)
	}
	return moves, nil
}

func (r *reassignment) targets(brokers admin.Roster, current placements, moving map[admin.TopicPartition]move) (map[admin.TopicPartition][]int32, error) {
	if r.fromFile != nil {
		return r.fromFile, nil
	}
	targets := make(map[admin.TopicPartition][]int32, len(current))
	if !r.draining {
		for tp := range current {
			targets[tp] = r.replicas
		}
		return targets, nil
	}
	for tp, p := range current {
		targets[tp] = p.Replicas
		if m, ok := moving[tp]; ok {
			targets[tp] = m.To
		}
	}
	drained, err := planDrain(r.drain, brokers, targets)
	if err != nil {
		return nil, err
	}
	// The broker is not empty until the moves that are under way have finished too.
	for tp, m := range moving {
		if drained[tp] == nil && slices.Contains(m.Removing, r.drain) {
			drained[tp] = m.To
		}
	}
	return drained, nil
}
