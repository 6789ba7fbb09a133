package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	acksNone, acksLeader, acksAll = 0, 1, -1

	// maxDecompressionTime bounds the work that one request can pack into small,
	// highly compressed batches. Those not reached get a retriable error.
	maxDecompressionTime = 5 * time.Second
	// maxRecordFaults bounds the culprits that one reply names.
	maxRecordFaults = 10_000
	// maxPooledItems bounds the topics and partitions that a pooled produce has room for.
	maxPooledItems = 256
)

var produceLayout = layout{
	text().from(3), fixed(6),
	structs(text().until(12), fixed(16).from(13), structs(fixed(4), blob())),
}

// produce is one request's appends and the reply that waits for them.
type produce struct {
	call
	req  kmsg.ProduceRequest
	resp kmsg.ProduceResponse
	// results backs the partitions of resp.
	results []kmsg.ProduceResponseTopicPartition
	// finishLater is bound once, since a method value allocates.
	finishLater func(context.Context, *wire.Reply) error
	deadline    time.Time
	pending     []pendingWrite
	faults      int
	// decompressing leaves out the appends, whose time is the disk's doing.
	decompressing time.Duration
	// failure is the last partition's error, if any failed.
	failure error
	// targets has one item for each partition of req, in its order.
	targets        []target
	mixedProducers bool
}

type pendingWrite struct {
	replica.Write
	result *kmsg.ProduceResponseTopicPartition
}

// produces are used again, since fresh memory is a good part of what a small request costs.
var produces sync.Pool

func serveProduce(ctx context.Context, c *call) error {
	p, _ := produces.Get().(*produce)
	if p == nil {
		p = new(produce)
		p.finishLater = func(ctx context.Context, _ *wire.Reply) error {
			p.finish(ctx)
			p.recycle()
			return nil
		}
	}
	p.call, p.req.Version = *c, c.frame.Version
	err := p.decodeInto(ctx, &p.req, c.frame.Body)
	if err == nil {
		p.appendAll(p.metered(ctx, &p.req))
		p.chargeProduce()
		err = p.answer(ctx)
	}
	// The batches are in the frame, which is about to serve another request.
	clear(p.req.Topics)
	clear(p.targets)
	if p.releaseBudget(); c.reply.Deferred == nil {
		p.recycle()
	}
	return err
}

func (p *produce) recycle() {
	if cap(p.results) > maxPooledItems || cap(p.req.Topics) > maxPooledItems {
		return
	}
	clear(p.results)
	clear(p.pending)
	clear(p.resp.Topics)
	*p = produce{
		req: kmsg.ProduceRequest{Topics: p.req.Topics[:0]}, resp: kmsg.ProduceResponse{Topics: p.resp.Topics[:0]},
		results: p.results[:0], pending: p.pending[:0], targets: p.targets[:0], finishLater: p.finishLater,
	}
	produces.Put(p)
}

func (p *produce) appendAll(ctx context.Context) {
	req := &p.req
	p.deadline = p.began.Add(timeout(req.TimeoutMillis))
	if p.locateAll(); req.TransactionID != nil {
		p.admit(ctx)
	}
	p.resp.Version, p.resp.Topics = req.Version, slices.Grow(p.resp.Topics, len(req.Topics))[:len(req.Topics)]
	p.results = slices.Grow(p.results, len(p.targets))[:len(p.targets)]
	unused, targets := p.results, p.targets
	for i := range req.Topics {
		topic, out := &req.Topics[i], &p.resp.Topics[i]
		out.Topic, out.TopicID = topic.Topic, topic.TopicID
		out.Partitions, unused = unused[:len(topic.Partitions)], unused[len(topic.Partitions):]
		for j := range topic.Partitions {
			result := &out.Partitions[j]
			result.Default()
			result.Partition = topic.Partitions[j].Partition
			write, err := p.append(&targets[j])
			if err != nil {
				p.refuse(result, err)
				continue
			}
			result.BaseOffset, result.LogAppendTime, result.LogStartOffset = write.BaseOffset, write.AppendTime, write.LogStartOffset
			if write.Pending() {
				p.pending = append(p.pending, pendingWrite{write, result})
			}
		}
		targets = targets[len(topic.Partitions):]
	}
}

func (p *produce) answer(ctx context.Context) error {
	switch {
	case p.req.Acks == acksNone:
		p.reply.Silent = true
		p.answered()
		if p.failure != nil {
			// Closing is the only way to tell this client, which then refreshes its metadata.
			return fmt.Errorf("a Produce with acks=0 failed: %w", p.failure)
		}
	case len(p.pending) == 0 || p.heavy():
		p.finish(ctx)
	default:
		p.reply.Deferred, p.reply.DeferredBytes = p.finishLater, p.weight
	}
	return nil
}

func (p *produce) append(t *target) (replica.Write, error) {
	if t.err != nil {
		return replica.Write{}, t.err
	}
	batch, err := p.validate(t.partition, t.batch)
	switch {
	case err != nil:
		return replica.Write{}, err
	case batch.Transactional():
		return p.appendTransactional(t, batch)
	}
	return t.partition.Append(batch, p.req.Acks == acksAll, p.began)
}

func (p *produce) validate(partition *replica.Partition, batch record.Batch) (record.Batch, error) {
	if batch.Codec() == record.None {
		return partition.Validate(batch, p.began)
	}
	if p.decompressing > maxDecompressionTime {
		partition.Postpone(batch, p.began)
		return nil, kafkaerr.New(kerr.RequestTimedOut, "the request's earlier batches took over %s to decompress", maxDecompressionTime)
	}
	began := time.Now()
	batch, err := partition.Validate(batch, p.began)
	p.decompressing += time.Since(began)
	return batch, err
}

func (p *produce) finish(ctx context.Context) {
	for i := range p.pending {
		if err := p.pending[i].Wait(ctx, p.deadline); err != nil {
			p.refuse(p.pending[i].result, err)
		}
	}
	if p.failure != nil && p.resp.Version >= 10 {
		p.redirect()
	}
	p.respond(&p.resp)
}

// redirect names the leaders of the partitions that this broker does not lead.
func (p *produce) redirect() {
	var leaders redirects
	v := p.view()
	for _, topic := range p.resp.Topics {
		for i := range topic.Partitions {
			if result := &topic.Partitions[i]; result.ErrorCode == kerr.NotLeaderForPartition.Code {
				key := replica.Key{Topic: topic.Topic, TopicID: topic.TopicID, ByID: p.resp.Version >= 13, Partition: result.Partition}
				result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = leaders.add(v, key)
			}
		}
	}
	for _, b := range leaders {
		p.resp.Brokers = append(p.resp.Brokers, kmsg.ProduceResponseBroker(b))
	}
}

func (p *produce) refuse(result *kmsg.ProduceResponseTopicPartition, err error) {
	p.failure = err
	result.BaseOffset, result.LogAppendTime, result.LogStartOffset = -1, -1, -1
	result.ErrorCode, result.ErrorMessage = p.explain(olderStorageError(err, p.resp.Version <= 3))
	if culprits, ok := errors.AsType[*record.RecordsError](err); ok && p.faults < maxRecordFaults {
		p.faults += len(culprits.Records)
		for _, r := range culprits.Records {
			result.ErrorRecords = append(result.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: r.Index, ErrorMessage: &r.Message})
		}
	}
}

// olderStorageError gives versions that do not know KAFKA_STORAGE_ERROR a code that they retry.
func olderStorageError(err error, older bool) error {
	if older && errors.Is(err, kerr.KafkaStorageError) {
		return kerr.NotLeaderForPartition
	}
	return err
}
