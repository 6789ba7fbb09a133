package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// CreatePartitions raises the partition counts of topics.
type CreatePartitions struct {
	Topics       []Growth
	ValidateOnly bool
}

// Growth is a topic's new count and, unless nil, the brokers of each new partition.
type Growth struct {
	Topic      string
	Count      int32
	Assignment [][]int32
}

// Decide implements Decision.
func (r CreatePartitions) Decide(s State) ([]*metadata.Record, []error) {
	var records []*metadata.Record
	results := make([]error, len(r.Topics))
	mentions := countBy(r.Topics, func(g Growth) string { return g.Topic })
	placer := newPlacer(s.Image)
	for i, g := range r.Topics {
		topic := s.Image.Topic(g.Topic)
		var added []*metadata.Partition
		switch {
		case mentions[g.Topic] > 1:
			results[i] = repeatedTopic(g.Topic)
		case topic == nil:
			results[i] = unknownTopic(g.Topic)
		default:
			added, results[i] = g.place(topic, placer)
		}
		for n, p := range added {
			records = append(records, metadata.PartitionRecord(topic.ID, int32(len(topic.Partitions)+n), p))
		}
	}
	if r.ValidateOnly {
		return nil, results
	}
	return records, results
}

func (g Growth) place(topic *metadata.Topic, placer *placer) ([]*metadata.Partition, error) {
	// During a reassignment, the factor is the one that the first partition will end with.
	first := topic.Partitions[0]
	more, factor := int(g.Count)-len(topic.Partitions), len(first.Replicas)-len(first.Removing)
	switch {
	case more <= 0:
		return nil, kafkaerr.New(kerr.InvalidPartitions, "topic %s has %d partitions, and the count can only rise", topic.Name, len(topic.Partitions))
	case g.Count > maxPartitionsPerTopic:
		return nil, kafkaerr.New(kerr.InvalidPartitions, "a topic can have at most %d partitions", maxPartitionsPerTopic)
	case g.Assignment == nil:
		return placer.spread(more, factor)
	case len(g.Assignment) != more:
		return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment covers %d partitions, but %d are being added", len(g.Assignment), more)
	}
	return placer.assign(g.Assignment, factor)
}
