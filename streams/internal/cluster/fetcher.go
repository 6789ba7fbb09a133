package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A small record takes ten times its bytes once decoded, so fetches are small.
	// The cursors share budgetBytes, within these bounds for each.
	budgetBytes, minCursorBytes, maxCursorBytes = 4 << 20, 16 << 10, 128 << 10
	maxReplyBytes                               = 4 << 20
	// longPoll is also how long a new cursor may wait for its first fetch.
	longPoll = 250 * time.Millisecond
	// Rest is the pause before asking again a broker that failed or had nothing. Call Pump at least as often.
	Rest = 100 * time.Millisecond
)

// Fetcher fills cursors, with one request at a time to each leader. It belongs to one goroutine.
//
// franz-go's consumer will not do: it hides a fetch that has no records, so a reader cannot tell that
// it has passed a tail which was aborted or compacted, and it discards what it has fetched for a paused partition.
type Fetcher struct {
	client  *kgo.Client
	topics  Topics
	cursors map[Partition]*Cursor
	brokers map[int32]*brokerState
	replies chan Reply
	// stale is called when a leader seems to have moved.
	stale   func()
	running sync.WaitGroup
}

type brokerState struct {
	busy                bool
	lastAsked, failedAt time.Time
}

// Reply is a broker's answer, for Accept.
type Reply struct {
	broker int32
	asked  map[Partition]*Cursor
	resp   *kmsg.FetchResponse
	err    error
}

// NewFetcher returns one with no cursors. After stale is called, it needs SetTopics.
func NewFetcher(client *kgo.Client, topics Topics, stale func()) *Fetcher {
	return &Fetcher{
		client: client, topics: topics, stale: stale,
		cursors: map[Partition]*Cursor{}, brokers: map[int32]*brokerState{}, replies: make(chan Reply, 16),
	}
}

// SetTopics gives newer leaders.
func (f *Fetcher) SetTopics(topics Topics) { f.topics = topics }

// Add starts filling a cursor.
func (f *Fetcher) Add(c *Cursor) { f.cursors[c.Partition] = c }

// Remove stops filling a cursor.
func (f *Fetcher) Remove(c *Cursor) { delete(f.cursors, c.Partition) }

// Replies must be passed to Accept.
func (f *Fetcher) Replies() <-chan Reply { return f.replies }

// Wait returns once all requests have ended, which the end of their context brings about.
func (f *Fetcher) Wait() { f.running.Wait() }

// Pump asks each idle leader for its empty cursors.
func (f *Fetcher) Pump(ctx context.Context) {
	type demand struct {
		cursors      map[Partition]*Cursor
		behind, full bool
	}
	demands, now := map[int32]*demand{}, time.Now()
	for p, c := range f.cursors {
		id := f.topics.leader(p).broker
		if id < 0 {
			f.stale()
			continue
		}
		if f.brokers[id] == nil {
			f.brokers[id] = new(brokerState)
		}
		if b := f.brokers[id]; b.busy || now.Sub(b.failedAt) < Rest {
			continue
		}
		if demands[id] == nil {
			demands[id] = &demand{cursors: map[Partition]*Cursor{}}
		}
		if d := demands[id]; c.Ready() || c.asked {
			d.full = true
		} else {
			d.cursors[p], d.behind = c, d.behind || c.Behind()
		}
	}
	for id, d := range demands {
		// A long poll for idle partitions would hold up a full cursor once that is taken.
		switch {
		case len(d.cursors) == 0:
		case !d.full:
			f.ask(ctx, id, d.cursors, longPoll)
		case d.behind || now.Sub(f.brokers[id].lastAsked) >= Rest/2:
			f.ask(ctx, id, d.cursors, 0)
		}
	}
}

func (f *Fetcher) ask(ctx context.Context, broker int32, cursors map[Partition]*Cursor, wait time.Duration) {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes, req.IsolationLevel = int32(wait.Milliseconds()), 1, maxReplyBytes, readCommitted
	share := min(max(budgetBytes/len(f.cursors), minCursorBytes), maxCursorBytes)
	for topic, partitions := range byTopic(cursors) {
		t := kmsg.FetchRequestTopic{Topic: topic, TopicID: f.topics[topic].ID}
		for _, p := range partitions {
			c, part := cursors[p], kmsg.NewFetchRequestTopicPartition()
			part.Partition, part.FetchOffset, part.PartitionMaxBytes = p.Index, c.Next, int32(share<<c.boost)
			part.CurrentLeaderEpoch, c.asked = f.topics.leader(p).epoch, true
			t.Partitions = append(t.Partitions, part)
		}
		req.Topics = append(req.Topics, t)
	}
	// Only a reply's first batch may pass the limits, so each partition must sometimes be first.
	shuffle(req.Topics)
	for _, t := range req.Topics {
		shuffle(t.Partitions)
	}
	f.brokers[broker].busy, f.brokers[broker].lastAsked = true, time.Now()
	f.running.Go(func() {
		resp, err := req.RequestWith(ctx, f.client.Broker(int(broker)))
		select {
		case f.replies <- Reply{broker, cursors, resp, err}:
		case <-ctx.Done():
		}
	})
}

func shuffle[T any](s []T) { rand.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] }) }

// Accept fills cursors from a reply. It returns only errors that asking again would not mend.
func (f *Fetcher) Accept(r Reply) error {
	b := f.brokers[r.broker]
	b.busy = false
	for _, c := range r.asked {
		c.asked = false
	}
	if r.err != nil || r.resp.ErrorCode != 0 {
		b.failedAt = time.Now()
		f.stale()
		if refusal, ok := errors.AsType[*kerr.Error](r.err); ok && !refusal.Retriable {
			return fmt.Errorf("fetching from broker %d: %w", r.broker, r.err)
		}
		return nil
	}
	for _, t := range r.resp.Topics {
		name := f.name(t)
		for i := range t.Partitions {
			p := &t.Partitions[i]
			c := r.asked[Partition{name, p.Partition}]
			if c == nil || f.cursors[c.Partition] != c {
				continue
			}
			switch err := c.check(p.ErrorCode); {
			case err == nil:
				c.HeardAt = b.lastAsked
				if c.Stable, c.End = p.LastStableOffset, max(c.End, p.HighWatermark); len(p.RecordBatches) > 0 {
					c.fetched = p
				}
			case kerr.IsRetriable(err) || errors.Is(err, kerr.FencedLeaderEpoch):
				b.failedAt = time.Now()
				f.stale()
			default:
				return fmt.Errorf("fetching offset %d of %w", c.Next, err)
			}
		}
	}
	return nil
}

func (f *Fetcher) name(t kmsg.FetchResponseTopic) string {
	if t.Topic == "" {
		for name, topic := range f.topics {
			if topic.ID == t.TopicID {
				return name
			}
		}
	}
	return t.Topic
}
