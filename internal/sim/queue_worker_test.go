package sim_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// worker is one share session of rawGroup after another, on one partition. Each has a
// member id of its own, so that a stray request of one cannot act for the next.
type worker struct {
	*caller
	queue     *queue
	partition sim.Partition
	strict    bool

	member string
	node   int32
	epoch  int32
	// leaderEpoch is the one in which its last request was served.
	leaderEpoch int32
	// held is what the session has been handed and has not acknowledged.
	held []int64
}

// verdicts has one for each of some offsets.
type verdicts = map[int64]sim.Verdict

var errDied = errors.New("the consumer died")

func (q *queue) newWorker(i int) *worker {
	return &worker{caller: q.newCaller(fmt.Sprint("w", i), q.rng), queue: q, partition: jobPartitions[i%len(jobPartitions)], strict: q.rng.IntN(2) == 0}
}

func (w *worker) run() {
	for session := 1; !isClosed(w.queue.done); session++ {
		// Like any client, it believes whichever broker it happens to ask.
		if w.node = w.believedLeader(w.partition); w.node > 0 {
			w.member, w.epoch, w.held = fmt.Sprint(w.name, "#", session), 0, nil
			parted, err := w.runSession()
			w.history.Add(sim.Parted{Consumer: w.member, At: parted})
			w.note("%s on node %d ends: %v", w.member, w.node, err)
			w.hangUp()
		}
		time.Sleep(callBackoff/2 + w.upTo(callBackoff))
	}
}

// mishap is true once in n times, until the faults are over.
func (w *worker) mishap(n int) bool { return !isClosed(w.clients.winding) && w.oneIn(n) }

// runSession returns when it began its last step, and why that was the last.
func (w *worker) runSession() (last time.Duration, err error) {
	var due verdicts
	for err == nil && !isClosed(w.queue.done) {
		last = w.queue.now()
		switch {
		case len(due) > 0 && (w.oneIn(2) || w.queue.lull.Load()):
			err, due = w.acknowledge(due), nil
		case len(w.held) == 0 && w.queue.lull.Load():
			err = w.sitOutLull()
		case len(w.held) == 0 || len(due) > 0:
			err, due = w.fetch(due), nil
		case w.mishap(30):
			err = errDied
		case w.mishap(29):
			w.epoch = -1
			err = cmp.Or(w.acknowledge(w.decide()), errDied)
		case w.mishap(8):
			time.Sleep(w.upTo(shortestLock))
			last = w.queue.now()
			renewals := verdicts{}
			for _, offset := range w.held {
				renewals[offset] = sim.Renew
			}
			err = w.acknowledge(renewals)
			time.Sleep(w.upTo(shortestLock))
		default:
			if time.Sleep(w.upTo(100 * time.Millisecond)); w.mishap(12) {
				time.Sleep(w.upTo(3 * shortestLock))
			}
			due = w.decide()
		}
	}
	return last, err
}

// sitOutLull either ends the session, or has it go on late with the same broker.
func (w *worker) sitOutLull() error {
	await(repairLimit, func() bool { return !w.queue.lull.Load() })
	if w.oneIn(2) {
		return errDied
	}
	time.Sleep(w.upTo(2 * time.Second))
	return nil
}

// decide takes some or all of the held records. A few offsets are always released, and so run out of deliveries.
func (w *worker) decide() verdicts {
	due, count := verdicts{}, len(w.held)
	if w.oneIn(4) {
		w.rng.Shuffle(count, func(i, j int) { w.held[i], w.held[j] = w.held[j], w.held[i] })
		count = 1 + w.rng.IntN(count)
	}
	for _, offset := range w.held[:count] {
		switch {
		case offset%23 == 7 || w.mishap(8):
			due[offset] = sim.Release
		case w.oneIn(12):
			due[offset] = sim.Reject
		default:
			due[offset] = sim.Accept
		}
	}
	w.held = w.held[count:]
	return due
}

// batches joins neighbours, with one type for a batch whose verdicts are the same.
func batches(due verdicts) (joined []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch) {
	for _, offset := range slices.Sorted(maps.Keys(due)) {
		if len(joined) == 0 || joined[len(joined)-1].LastOffset != offset-1 {
			joined = append(joined, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: offset})
		}
		b := &joined[len(joined)-1]
		b.LastOffset, b.AcknowledgeTypes = offset, append(b.AcknowledgeTypes, int8(due[offset]))
	}
	for i, b := range joined {
		if slices.Min(b.AcknowledgeTypes) == slices.Max(b.AcknowledgeTypes) {
			joined[i].AcknowledgeTypes = b.AcknowledgeTypes[:1]
		}
	}
	return joined
}

