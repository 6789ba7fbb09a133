package api_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// runWorkQueue runs a test with group g set to start at the earliest offset, unless its settings say otherwise.
func runWorkQueue(t *testing.T, test func(*testing.T, *tn.Node), groupSettings ...string) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		for _, setting := range append([]string{"share.auto.offset.reset=earliest"}, groupSettings...) {
			n.Set(kmsg.ConfigResourceTypeGroupConfig, "g", setting)
		}
		test(t, n)
	}, slices.Concat(quickGroups, []string{"share.coordinator.state.topic.num.partitions=2", "log.cleaner.backoff.ms=500", "log.retention.check.interval.ms=1000"})...)
}

// queueWorker is a real client that consumes topic t in share group g.
type queueWorker struct {
	*kgo.Client
	t *testing.T
}

func newQueueWorker(t *testing.T, n *tn.Node, opts ...kgo.Opt) queueWorker {
	t.Helper()
	return queueWorker{clientWithID(t, n, "worker", append(opts, kgo.ShareGroup("g"), kgo.ConsumeTopics("t"))...), t}
}

// poll returns nothing if the queue stays quiet for longer than two heartbeats.
func (w queueWorker) poll() kgo.Fetches {
	ctx, cancel := context.WithTimeout(w.t.Context(), 12*time.Second)
	defer cancel()
	if fetches := w.PollFetches(ctx); !errors.Is(fetches.Err(), context.DeadlineExceeded) {
		return fetches
	}
	return nil
}

func (w queueWorker) take() []*kgo.Record {
	w.t.Helper()
	fetches := w.poll()
	tn.Equal(w.t, "the error of a poll", fetches.Err(), nil)
	return fetches.Records()
}

// drain accepts all that comes, and returns the values.
func (w queueWorker) drain() string {
	w.t.Helper()
	var values []string
	for records := w.take(); len(records) > 0; records = w.take() {
		for _, r := range records {
			values = append(values, strings.TrimSpace(string(r.Value)))
			r.Ack(kgo.AckAccept)
		}
	}
	return strings.Join(values, " ")
}

// wantFinished checks that the group's stored start offset has reached the log's end.
func (w queueWorker) wantFinished(n *tn.Node) {
	w.t.Helper()
	groups, err := kadm.NewClient(w.Client).DescribeShareGroupOffsets(w.t.Context(), "g")
	tn.Equal(w.t, "describing the offsets", err, nil)
	tn.Equal(w.t, "the start offset", groups["g"].Offsets["t"][0].StartOffset, n.Offset("t", -1))
}

func TestAShareConsumerSeesTransactionsAsItsGroupIsSet(t *testing.T) {
	for level, want := range map[string][2]string{
		"read_committed":   {"a b", "c"},
		"read_uncommitted": {"x x a x x b open c", ""},
	} {
		runWorkQueue(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			producer := clientWithID(t, n, "producer", kgo.TransactionalID("x"), kgo.TransactionTimeout(10*time.Minute))
			defer producer.Close()
			begin := func(values ...string) {
				tn.Equal(t, "beginning", producer.BeginTransaction(), nil)
				for _, value := range values {
					tn.Equal(t, "producing", producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr(), nil)
				}
			}
			end := func(try kgo.TransactionEndTry) { tn.Equal(t, "ending", producer.EndTransaction(t.Context(), try), nil) }
			for _, value := range []string{"a", "b"} {
				begin("x", "x")
				end(kgo.TryAbort)
				begin(value)
				end(kgo.TryCommit)
			}
			begin("open")
			n.Write("t", 0, "c")
			w := newQueueWorker(t, n)
			defer w.Close()
			tn.Equal(t, level+", with a transaction open", w.drain(), want[0])
			end(kgo.TryAbort)
			tn.Equal(t, level+", once it has been aborted", w.drain(), want[1])
			w.wantFinished(n)
		}, "share.isolation.level="+level)
	}
}

func TestAShareConsumerPassesWhatCompactionHasRemoved(t *testing.T) {
	for _, opts := range [][]kgo.Opt{nil, {kgo.ShareMaxRecords(1), kgo.ShareMaxRecordsStrict()}} {
		runWorkQueue(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1, "cleanup.policy=compact", "max.compaction.lag.ms=1000")
			put := func(values ...string) {
				var records []record.Record
				for _, v := range values {
					records = append(records, record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(v[:1]), Value: fmt.Appendf(nil, "%2000s", v)})
				}
				tn.Code(t, "the write", n.Client().Produce(tn.Produce("t", 0, -1, tn.Build(record.BuildOptions{}, records...))).ErrorCode, nil)
			}
			put("a1", "b1", "c1", "d1", "e1", "f1")
			put("a2", "c2")
			put("a3", "c3", "f3")
			time.Sleep(5 * time.Second)
			w := newQueueWorker(t, n, opts...)
			defer w.Close()
			tn.Equal(t, "what is left", w.drain(), "b1 d1 e1 a3 c3 f3")

			put("g1", "h1")
			held := w.take()
			put("g2", "h2")
			time.Sleep(5 * time.Second)
			w.MarkAcks(kgo.AckRelease, held...)
			rest := strings.Fields(w.drain())
			rest = slices.DeleteFunc(rest, func(v string) bool { return v == "h1" && opts != nil }) // It was fetched ahead.
			tn.Equal(t, "after held records were compacted away", rest, []string{"g2", "h2"})
			w.wantFinished(n)
		})
	}
}

