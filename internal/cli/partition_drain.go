package cli

import (
	"cmp"
	"fmt"
	"slices"
)

// planDrain gives each replica of one broker to another, and leaves all else
// where it is. It prefers a rack that the partition lacks, then the broker with
// the fewest replicas of the topic, then the one with the fewest in all.
func planDrain(drained int32, r roster, current map[topicPartition][]int32) (map[topicPartition][]int32, error) {
	type share struct {
		topic  string
		broker int32
	}
	load, ofTopic, racks := map[int32]int{}, map[share]int{}, map[int32]string{}
	for _, b := range r.brokers {
		racks[b.ID] = b.Rack
	}
	for tp, replicas := range current {
		for _, id := range replicas {
			load[id]++
			ofTopic[share{tp.topic, id}]++
		}
	}
	if _, registered := r.find(drained); !registered && load[drained] == 0 {
		return nil, fmt.Errorf("there is no broker %d; 'klamm cluster status' lists them", drained)
	}

	live, targets := r.live(), map[topicPartition][]int32{}
	var stuck []topicPartition
	for _, tp := range sortedPartitions(current) {
		replicas := slices.Clone(current[tp])
		position := slices.Index(replicas, drained)
		if position < 0 {
			continue
		}
		candidates := without(live, replicas)
		if len(candidates) == 0 {
			stuck = append(stuck, tp)
			continue
		}
		neighbours := func(candidate int32) (n int) {
			for _, id := range replicas {
				if id != drained && racks[id] == racks[candidate] {
					n++
				}
			}
			return n
		}
		chosen := slices.MinFunc(candidates, func(a, b int32) int {
			return cmp.Or(neighbours(a)-neighbours(b), ofTopic[share{tp.topic, a}]-ofTopic[share{tp.topic, b}], load[a]-load[b])
		})
		load[chosen]++
		ofTopic[share{tp.topic, chosen}]++
		replicas[position], targets[tp] = chosen, replicas
	}
	if len(stuck) > 0 {
		return nil, fmt.Errorf("cannot drain broker %d: every other running broker already has a replica of %s, such as %s; add a broker, or drop the replica with --replicas",
			drained, counted(len(stuck), "partition"), stuck[0])
	}
	return targets, nil
}
