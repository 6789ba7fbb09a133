package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/controller/balance"
)

// planDrain gives each replica of one broker to another, and leaves all else where it
// is. It runs the controller's planner here, without sizes, so it works on Kafka too.
func planDrain(drained int32, r admin.Roster, current map[admin.TopicPartition][]int32) (map[admin.TopicPartition][]int32, error) {
	var c balance.Cluster
	roles, keys := map[int32]balance.Role{}, admin.SortedPartitions(current)
	for _, tp := range keys {
		c.Partitions = append(c.Partitions, balance.Partition{Topic: tp.Topic, Replicas: current[tp]})
		for _, id := range current[tp] {
			roles[id] = balance.Closed
		}
	}
	for _, id := range r.Live() {
		roles[id] = balance.Open
	}
	_, registered := r.Find(drained)
	if _, known := roles[drained]; !registered && !known {
		return nil, fmt.Errorf("there is no broker %d; 'klamm cluster status' lists them", drained)
	}
	roles[drained] = balance.Leaving
	for _, id := range slices.Sorted(maps.Keys(roles)) {
		b, _ := r.Find(id)
		c.Brokers = append(c.Brokers, balance.Broker{ID: id, Rack: b.Rack, Role: roles[id]})
	}
	plan := balance.Make(c, balance.Goal{})
	if len(plan.Stuck) > 0 {
		return nil, fmt.Errorf("cannot drain broker %d: every other running broker already has a replica of %s, such as %s; add a broker, or drop the replica with --to",
			drained, counted(len(plan.Stuck), "partition"), keys[plan.Stuck[0].Partition])
	}
	targets := map[admin.TopicPartition][]int32{}
	for _, m := range plan.Moves {
		targets[keys[m.Partition]] = m.To
	}
	return targets, nil
}