func TestAShareConsumerGoesOnWhenTheLogsStartPassesWhatItHolds(t *testing.T) {
	for name, remove := range map[string]func(*tn.Node){
		"deletion": func(n *tn.Node) { tn.Do[*kmsg.DeleteRecordsResponse](n.Client(), tn.DeleteRecords("t", 3)) },
		"retention": func(n *tn.Node) {
			n.Set(kmsg.ConfigResourceTypeTopic, "t", "retention.ms=1")
			tn.Eventually(n.TB, "retention", func() bool { return n.Offset("t", -2) == 3 })
			n.Set(kmsg.ConfigResourceTypeTopic, "t", "retention.ms=-1")
		},
	} {
		runWorkQueue(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			n.Write("t", 0, "accepted", "released", "kept")
			holder := newQueueWorker(t, n, kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
				if err := results.Error(); err != nil {
					t.Errorf("an acknowledgement after %s: %v", name, err)
				}
			}))
			held := holder.take()
			tn.Equal(t, "the records held", len(held), 3)
			remove(n)
			held[0].Ack(kgo.AckAccept)
			held[1].Ack(kgo.AckRelease)
			tn.Equal(t, "flushing", holder.FlushAcks(t.Context()), nil)
			holder.Close()
			n.Write("t", 0, "later")
			w := newQueueWorker(t, n)
			defer w.Close()
			tn.Equal(t, "after "+name, w.drain(), "later")
			w.wantFinished(n)
		})
	}
}

func TestAShareGroupStartsSomeTimeAgo(t *testing.T) {
	for duration, want := range map[string]string{"PT1S": "new", "PT90S": "b new", "P1D": "a b new"} {
		runWorkQueue(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			for _, value := range []string{"a", "b"} {
				n.Write("t", 0, value)
				time.Sleep(time.Minute)
			}
			w := newQueueWorker(t, n)
			defer w.Close()
			old := w.drain()
			n.Write("t", 0, "new")
			tn.Equal(t, duration, strings.TrimSpace(old+" "+w.drain()), want)
		}, "share.auto.offset.reset=by_duration:"+duration)
	}
}

func TestAShareConsumerNeedsToReadItsGroupAndItsTopic(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		n.Set(kmsg.ConfigResourceTypeGroupConfig, "g", "share.auto.offset.reset=earliest")
		join := func() queueWorker {
			client, err := kgo.NewClient(kgo.SeedBrokers(n.Addresses()[0].Advertised), kgo.Dialer(n.HostAt(strangerIP).Dial), kgo.ShareGroup("g"), kgo.ConsumeTopics("t"))
			tn.Equal(t, "error", err, nil)
			return queueWorker{client, t}
		}
		wantRefusal := func(w queueWorker, want error) {
			t.Helper()
			defer w.Close()
			if fetches := w.poll(); !errors.Is(fetches.Err(), want) || fetches.NumRecords() > 0 {
				t.Errorf("got %d records and the error %v, want only %v", fetches.NumRecords(), fetches.Err(), want)
			}
		}
		allowHost(n, strangerIP, onTopic(kmsg.ACLOperationDescribe, "t"))
		wantRefusal(join(), kerr.GroupAuthorizationFailed)
		allowHost(n, strangerIP, onGroup(kmsg.ACLOperationRead))
		wantRefusal(join(), kerr.TopicAuthorizationFailed)
		allowHost(n, strangerIP, onTopic(kmsg.ACLOperationRead, "t"))
		w := join()
		tn.Equal(t, "with both rights", w.drain(), "a b c")

		// The fetch that is waiting must not keep a right that has gone.
		setRights(n, kmsg.ACLPermissionTypeDeny, []right{onTopic(kmsg.ACLOperationRead, "t")}, strangerIP)
		n.Write("t", 0, "secret")
		wantRefusal(w, kerr.TopicAuthorizationFailed)
	})
}

func TestAShareConsumerIsHeldToItsFetchQuota(t *testing.T) {
	runWorkQueue(t, func(t *testing.T, n *tn.Node) {
		const rate, size, count = 100_000, 10_000, 150
		n.Create("t", 1)
		setQuota(n, "consumer_byte_rate", rate, "client-id=worker")
		for range count {
			n.Write("t", 0, strings.Repeat("x", size))
		}
		w := newQueueWorker(t, n)
		defer w.Close()
		var next int64
		step := func() (bytes int) {
			for _, r := range w.take() {
				tn.Equal(t, "the offset", r.Offset, next)
				tn.Equal(t, "its deliveries", r.DeliveryCount(), 1)
				bytes, next = bytes+len(r.Value), next+1
			}
			return bytes
		}
		step()
		near(t, "bytes a second", rateOf(step), rate)
	})
}
