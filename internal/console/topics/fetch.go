package topics

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxFetchBytes bounds one reply, but for a first batch that is larger.
	maxFetchBytes = 4 << 20
	// fetchWaitMillis matters only to a read from the tier: all that is asked for exists.
	fetchWaitMillis = 1000
	// recordOverheadBytes is about what a decoded record takes beside its bytes.
	recordOverheadBytes = 160
)

func firstFetchBytes(lanes int) int32 {
	return int32(min(max(maxFetchBytes/lanes, 8<<10), 256<<10))
}

var errSpent = errors.New("the scan has read all that it may")

// meter counts the bytes that a scan reads. It sits in the decompressor too, since
// a small reply can expand a thousandfold.
type meter struct {
	left     atomic.Int64
	expander kgo.Decompressor
}

// decompressor is shared for the sake of its pooled decoders.
var decompressor = sync.OnceValue(func() kgo.Decompressor { return kgo.DefaultDecompressor() })

func newMeter(bytes int64) *meter {
	m := &meter{expander: decompressor()}
	m.left.Store(bytes)
	return m
}

func (m *meter) spent() bool { return m.left.Load() <= 0 }

// Decompress implements kgo.Decompressor.
func (m *meter) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if m.spent() {
		return nil, errSpent
	}
	out, err := m.expander.Decompress(src, codec)
	m.left.Add(-int64(max(len(out)-len(src), 0)))
	return out, err
}

// fetch asks each leader once for its hungry lanes.
func (rd *reader) fetch(ctx context.Context, m *meter) {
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
			if err := rd.fetchFrom(ctx, leader, lanes, m); err != nil && ctx.Err() == nil {
				for _, l := range lanes {
					l.err = err
				}
			}
		})
	}
	asking.Wait()
}

func (rd *reader) fetchFrom(ctx context.Context, leader int32, lanes []*lane, m *meter) error {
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
			if l := asked[p.Partition]; l != nil && rd.deliver(l, p, m) {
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
func (rd *reader) deliver(l *lane, p *kmsg.FetchResponseTopicPartition, m *meter) bool {
	options := kgo.ProcessFetchPartitionOpts{Offset: l.keepFrom(), Topic: *rd.topic.Topic, Partition: l.partition}
	if rd.committed {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	fetched, next := kgo.ProcessFetchPartition(options, p, m, nil)
	m.left.Add(-int64(len(p.RecordBatches) + recordOverheadBytes*len(fetched.Records)))
	switch {
	case next > l.fetchOffset():
		l.accept(fetched.Records, next, len(p.RecordBatches))
		// Else the last large batch of each of many partitions would spend a page's budget.
		if rd.keep > 0 {
			m.left.Add(int64(l.shed(rd.keep)))
		}
	case errors.Is(fetched.Err, errSpent):
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange) && p.LogStartOffset > l.fetchOffset():
		l.trim(p.LogStartOffset)
	case fetched.Err != nil:
		l.err = fetched.Err
	default:
		return false
	}
	return true
}
