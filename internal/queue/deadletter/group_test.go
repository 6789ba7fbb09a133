package deadletter_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/queue/deadletter/header"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// join starts a member of group g, which copies its letters to dlq.t after two deliveries.
func join(t *testing.T, c *tn.Cluster, topics ...string) *kgo.Client {
	t.Helper()
	for _, setting := range []string{
		"share.auto.offset.reset=earliest", "share.delivery.count.limit=2",
		"errors.deadletterqueue.topic.name=dlq.t", "errors.deadletterqueue.copy.record.enable=true",
	} {
		c.Node(1).Set(kmsg.ConfigResourceTypeGroupConfig, "g", setting)
	}
	c.Settle()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(c.Node(1).Addresses()[0].Advertised), kgo.Dialer(c.Network.Host(tn.ClientIP).Dial),
		kgo.ShareGroup("g"), kgo.ConsumeTopics(topics...),
	)
	tn.Equal(t, "error", err, nil)
	return client
}

// work answers records as their values say until none comes for a while, and counts them.
func work(t *testing.T, client *kgo.Client) (deliveries int) {
	t.Helper()
	for deliveries < 100 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		records := client.PollFetches(ctx).Records()
		quiet := ctx.Err() != nil
		if cancel(); quiet {
			break
		}
		for _, r := range records {
			deliveries++
			r.Ack(map[string]kgo.AckStatus{"accept": kgo.AckAccept, "reject": kgo.AckReject, "release": kgo.AckRelease}[string(r.Value)])
		}
		tn.Equal(t, "flushing", client.FlushAcks(t.Context()), nil)
	}
	return deliveries
}

var fewShards = []string{"offsets.topic.num.partitions=1", "share.coordinator.state.topic.num.partitions=1"}

func TestLettersWaitForTheirTopicOnAnotherBrokerAndOutliveALeader(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{3, 1})
		c.Node(3).Write("t", 0, "accept", "reject", "release", "accept")
		client := join(t, c, "t")
		defer client.Close()
		tn.Equal(t, "deliveries", work(t, client), 5)

		c.Node(3).Kill()
		tn.Equal(t, "deliveries from the next leader", work(t, client), 0)
		c.Create("dlq.t", []int32{2}, enabled)
		tn.Eventually(t, "the letters arrive", func() bool { return len(c.Node(2).Committed("dlq.t")) == 2 })
		var got []string
		for _, r := range received(c.Node(2), 0) {
			got = append(got, fmt.Sprintf("%s %s %s %s", r.Value, valueOf(r, header.Offset), valueOf(r, header.Deliveries), valueOf(r, header.Message)))
		}
		tn.Equal(t, "letters", got, []string{"reject 1 1 Offset rejected by client.", "release 2 2 Offset delivery count exceeded the threshold."})
	}, fewShards...)
}

func TestAGroupThatReadsItsOwnLettersComesToRest(t *testing.T) {
	tn.RunCluster(t, 1, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1})
		c.Create("dlq.t", []int32{1}, enabled)
		c.Node(1).Write("t", 0, "reject")
		client := join(t, c, "t", "dlq.t")
		defer client.Close()
		tn.Equal(t, "deliveries", work(t, client), 2)
		tn.Equal(t, "letters", c.Node(1).Committed("dlq.t"), []string{"reject"})
	}, fewShards...)
}
