package topics

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	// maxFetchBytes bounds one reply, but for a first batch that is larger.
	maxFetchBytes = 4 << 20
	// fetchWaitMillis matters only to a read from the tier: all that is asked for exists.
	fetchWaitMillis = 1000
)

func firstFetchBytes(lanes int) int32 {
	return int32(min(max(maxFetchBytes/lanes, 8<<10), 256<<10))
}

// fetch asks each leader once for its hungry lanes.
func (rd *reader) fetch(ctx context.Context, memory *admin.Allowance) {
	byLeader := map[int32][]*lane{}
	for _, l := range rd.lanes {
		if l.hungry() {
			byLeader[l.leader] = append(byLeader[l.leader], l)
		}
	}
	var asking sync.WaitGroup
	for leader, lanes := range byLeader {
		asking.Go(func() {
			// The end of the scan's time is no fault of the leader's.
			if err := rd.fetchFrom(ctx, leader, lanes, memory); err != nil && ctx.Err() == nil {
				for _, l := range lanes {
					l.err = err
				}
			}
		})
	}
	asking.Wait()
}

func (rd *reader) fetchFrom(ctx context.Context, leader int32, lanes []*lane, memory *admin.Allowance) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = *rd.topic.Topic, rd.topic.TopicID
	asked := make(map[int32]*lane, len(lanes))
	for _, l := range lanes {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = l.partition, l.fetchOffset(), l.fetchBytes
		topic.Partitions, asked[l.partition] = append(topic.Partitions, p), l
	}
	req := kmsg.NewPtrFetchRequest()
	req.Topics = append(req.Topics, topic)
	req.MaxBytes, req.MinBytes, req.MaxWaitMillis = maxFetchBytes, 1, fetchWaitMillis
	if rd.committed {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, rd.client.Broker(int(leader)))
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	crowded := false
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if l := asked[p.Partition]; l != nil && rd.deliver(l, p, memory) {
				crowded = true
				delete(asked, p.Partition)
			}
		}
	}
	// A reply that a quota has emptied is no fault either.
	if resp.ThrottleMillis == 0 {
		for _, l := range asked {
			l.starve(crowded)
		}
	}
	return nil
}

// deliver gives a lane its part of a reply, and reports whether that told it anything.
func (rd *reader) deliver(l *lane, p *kmsg.FetchResponseTopicPartition, memory *admin.Allowance) bool {
	options := kgo.ProcessFetchPartitionOpts{Offset: l.keepFrom(), Topic: *rd.topic.Topic, Partition: l.partition}
	if rd.committed {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	fetched, next := memory.Decode(options, p)
	switch {
	case next > l.fetchOffset():
		l.accept(fetched.Records, next, len(p.RecordBatches))
		// Else the last large batch of each of many partitions would spend a page's budget.
		if rd.keep > 0 {
			memory.Refund(l.shed(rd.keep))
		}
	case errors.Is(fetched.Err, admin.ErrSpent):
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange) && p.LogStartOffset > l.fetchOffset():
		l.trim(p.LogStartOffset)
	case fetched.Err != nil:
		l.err = fetched.Err
	default:
		return false
	}
	return true
}
