package api_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// markersIn counts the markers in a node's replica of a topic's first partition.
func markersIn(t *testing.T, n *tn.Node, topic string) (count int) {
	t.Helper()
	p := n.Replica(topic)
	for offset := int64(0); offset < p.Status().HighWatermark; {
		data, err := p.ReadCommitted(offset, 1)
		tn.Equal(t, "reading", err, nil)
		if offset = record.Batch(data).NextOffset(); record.Batch(data).Control() {
			count++
		}
	}
	return count
}

func TestAnExactlyOnceProcessorLeavesOnlyItsLastMarkers(t *testing.T) {
	const inputs = 20
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1})
		c.Create("out", []int32{2, 3, 1}, "cleanup.policy=compact")
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		common := []kgo.Opt{
			kgo.SeedBrokers(c.Node(1).Addresses()[0].Advertised), kgo.Dialer(c.Network.Host(tn.ClientIP).Dial), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		}
		session, err := kgo.NewGroupTransactSession(append(common, kgo.TransactionalID("x"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))...)
		tn.Equal(t, "the session", err, nil)
		defer session.Close()
		process := func(value string, end kgo.TransactionEndTry) {
			tn.Equal(t, "polling", session.PollRecords(ctx, 1).Err(), nil)
			tn.Equal(t, "beginning", session.Begin(), nil)
			tn.Equal(t, "producing", session.ProduceSync(ctx, &kgo.Record{Topic: "out", Key: []byte("k"), Value: []byte(value)}).FirstErr(), nil)
			committed, err := session.End(ctx, end)
			tn.Equal(t, "the outcome", fmt.Sprint(committed, err), fmt.Sprint(bool(end), nil))
		}
		for i := range inputs {
			c.Node(1).Write("t", 0, "input")
			process("aborted", kgo.TryAbort)
			process(strconv.Itoa(i), kgo.TryCommit)
		}
		c.Node(1).Write("t", 0, "input")
		process("aborted", kgo.TryAbort)
		time.Sleep(30 * time.Second)

		for _, n := range c.Nodes {
			tn.Equal(t, "the markers of the last value and the last abort", markersIn(t, n, "out"), 2)
			tn.Equal(t, "the markers of offsets", markersIn(t, n, group.Topic), 1)
		}
		reader, err := kgo.NewClient(append(common, kgo.ConsumeTopics("out"))...)
		tn.Equal(t, "the reader", err, nil)
		defer reader.Close()
		records := reader.PollFetches(ctx).Records()
		tn.Equal(t, "the records", len(records), 1)
		tn.Equal(t, "the value", string(records[0].Value), strconv.Itoa(inputs-1))

		c.Node(find(c.Node(1)).NodeID).Restart()
		tn.Eventually(t, "the group's offset, from the cleaned log", func() (found bool) {
			for _, n := range c.Nodes {
				found = found || n.Metric("klamm_group_committed_offset") == inputs
			}
			return found
		})
	}, "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
		"log.cleaner.backoff.ms=500", "log.cleaner.max.compaction.lag.ms=2000", "log.cleaner.delete.retention.ms=2000")
}
