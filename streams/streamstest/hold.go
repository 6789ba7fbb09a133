package streamstest

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Partition is one of a topic's. An internal topic has the name that Topology.String prints.
type Partition struct {
	Topic string
	Index int32
}

// Hold keeps the topology from reading what is written to these topics from now on, or with no
// names to any internal topic. So a test can bring about the races that a cluster allows.
func (d *Driver) Hold(topics ...string) {
	d.tb.Helper()
	for _, t := range d.named(topics) {
		t.holding = t.holding || t.internal || len(topics) > 0
	}
}

// Held returns the partitions that have held records, the one with the oldest first.
func (d *Driver) Held() (partitions []Partition) {
	for _, r := range d.held {
		if p := d.partitionOf(r); !slices.Contains(partitions, p) {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// Deliver lets the topology read the oldest held record of one partition.
func (d *Driver) Deliver(p Partition) {
	d.tb.Helper()
	i := slices.IndexFunc(d.held, func(r *kgo.Record) bool { return d.partitionOf(r) == p })
	if i < 0 {
		d.must(fmt.Errorf("%s[%d] has no held record", p.Topic, p.Index))
	}
	d.pending = append(d.pending, d.held[i])
	d.held = slices.Delete(d.held, i, i+1)
	d.must(d.settle())
}

// Release ends the hold on these topics, or with no names on all. Their records arrive at
// once, so a task that reads several of them merges them by time.
func (d *Driver) Release(topics ...string) {
	d.tb.Helper()
	for _, t := range d.named(topics) {
		t.holding = false
	}
	for _, r := range take(&d.held) {
		if d.topics[r.Topic].holding {
			d.held = append(d.held, r)
		} else {
			d.pending = append(d.pending, r)
		}
	}
	d.must(d.settle())
}

func (d *Driver) partitionOf(r *kgo.Record) Partition {
	return Partition{Topic: d.topics[r.Topic].name, Index: r.Partition}
}

// named returns the topics of these names, or with none all that are read.
func (d *Driver) named(names []string) (topics []*topic) {
	d.tb.Helper()
	for _, t := range d.topics {
		if t.isRead() && (len(names) == 0 || slices.Contains(names, t.name)) {
			topics = append(topics, t)
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(topics, func(t *topic) bool { return t.name == name }) {
			d.must(fmt.Errorf("the topology does not read %s", name))
		}
	}
	return topics
}
