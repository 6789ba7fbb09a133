package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchDecodedBytes is where FetchOnce stops decoding further batches.
const fetchDecodedBytes = 16 << 20

// FetchOnce reads about 1 MiB at offset without waiting, markers included. It
// also returns the offset to read next.
func (c *Cluster) FetchOnce(ctx context.Context, leader int32, id kadm.TopicID, tp TopicPartition, offset int64, committed bool) ([]*kgo.Record, int64, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = tp.Partition, offset, 1<<20
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = tp.Topic, id
	topic.Partitions = append(topic.Partitions, partition)
	req := kmsg.NewPtrFetchRequest()
	req.Topics = append(req.Topics, topic)
	if committed {
		req.IsolationLevel = 1
	}

	resp, err := req.RequestWith(ctx, c.client.Broker(int(leader)))
	switch {
	case err != nil:
		return nil, offset, err
	case resp.ErrorCode != 0:
		return nil, offset, kerr.ErrorForCode(resp.ErrorCode)
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return nil, offset, fmt.Errorf("the broker did not answer for just %s", tp)
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: IsolationLevel(committed), KeepControlRecords: true}
	fetched, next := NewAllowance(c.client, fetchDecodedBytes).Decode(options, &resp.Topics[0].Partitions[0])
	return fetched.Records, next, fetched.Err
}

// IsolationLevel hides open and aborted transactions if committed is set.
func IsolationLevel(committed bool) kgo.IsolationLevel {
	if committed {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}
