package groups_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web/webtest"
)

// awkwardNames are what a router, a browser or a page could take for something else.
var awkwardNames = []string{`<img src=x onerror="alert(1)">`, "a/b", "/", "..", "../topics", "100%", "%2F", "a?b#c", "~x", "reset", "-x"}

// firstStamp is the time of each partition's first record. The others follow a minute apart.
var firstStamp = time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)

type fixture struct {
	*webtest.Console
	cluster *admin.Cluster
}

// prepare gives a node the topics orders, of two partitions, and refunds, of one, with ten records in each.
func prepare(t *testing.T, start func(testing.TB, ...string) *webtest.Console) fixture {
	t.Helper()
	c := start(t, "offsets.topic.num.partitions=1", "share.coordinator.state.topic.num.partitions=1", "log.retention.ms=-1",
		"group.streams.initial.rebalance.delay.ms=0")
	f := fixture{c, admin.New(c.Client, admin.Options{})}
	f.fill(t, "orders", 2)
	f.fill(t, "refunds", 1)
	return f
}

func (f fixture) fill(t *testing.T, topic string, partitions int32) {
	t.Helper()
	_, err := f.Admin.CreateTopic(t.Context(), partitions, 1, nil, topic)
	must(t, err)
	var records []*kgo.Record
	for i := range 10 * partitions {
		records = append(records, &kgo.Record{Topic: topic, Partition: i / 10, Timestamp: firstStamp.Add(time.Duration(i%10) * time.Minute)})
	}
	must(t, f.NewClient(t, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), records...).FirstErr())
}

// place puts a group or queue at an offset in each of a topic's first partitions, and creates it if need be.
func (f fixture) place(t *testing.T, group string, queue bool, topic string, offsets ...int64) {
	t.Helper()
	var moves []admin.OffsetMove
	for i, offset := range offsets {
		moves = append(moves, admin.OffsetMove{Topic: topic, Partition: int32(i), New: offset})
	}
	must(t, f.cluster.ApplyReset(patient(t), group, queue, moves))
}

// isAt checks offsets with a client that shares no code with the pages.
func (f fixture) isAt(t *testing.T, group, topic string, want ...int64) {
	t.Helper()
	fetched, err := kadm.NewClient(f.Client).FetchOffsets(t.Context(), group)
	must(t, cmp.Or(err, fetched.Error()))
	for i, offset := range want {
		if got, ok := fetched.Lookup(topic, int32(i)); !ok || got.At != offset {
			t.Errorf("group %q is at %d of partition %d of %s, want %d", group, got.At, i, topic, offset)
		}
	}
}

// join returns once a new member has been given records.
func (f fixture) join(t *testing.T, options ...kgo.Opt) {
	t.Helper()
	member := f.NewClient(t, append(options, kgo.ConsumeTopics("orders"), kgo.ClientID("<b>worker</b>"), kgo.FetchMaxWait(50*time.Millisecond))...)
	must(t, member.PollFetches(patient(t)).Err())
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
