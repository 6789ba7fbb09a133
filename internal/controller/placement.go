package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// MaxPartitionsPerRequest is Kafka's bound on the partitions that one request may create.
	MaxPartitionsPerRequest = 10_000
	// maxPartitionsPerTopic keeps "topic-partition" within a 255-byte file name.
	maxPartitionsPerTopic = 100_000
	// maxPartitions bounds the memory that topics can take on every node.
	maxPartitions = 1_000_000
)

// placer gives replicas to the partitions that one request creates.
type placer struct {
	image *metadata.Image
	// active and inactive each take their brokers from the racks in turn.
	active, inactive []*metadata.Broker
	placed           int
}

func newPlacer(image *metadata.Image) *placer {
	p := &placer{image: image}
	for _, b := range image.Brokers() {
		if !image.TakesReplicas(b.ID) {
			continue
		}
		if b.Active() {
			p.active = append(p.active, b)
		} else {
			p.inactive = append(p.inactive, b)
		}
	}
	alternateRacks(p.active)
	alternateRacks(p.inactive)
	return p
}

// alternateRacks puts the first broker of every rack before the second of any, and so on.
func alternateRacks(brokers []*metadata.Broker) {
	seen, turn := map[string]int{}, map[int32]int{}
	for _, b := range brokers {
		turn[b.ID] = seen[b.Rack]
		seen[b.Rack]++
	}
	slices.SortFunc(brokers, func(a, b *metadata.Broker) int {
		return cmp.Or(cmp.Compare(turn[a.ID], turn[b.ID]), cmp.Compare(a.Rack, b.Rack))
	})
}

func (p *placer) checkRoom(count int) error {
	switch {
	case p.placed+count > MaxPartitionsPerRequest:
		return kafkaerr.New(kerr.PolicyViolation, "one request can create at most %d partitions", MaxPartitionsPerRequest)
	case p.image.PartitionCount()+p.placed+count > maxPartitions:
		return kafkaerr.New(kerr.PolicyViolation, "a cluster can have at most %d partitions", maxPartitions)
	}
	return nil
}

// spread places partitions evenly. It uses inactive brokers only where the active are too few.
func (p *placer) spread(count, factor int) ([]*metadata.Partition, error) {
	switch brokers := len(p.active) + len(p.inactive); {
	case factor > brokers && len(p.image.Drained()) > 0:
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and only %d take replicas, since %v are drained", factor, brokers, p.image.Drained())
	case factor > brokers && slices.ContainsFunc(p.image.Brokers(), func(b *metadata.Broker) bool { return b.Cordoned }):
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and only %d have a log directory that is not cordoned", factor, brokers)
	case factor > brokers:
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor,
			"a replication factor of %d needs as many brokers, and the cluster has %d", factor, brokers)
	case len(p.active) == 0:
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor, "every broker is fenced, stopping or cordoned")
	}
	if err := p.checkRoom(count); err != nil {
		return nil, err
	}
	partitions := make([]*metadata.Partition, count)
	for i := range partitions {
		partitions[i] = p.newPartition(p.replicas(p.image.PartitionCount()+p.placed, factor))
		p.placed++
	}
	return partitions, nil
}

// replicas places the cluster's nth partition. Leaders go round the brokers,
// and each round shifts the followers, so that a broker's load falls on all
// the others when it fails.
func (p *placer) replicas(n, factor int) []int32 {
	ring := rotated(p.active, n)
	replicas := append(make([]int32, 0, factor), ring[0].ID)
	inRack := map[string]int{ring[0].Rack: 1}
	for _, candidates := range [][]*metadata.Broker{rotated(ring[1:], n/len(ring)), rotated(p.inactive, n)} {
		for len(replicas) < factor && len(candidates) > 0 {
			next := slices.MinFunc(candidates, func(a, b *metadata.Broker) int { return cmp.Compare(inRack[a.Rack], inRack[b.Rack]) })
			candidates = slices.DeleteFunc(candidates, func(b *metadata.Broker) bool { return b == next })
			replicas = append(replicas, next.ID)
			inRack[next.Rack]++
		}
	}
	return replicas
}

// rotated returns a copy that starts n places on.
func rotated(brokers []*metadata.Broker, n int) []*metadata.Broker {
	n %= max(len(brokers), 1)
	return slices.Concat(brokers[n:], brokers[:n])
}

// assign places partitions where the caller says, each on factor brokers.
func (p *placer) assign(assignment [][]int32, factor int) ([]*metadata.Partition, error) {
	if err := p.checkRoom(len(assignment)); err != nil {
		return nil, err
	}
	partitions := make([]*metadata.Partition, len(assignment))
	for i, replicas := range assignment {
		if err := cmp.Or(checkReplicas(p.image, replicas), checkUndrained(p.image, replicas)); err != nil {
			return nil, err
		}
		if len(replicas) != factor {
			return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment gives a partition %d replicas where the others have %d", len(replicas), factor)
		}
		if !slices.ContainsFunc(replicas, func(id int32) bool { return p.image.Broker(id).Active() }) {
			return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment gives a partition only brokers that are fenced or stopping: %v", replicas)
		}
		partitions[i] = p.newPartition(replicas)
	}
	p.placed += len(assignment)
	return partitions, nil
}

// checkReplicas vets the brokers that a client chose for one partition.
func checkReplicas(image *metadata.Image, replicas []int32) error {
	if len(replicas) == 0 {
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment gives a partition no replica")
	}
	for r, id := range replicas {
		if image.Broker(id) == nil {
			return kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d, which is not in the cluster", id)
		}
		if slices.Contains(replicas[:r], id) {
			return kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d twice for one partition", id)
		}
	}
	return nil
}

func checkUndrained(image *metadata.Image, added []int32) error {
	if i := slices.IndexFunc(added, image.IsDrained); i >= 0 {
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment names broker %[1]d, which is drained until `klamm cluster drain %[1]d --undo`", added[i])
	}
	return nil
}

// newPartition needs an active broker among the replicas.
func (p *placer) newPartition(replicas []int32) *metadata.Partition {
	isr := activeAmong(p.image, replicas)
	return &metadata.Partition{Replicas: replicas, ISR: isr, Leader: isr[0]}
}