func (w *worker) send(request kmsg.Request) (kmsg.Response, sim.Span, error) {
	asked, before := w.queue.now(), w.leadership()
	reply, err := w.callNode(w.node, request)
	if w.leaderEpoch = w.leadership(); w.leaderEpoch != before {
		w.leaderEpoch = sim.NoEpoch
	}
	w.epoch++
	return reply, sim.Span{Asked: asked, Answered: w.queue.now()}, err
}

// judged writes down an acknowledgement, and returns an error unless the session can go on.
func (w *worker) judged(due verdicts, span sim.Span, err error) error {
	outcome := sim.InDoubt
	if err == nil {
		outcome = sim.Confirmed
	} else if errors.Is(err, kerr.InvalidRecordState) {
		outcome, err = sim.Refused, nil
	}
	w.history.Add(sim.Judged{Group: rawGroup, Consumer: w.member, Partition: w.partition, Span: span, Epoch: w.leaderEpoch, Verdicts: due, Outcome: outcome})
	for _, verdict := range due {
		w.tally.add(acknowledgements(verdict, outcome), 1)
	}
	return err
}

func (w *worker) acknowledge(due verdicts) error {
	partition := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: w.partition.Index}
	for _, b := range batches(due) {
		partition.AcknowledgementBatches = append(partition.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch(b))
	}
	_, span, err := w.send(&kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: new(rawGroup), MemberID: &w.member, ShareSessionEpoch: w.epoch,
		IsRenewAck: slices.Contains(slices.Collect(maps.Values(due)), sim.Renew),
		Topics:     []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.queue.jobID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{partition}}},
	})
	return w.judged(due, span, err)
}

// leadership returns the epoch in which the worker's node leads its partition.
func (w *worker) leadership() int32 {
	if status, ok := w.statusOf(w.node, w.partition); ok && status.Leads {
		return status.LeaderEpoch
	}
	return sim.NoEpoch
}

func (w *worker) fetch(due verdicts) error {
	most := pick[int32](w.rng, 1, 4, 20)
	request := &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new(rawGroup), MemberID: &w.member, ShareSessionEpoch: w.epoch,
		MaxWaitMillis: pick[int32](w.rng, 100, 500, 500), MinBytes: 1, MaxBytes: pick[int32](w.rng, 200, 1<<20, 1<<20), MaxRecords: most, BatchSize: most,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.queue.jobID, Partitions: []kmsg.ShareFetchRequestTopicPartition{
			{Partition: w.partition.Index, AcknowledgementBatches: batches(due)},
		}}},
	}
	if w.strict {
		request.ShareAcquireMode = 1
	}
	reply, span, err := w.send(request)
	var got kmsg.ShareFetchResponseTopicPartition
	if errors.Is(err, errUnanswered) {
		w.history.Add(sim.Missed{Group: rawGroup, Partition: w.partition, Span: span})
		w.tally.add(missedFetches, 1)
	} else if r, ok := reply.(*kmsg.ShareFetchResponse); ok && len(r.Topics) > 0 {
		got = r.Topics[0].Partitions[0]
	} else if err == nil && len(due) > 0 {
		w.clients.stuck("%s got no answer to its acknowledgements: %+v", w.member, reply)
	}
	if len(due) > 0 {
		err = w.judged(due, span, cmp.Or(err, kerr.ErrorForCode(got.AcknowledgeErrorCode)))
	}
	if records := w.unpack(got); len(records) > 0 {
		w.history.Add(sim.Taken{Group: rawGroup, Consumer: w.member, Partition: w.partition, Span: span, Epoch: w.leaderEpoch, Records: records})
		if w.strict && len(records) > int(most) {
			w.clients.stuck("%s asked for at most %d records and got %d", w.member, most, len(records))
		}
	}
	return cmp.Or(err, kerr.ErrorForCode(got.ErrorCode))
}

// unpack returns the acquired records, and holds them. The logs have no gaps, and markers are the broker's to skip.
func (w *worker) unpack(got kmsg.ShareFetchResponseTopicPartition) (records []sim.Handed) {
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: got.Records}, nil, nil)
	values := map[int64]string{}
	for _, r := range fetched.Records {
		values[r.Offset] = string(r.Value)
	}
	for _, a := range got.AcquiredRecords {
		for offset := a.FirstOffset; offset <= a.LastOffset; offset++ {
			records = append(records, sim.Handed{Offset: offset, Deliveries: int(a.DeliveryCount), Value: values[offset]})
			if !slices.Contains(w.held, offset) {
				w.held = append(w.held, offset)
			}
			if a.DeliveryCount > 1 {
				w.tally.add(redeliveries, 1)
			}
			if int(a.DeliveryCount) == w.queue.rules[0].Limit {
				w.tally.add(lastDeliveries, 1)
			}
		}
	}
	return records
}
