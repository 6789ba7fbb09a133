package node

import (
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

type ends = map[metadata.PartitionKey]int64

// findEnds is a group.EndFinder. It asks the other leaders side by side, so that one that is silent hides only its own partitions.
func (n *Node) findEnds(ctx context.Context, keys []metadata.PartitionKey) ends {
	image, found := n.replicas.Image(), ends{}
	elsewhere := map[int32][]metadata.PartitionKey{}
	for _, key := range keys {
		switch p := image.TopicByID(key.Topic).Partition(key.Index); {
		case p == nil || p.Leader == metadata.NoLeader:
		case p.Leader != n.self.NodeID:
			elsewhere[p.Leader] = append(elsewhere[p.Leader], key)
		default:
			if end, known := n.ownEnd(ctx, key); known {
				found[key] = end
			}
		}
	}
	answers := make(chan ends, len(elsewhere))
	for leader, keys := range elsewhere {
		go func() { answers <- n.askEnds(ctx, image, leader, keys) }()
	}
	for range elsewhere {
		maps.Copy(found, <-answers)
	}
	return found
}

func (n *Node) ownEnd(ctx context.Context, key metadata.PartitionKey) (end int64, known bool) {
	partition, err := n.replicas.Partition(replica.Key{TopicID: key.Topic, ByID: true, Partition: key.Index})
	if err != nil {
		return 0, false
	}
	found, err := partition.ListOffset(ctx, replica.Latest, -1, false)
	return found.Offset, err == nil
}

func (n *Node) askEnds(ctx context.Context, image *metadata.Image, leader int32, keys []metadata.PartitionKey) ends {
	req := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1}
	for _, key := range keys {
		if name := image.TopicByID(key.Topic).Name; len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != name {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: name})
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: key.Index, CurrentLeaderEpoch: -1, Timestamp: replica.Latest})
	}
	address := image.Broker(leader).AddressOn(n.broker().InterBrokerListener)
	client := wire.NewClient(wire.ClientConfig{Dial: n.toBrokers.dial, Address: address, ClientID: "klamm-metrics"})
	defer client.Close()
	answer, _ := client.Do(ctx, req) // Without an answer, the series are missing from this scrape.
	resp, _ := answer.(*kmsg.ListOffsetsResponse)
	if resp == nil {
		return nil
	}
	found := ends{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if topic := image.Topic(t.Topic); topic != nil && p.ErrorCode == 0 {
				found[metadata.PartitionKey{Topic: topic.ID, Index: p.Partition}] = p.Offset
			}
		}
	}
	return found
}
