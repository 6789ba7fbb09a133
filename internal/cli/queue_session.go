package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	// acquireExactly is the mode in which a broker takes MaxRecords literally.
	acquireExactly = 1
	// ackGap acknowledges an offset that has no record.
	ackGap kgo.AckStatus = 0
)

type sharePartition struct {
	admin.TopicPartition
	id kadm.TopicID
}

// shareSession is a member's session with one leader.
type shareSession struct {
	leader int32
	epoch  int32 // Of the next request.
	// wanted is what the session should fetch, and known what the broker has been told.
	wanted, known []sharePartition
}

// advance takes the outcome of a request. After a failure, the next opens a new session.
func (s *shareSession) advance(err error) {
	if s.epoch = s.epoch%math.MaxInt32 + 1; err != nil {
		s.epoch, s.known = 0, nil
	}
}

// acquisition is what one fetch took from one partition.
type acquisition struct {
	sharePartition
	ranges  []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
	records []*kgo.Record
	// done is how many of the records have been dealt with.
	done int
}

// fetch returns what it took, even beside an error. A signal does not cut it
// short, since the broker may already have counted the deliveries.
func (m *queueMember) fetch(ctx context.Context, s *shareSession, most int32, wait time.Duration) (taken []acquisition, failure error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait+m.cluster.timeout)
	defer cancel()
	req := &kmsg.ShareFetchRequest{
		GroupID: &m.queue, MemberID: &m.id, ShareSessionEpoch: s.epoch, ShareAcquireMode: acquireExactly, MaxRecords: most, BatchSize: most,
		MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: memberFetchBytes, //nolint:gosec // At most fetchWait.
	}
	s.update(req)
	resp, err := req.RequestWith(ctx, m.cluster.client.Broker(int(s.leader)))
	if err == nil {
		err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
	} else {
		err = m.cluster.Explain(err)
	}
	if s.advance(err); err != nil {
		m.details = nil
		return nil, judgeQueueError(fmt.Errorf("cannot fetch for queue %q: %w", m.queue, err))
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			i := slices.IndexFunc(s.wanted, func(w sharePartition) bool { return w.id == topic.TopicID && w.Partition == p.Partition })
			if i < 0 {
				continue
			}
			a := acquisition{sharePartition: s.wanted[i], ranges: p.AcquiredRecords}
			if err := admin.Refused(p.ErrorCode, p.ErrorMessage); err != nil {
				m.details = nil
				failure = cmp.Or(failure, judgeQueueError(fmt.Errorf("cannot read %s: %w", a.TopicPartition, err)))
			} else if err := a.decode(p.Records); err != nil {
				failure = fmt.Errorf("cannot read %s: %w", a.TopicPartition, err)
			} else if len(a.ranges) > 0 {
				taken = append(taken, a)
			}
		}
	}
	return taken, failure
}

// update has req tell the broker how the wanted partitions have changed.
func (s *shareSession) update(req *kmsg.ShareFetchRequest) {
	for _, p := range s.wanted {
		if slices.Contains(s.known, p) {
			continue
		}
		if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != p.id {
			req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: p.id})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: p.Partition})
	}
	for _, p := range s.known {
		if !slices.Contains(s.wanted, p) {
			req.ForgottenTopicsData = append(req.ForgottenTopicsData, kmsg.ShareFetchRequestForgottenTopicsData{TopicID: p.id, Partitions: []int32{p.Partition}})
		}
	}
	s.known = s.wanted
}

// decode keeps the acquired records. Their batches may hold others too.
func (a *acquisition) decode(batches []byte) error {
	options := kgo.ProcessFetchPartitionOpts{Topic: a.Topic, Partition: a.Partition}
	fetched, _ := kgo.ProcessFetchPartition(options, &kmsg.FetchResponseTopicPartition{Partition: a.Partition, RecordBatches: batches}, kgo.DefaultDecompressor(), nil)
	slices.SortFunc(a.ranges, func(x, y kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) int {
		return cmp.Compare(x.FirstOffset, y.FirstOffset)
	})
	ranges := a.ranges
	for _, record := range fetched.Records {
		for len(ranges) > 0 && ranges[0].LastOffset < record.Offset {
			ranges = ranges[1:]
		}
		if len(ranges) > 0 && ranges[0].FirstOffset <= record.Offset {
			a.records = append(a.records, record)
		}
	}
	return fetched.Err
}

// verdicts covers the acquired offsets up to the first record that is not done.
func (a *acquisition) verdicts(verdict kgo.AckStatus) (batches []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch) {
	add := func(first, last int64, status kgo.AckStatus) {
		switch n := len(batches); {
		case first > last:
		case n > 0 && batches[n-1].LastOffset+1 == first && batches[n-1].AcknowledgeTypes[0] == int8(status):
			batches[n-1].LastOffset = last
		default:
			batches = append(batches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: first, LastOffset: last, AcknowledgeTypes: []int8{int8(status)}})
		}
	}
	i := 0
	for _, r := range a.ranges {
		next := r.FirstOffset
		for ; i < len(a.records) && a.records[i].Offset <= r.LastOffset; i++ {
			if i == a.done {
				return batches
			}
			offset := a.records[i].Offset
			add(next, offset-1, ackGap)
			add(offset, offset, verdict)
			next = offset + 1
		}
		add(next, r.LastOffset, ackGap)
	}
	return batches
}

// acknowledge gives the verdict on the records that are done, even after a signal.
func (m *queueMember) acknowledge(ctx context.Context, s *shareSession, taken []acquisition, verdict kgo.AckStatus) error {
	req := &kmsg.ShareAcknowledgeRequest{GroupID: &m.queue, MemberID: &m.id, ShareSessionEpoch: s.epoch}
	for _, a := range taken {
		batches := a.verdicts(verdict)
		if len(batches) == 0 {
			continue
		}
		if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != a.id {
			req.Topics = append(req.Topics, kmsg.ShareAcknowledgeRequestTopic{TopicID: a.id})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ShareAcknowledgeRequestTopicPartition{Partition: a.Partition, AcknowledgementBatches: batches})
	}
	if len(req.Topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.cluster.timeout)
	defer cancel()
	resp, err := req.RequestWith(ctx, m.cluster.client.Broker(int(s.leader)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if s.advance(err); err == nil {
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("cannot %s the last records printed, so queue %q may deliver them again: %w", verdict, m.queue, m.cluster.Explain(err))
	}
	return nil
}
