package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// MaxPartitionsPerRequest is Kafka's bound on the partitions that one request may create.
	MaxPartitionsPerRequest = 10_000
	// MaxPartitionsPerTopic keeps "topic-partition" within a 255-byte file name.
	MaxPartitionsPerTopic = 100_000
	// MaxPartitions bounds the memory that topics can take on every node.
	MaxPartitions = 1_000_000
)

// placer gives replicas to the partitions that one request creates.
type placer struct {
	image   *metadata.Image
	brokers []*metadata.Broker
	placed  int
}

func newPlacer(image *metadata.Image) *placer {
	return &placer{image: image, brokers: image.Brokers()}
}

func (p *placer) checkRoom(count int) error {
	switch {
	case p.placed+count > MaxPartitionsPerRequest:
		return kafkaerr.New(kerr.PolicyViolation, "one request can create at most %d partitions", MaxPartitionsPerRequest)
	case p.image.PartitionCount()+p.placed+count > MaxPartitions:
		return kafkaerr.New(kerr.PolicyViolation, "a cluster can have at most %d partitions", MaxPartitions)
	}
	return nil
}

// spread places partitions on the brokers in rotation.
func (p *placer) spread(count, factor int) ([]*metadata.Partition, error) {
	if factor > len(p.brokers) {
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and the cluster has %d", factor, len(p.brokers))
	}
	if err := p.checkRoom(count); err != nil {
		return nil, err
	}
	partitions := make([]*metadata.Partition, count)
	for i := range partitions {
		replicas := make([]int32, factor)
		for r := range replicas {
			replicas[r] = p.brokers[(p.image.PartitionCount()+p.placed+r)%len(p.brokers)].ID
		}
		partitions[i] = newPartition(replicas)
		p.placed++
	}
	return partitions, nil
}

// assign places partitions where the caller says, each on factor brokers.
func (p *placer) assign(assignment [][]int32, factor int) ([]*metadata.Partition, error) {
	if err := p.checkRoom(len(assignment)); err != nil {
		return nil, err
	}
	partitions := make([]*metadata.Partition, len(assignment))
	for i, replicas := range assignment {
		if len(replicas) == 0 {
			return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment gives a partition no replica")
		}
		for r, id := range replicas {
			if p.image.Broker(id) == nil {
				return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d, which is not in the cluster", id)
			}
			if slices.Contains(replicas[:r], id) {
				return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d twice for one partition", id)
			}
		}
		if len(replicas) != factor {
			return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment gives a partition %d replicas where the others have %d", len(replicas), factor)
		}
		partitions[i] = newPartition(replicas)
	}
	p.placed += len(assignment)
	return partitions, nil
}

func newPartition(replicas []int32) *metadata.Partition {
	return &metadata.Partition{Replicas: replicas, ISR: replicas, Leader: replicas[0]}
}
