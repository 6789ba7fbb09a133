//go:build integration

package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const queueName = "workers"

func (l *load) configureQueue() {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: queueName}
	for key, value := range map[string]string{
		"share.auto.offset.reset": "earliest", "share.delivery.count.limit": "3",
		"errors.deadletterqueue.topic.name": letterTopic, "errors.deadletterqueue.copy.record.enable": "true",
	} {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	client, request := l.connect(), kmsg.NewPtrIncrementalAlterConfigsRequest()
	defer client.Close()
	request.Resources = append(request.Resources, resource)
	response, err := request.RequestWith(l.t.Context(), client)
	must(l.t, err)
	must(l.t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}

func (l *load) startQueue() {
	l.feed(jobTopic, 3, jobsWritten, func(h *history) *[]entry { return &h.jobs })
	for range 2 {
		l.workers.relay(l.work)
	}
	l.tails = append(l.tails, l.follow(letterTopic, func(r *kgo.Record) {
		l.with(func(h *history) { h.deadLetters = append(h.deadLetters, entryOf(r).id) })
		l.count(lettersRead)
	}))
}

// verdict rejects a job in twenty, releases another until it is given up, and releases three more once.
func verdict(job id, deliveries int32) kgo.AckStatus {
	switch kind := job.serial % 20; {
	case kind == 0:
		return kgo.AckReject
	case kind == 1, kind < 5 && deliveries == 1:
		return kgo.AckRelease
	default:
		return kgo.AckAccept
	}
}

func (l *load) work(ctx context.Context) {
	w := &shareWatch{}
	client := l.connect(kgo.ShareGroup(queueName), kgo.ConsumeTopics(jobTopic), kgo.ShareMaxRecords(50), kgo.WithHooks(w), kgo.ShareAckCallback(w.answered))
	defer client.Close()
	for ; ctx.Err() == nil; sleep(ctx, beat) {
		poll, cancel := context.WithTimeout(ctx, time.Second)
		records := client.PollFetches(poll).Records()
		cancel()
		asked := w.polled()
		var accepted []entry
		for _, r := range records {
			job := entryOf(r)
			l.with(func(h *history) { h.deliveries = append(h.deliveries, delivery{job.id, asked}) })
			status := verdict(job.id, r.DeliveryCount())
			switch r.Ack(status); status {
			case kgo.AckReject:
				l.count(jobsRejected)
			case kgo.AckRelease:
				l.count(jobsReleased)
			default:
				accepted = append(accepted, job)
			}
		}
		flush, cancel := context.WithTimeout(l.t.Context(), turn)
		err := client.FlushAcks(flush)
		cancel()
		for _, job := range accepted {
			a := acceptance{job: job.id}
			if err == nil && w.confirmed(job.partition) {
				a.confirmed = time.Now()
				l.count(jobsAccepted)
			}
			l.with(func(h *history) { h.acceptances = append(h.acceptances, a) })
		}
		if err != nil {
			return // A late answer would be taken for one to the next acknowledgements.
		}
	}
}

// shareWatch tells what franz-go does not: when the fetch of a record began, since
// it fetches ahead, and whether a poll's acknowledgements were confirmed.
type shareWatch struct {
	mu sync.Mutex
	// When the fetches began that were answered since the last poll, and before that since the one before.
	recent, older []time.Time
	results       kgo.ShareAckResults
}

func (w *shareWatch) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	began := time.Now().Add(-e2e.WriteWait - e2e.DurationE2E())
	w.mu.Lock()
	defer w.mu.Unlock()
	if key == kmsg.ShareFetch.Int16() && e2e.Err() == nil {
		w.recent = append(w.recent, began)
	}
}

// polled returns a time before which no fetch of the poll's records began. A fetch that
// was answered just before the last poll may have been decoded only after it.
func (w *shareWatch) polled() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	began := slices.Concat(w.recent, w.older)
	w.recent, w.older, w.results = nil, w.recent, nil
	if len(began) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(began, time.Time.Compare)
}

func (w *shareWatch) answered(_ *kgo.Client, results kgo.ShareAckResults) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.results = append(w.results, results...)
}

// confirmed reports whether the partition has had answers since the poll, and all were good.
func (w *shareWatch) confirmed(partition int32) (good bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, result := range w.results {
		if result.Partition == partition {
			if good = result.Err == nil; !good {
				break
			}
		}
	}
	return good
}

// queueEmpty passes once the brokers hold every job to be settled.
func (l *load) queueEmpty() error {
	ends, err := l.admin.ListEndOffsets(l.t.Context(), jobTopic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	queues, err := l.admin.DescribeShareGroupOffsets(l.t.Context(), queueName)
	if err := errors.Join(err, queues[queueName].Err); err != nil {
		return err
	}
	for p := range int32(partitions) {
		end, _ := ends.Lookup(jobTopic, p)
		if start, ok := queues[queueName].Offsets.Lookup(jobTopic, p); !ok || start.Err != nil || start.StartOffset != end.Offset {
			return fmt.Errorf("the queue has not reached offset %d: %+v", end.Offset, start)
		}
	}
	return nil
}
