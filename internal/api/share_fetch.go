package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue"
)

// The modes of acquiring: one finishes the batch that it has begun, and one stops at MaxRecords.
const wholeBatches, recordLimit = 0, 1

var shareFetchLayout = layout{
	text(), text(), fixed(24), fixed(2).from(2), acknowledgedTopics,
	structs(fixed(16), values(fixed(4))),
}

func handleShareFetch(ctx context.Context, c *call, req *kmsg.ShareFetchRequest) error {
	var resp queue.Response
	request, err := c.shareRequest(req.GroupID, req.MemberID, req.ShareSessionEpoch, req.IsRenewAck)
	if err == nil {
		err = checkShareFetch(req)
	}
	if err == nil {
		if err := c.awaitFirstFetch(); err != nil {
			return err
		}
		request.Fetch, request.Partitions = c.shareFetch(req), sharePartitions(req)
		resp, err = c.Queues.Serve(ctx, request)
	}
	w := shareFetchWriter{fetchWriter{call: c, version: req.Version, flexible: true}}
	err = w.response(err, resp)
	c.answered()
	return err
}

func checkShareFetch(req *kmsg.ShareFetchRequest) error {
	switch {
	case req.IsRenewAck && (req.MaxBytes != 0 || req.MinBytes != 0 || req.MaxRecords != 0 || req.MaxWaitMillis != 0):
		return kafkaerr.New(kerr.InvalidRequest, "a fetch that renews locks must have 0 for MaxBytes, MinBytes, MaxRecords and MaxWaitMs")
	case req.ShareAcquireMode != wholeBatches && req.ShareAcquireMode != recordLimit:
		return kafkaerr.New(kerr.InvalidRequest, "there is no acquire mode %d", req.ShareAcquireMode)
	}
	return nil
}

func (c *call) shareFetch(req *kmsg.ShareFetchRequest) *queue.Fetch {
	broker := c.Settings().Broker()
	fetch := &queue.Fetch{
		MaxWait:  min(time.Duration(req.MaxWaitMillis)*time.Millisecond, broker.ConnectionMaxIdle),
		MinBytes: int(req.MinBytes), MaxBytes: min(c.fetchBytes(req.MaxBytes), int(broker.FetchMaxBytes)),
		MaxRecords: int(req.MaxRecords), BatchSize: int(req.BatchSize), Strict: req.ShareAcquireMode == recordLimit,
		Watch: c.frame.Watch,
	}
	if c.heavy() {
		fetch.MaxWait = min(fetch.MaxWait, maxHeavyWait)
	}
	for _, topic := range req.ForgottenTopicsData {
		for _, p := range topic.Partitions {
			fetch.Forgotten = append(fetch.Forgotten, metadata.PartitionKey{Topic: topic.TopicID, Index: p})
		}
	}
	return fetch
}

func sharePartitions(req *kmsg.ShareFetchRequest) (all []queue.Partition) {
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			all = append(all, sharePartition(topic.TopicID, p.Partition, p.AcknowledgementBatches))
		}
	}
	return all
}

// shareFetchWriter encodes a ShareFetch response around spans of files.
type shareFetchWriter struct{ fetchWriter }

// response takes over closing the results' payloads.
func (w *shareFetchWriter) response(refusal error, resp queue.Response) (err error) {
	var size int
	for i := range resp.Results {
		size += resp.Results[i].Payload.Len()
	}
	w.noTags() // The header's.
	w.int32(w.chargeFetched(size))
	w.outcome(refusal)
	w.int32(int32(resp.LockDuration.Milliseconds()))
	topics := runsByTopic(resp.Results)
	w.length(len(topics))
	for _, results := range topics {
		w.reply.Bytes = kbin.AppendUuid(w.reply.Bytes, results[0].Key.Topic)
		w.length(len(results))
		for i := range results {
			err = errors.Join(err, w.partition(&results[i]))
		}
		w.noTags()
	}
	w.reply.Bytes = w.leaders.appendTo(w.reply.Bytes)
	w.noTags()
	return err
}

func (w *shareFetchWriter) partition(r *queue.Result) error {
	w.int32(r.Key.Index)
	w.outcome(forShareConsumer(r.Err))
	w.outcome(r.AckErr)
	leader, epoch := w.shareLeader(&w.leaders, r)
	w.int32(leader)
	w.int32(epoch)
	w.noTags()
	w.length(r.Payload.Len())
	if r.Records > 0 {
		if p := w.Replicas.Hosted(r.Key); p != nil {
			p.CountFetched(r.Payload.Len())
		}
	}
	err := r.Payload.AppendTo(w.reply)
	w.length(len(r.Acquired))
	for _, a := range r.Acquired {
		w.int64(a.First)
		w.int64(a.Last)
		w.int16(a.Deliveries)
		w.noTags()
	}
	w.noTags()
	return err
}

// forShareConsumer gives a passing fault of the share state a code that Java's consumer retries, and does not throw for.
func forShareConsumer(err error) error {
	if code := kafkaerr.Code(err); code == kerr.CoordinatorNotAvailable.Code || code == kerr.RequestTimedOut.Code {
		return kafkaerr.New(kerr.ReplicaNotAvailable, "%w", err)
	}
	return err
}

func (w *shareFetchWriter) outcome(err error) {
	code, message := w.explain(err)
	w.int16(code)
	w.reply.Bytes = kbin.AppendCompactNullableString(w.reply.Bytes, message)
}
