package controller

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
)

func TestPlacementIsEvenAndSpansRacks(t *testing.T) {
	// A letter is the rack of one broker. Racks of unequal size cannot have equal loads.
	for racks, even := range map[string]bool{"aaa": true, "aaaaa": true, "aabbcc": true, "aaabbb": true, "abcd": true, "aaabc": false} {
		s := newScript(t, metadata.MaxLevel)
		for id, rack := range strings.Split(racks, "") {
			r := s.restart(int32(id))
			r.Broker.Rack = rack
			decide(s, r)
		}
		// One partition at a time must spread as well as many at once.
		for n := range len(racks) * (len(racks) - 1) {
			decide(s, CreateTopics{Topics: []NewTopic{{Name: strings.Repeat("t", n+1), Partitions: 1, ReplicationFactor: 3}}})
		}
		rackOf := func(id int32) byte { return racks[id] }
		leads, hosts, heirs := map[int32]int{}, map[int32]int{}, map[int32]bool{}
		for topic := range s.Image.Topics() {
			p := topic.Partitions[0]
			if got, want := distinct(each(p.Replicas, rackOf)), min(distinct([]byte(racks)), 3); got != want || distinct(p.Replicas) != 3 {
				t.Errorf("%s: replicas %v are in %d racks, want %d", racks, p.Replicas, got, want)
			}
			leads[p.Leader]++
			for _, id := range p.Replicas {
				hosts[id]++
			}
			if p.Leader == 0 {
				heirs[p.Replicas[1]] = true
			}
		}
		if len(leads) != len(racks) || distinct(slices.Collect(maps.Values(leads))) != 1 || even && distinct(slices.Collect(maps.Values(hosts))) != 1 {
			t.Errorf("%s: brokers lead %v and host %v", racks, leads, hosts)
		}
		if len(heirs) < 2 {
			t.Errorf("%s: all leaderships of broker 0 would pass to %v", racks, heirs)
		}
	}
}

func distinct[T comparable](items []T) int {
	return len(countBy(items, func(item T) T { return item }))
}
