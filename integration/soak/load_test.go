//go:build integration

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// What the workloads count. Each must do so in every part of the run.
const (
	eventsWritten  = "events acknowledged"
	eventsRead     = "events read"
	classicReads   = "reads of the classic group"
	consumerReads  = "reads of the new-protocol group"
	membersLeft    = "members that came and left"
	ordersWritten  = "orders acknowledged"
	commits        = "transactions committed"
	aborts         = "transactions aborted"
	invoicesRead   = "invoices read"
	jobsWritten    = "jobs acknowledged"
	jobsAccepted   = "acceptances confirmed"
	jobsReleased   = "releases"
	jobsRejected   = "rejections"
	lettersRead    = "dead letters read"
	changesWritten = "compacted writes"
	topicsDeleted  = "topics created and deleted"
	groupsDeleted  = "groups created and deleted"
	visits         = "short connections"
	scrapes        = "scrapes"
	pagesServed    = "visits to the console"
)

var workloads = []string{
	eventsWritten, eventsRead, classicReads, consumerReads, membersLeft, ordersWritten, commits, aborts, invoicesRead,
	jobsWritten, jobsAccepted, jobsReleased, jobsRejected, lettersRead, changesWritten, topicsDeleted, groupsDeleted, visits, scrapes, pagesServed,
}

const (
	eventTopic   = "events"
	orderTopic   = "orders"
	invoiceTopic = "invoices"
	jobTopic     = "jobs"
	letterTopic  = "dlq.jobs"
	profileTopic = "profiles"

	partitions = 3
	// beat paces the loops, to keep the whole soak under half a core.
	beat = 250 * time.Millisecond
)

// crew is goroutines that stop together.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newCrew(t *testing.T) *crew {
	c := &crew{}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.stop)
	return c
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}

// every repeats step, with a pause between, until the crew stops.
func (c *crew) every(pause time.Duration, step func(context.Context)) {
	c.running.Go(func() {
		for ; c.ctx.Err() == nil; sleep(c.ctx, pause) {
			step(c.ctx)
		}
	})
}

// relay runs one client after another, each for a random time of about a turn.
func (c *crew) relay(live func(context.Context)) {
	c.every(time.Second, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, turn/3+rand.N(turn))
		defer cancel()
		live(ctx)
	})
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// load is all the clients. Writers stop first, then the workers that process what
// they wrote, and last the readers of the results.
type load struct {
	*journal
	t       *testing.T
	cluster cluster
	admin   *kadm.Client

	writers, workers, readers *crew
	tails                     []*tail
	names                     atomic.Int64
}

func startLoad(t *testing.T, c cluster) *load {
	l := &load{t: t, cluster: c}
	l.admin = kadm.NewClient(l.connect())
	t.Cleanup(l.admin.Close)
	for topic, configs := range map[string]map[string]*string{
		eventTopic: {}, orderTopic: {}, invoiceTopic: {}, jobTopic: {},
		letterTopic:  {"errors.deadletterqueue.group.enable": new("true")},
		profileTopic: {"cleanup.policy": new("compact")},
	} {
		configs["internal.segment.bytes"] = new("16384")
		_, err := l.admin.CreateTopic(t.Context(), partitions, nodeCount, configs, topic)
		must(t, err)
	}
	l.configureQueue()

	l.journal, l.writers, l.workers, l.readers = newJournal(), newCrew(t), newCrew(t), newCrew(t)
	l.startEvents()
	l.startTransactions()
	l.startQueue()
	l.startTable()
	l.startChurn()
	l.startVisitors()
	return l
}

// name returns one that the run has not used, so whatever a node keeps by name must expire.
func (l *load) name(prefix string) string { return fmt.Sprint(prefix, l.names.Add(1)) }

func (l *load) options(more ...kgo.Opt) []kgo.Opt {
	var seeds []string
	for _, n := range l.cluster {
		seeds = append(seeds, n.broker)
	}
	return append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID(l.name("soak-")), kgo.MetadataMinAge(beat), kgo.FetchMaxWait(time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return beat }), kgo.UnknownTopicRetries(-1),
		kgo.SessionTimeout(10 * time.Second), kgo.RebalanceTimeout(10 * time.Second), kgo.HeartbeatInterval(time.Second),
	}, more...)
}

func (l *load) connect(more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(l.options(more...)...)
	if err != nil {
		panic(err) // Only the options can be wrong.
	}
	return client
}

var padding = strings.Repeat(".", 200)

// entryOf takes a value that is not ours for the zero id, which the checks then miss.
func entryOf(r *kgo.Record) entry {
	e := entry{place: place{r.Partition, r.Offset}}
	var rest string
	if _, err := fmt.Sscan(string(r.Value), &e.id.producer, &e.id.serial, &rest); err != nil || rest != padding {
		e.id = id{}
	}
	return e
}

// feed runs one idempotent producer after another, which sends a few records each beat.
func (l *load) feed(topic string, perBeat int, workload string, acknowledged func(*history) *[]entry) {
	l.writers.relay(func(ctx context.Context) {
		name := l.name("producer-")
		client := l.connect(kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(8192))
		defer client.Close()
		for serial := 0; ctx.Err() == nil; sleep(ctx, beat) {
			for range perBeat {
				client.Produce(l.t.Context(), kgo.StringRecord(fmt.Sprint(id{name, serial}, " ", padding)), func(r *kgo.Record, err error) {
					if err != nil {
						l.complain("a write to %s failed: %v", topic, err)
						return
					}
					l.with(func(h *history) { *acknowledged(h) = append(*acknowledged(h), entryOf(r)) })
					l.count(workload)
				})
				serial++
			}
		}
		flush, cancel := context.WithTimeout(l.t.Context(), patience)
		defer cancel()
		if err := client.Flush(flush); err != nil {
			l.complain("the last writes to %s got no answer: %v", topic, err)
		}
	})
}

// complain fails the test, unless it is ending anyway.
func (l *load) complain(format string, args ...any) {
	if l.t.Context().Err() == nil {
		l.t.Errorf("%4.0f s: %s", time.Since(l.began).Seconds(), fmt.Sprintf(format, args...))
	}
}
