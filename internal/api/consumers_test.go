package api_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func newConsumer(t *testing.T, c *tn.Cluster, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	var seeds []string
	for _, n := range c.Running() {
		seeds = append(seeds, n.Addresses()[0].Advertised)
	}
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(seeds...), kgo.Dialer(c.Network.Host(tn.ClientIP).Dial),
		kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(),
	)...)
	tn.Equal(t, "error", err, nil)
	return client
}

// consume reads the next value, and commits it.
func consume(t *testing.T, client *kgo.Client) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for {
		fetches := client.PollRecords(ctx, 1)
		tn.Equal(t, "consuming", fetches.Err(), nil)
		if records := fetches.Records(); len(records) > 0 {
			tn.Equal(t, "committing", client.CommitRecords(ctx, records...), nil)
			return string(records[0].Value)
		}
	}
}

func TestARealConsumerKeepsItsPlaceWhenItsCoordinatorDies(t *testing.T) {
	for protocol, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer())}} {
		t.Run(protocol, func(t *testing.T) {
			tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
				lost := c.Node(find(c.Node(1)).NodeID)
				kept := c.Node(lost.ID%3 + 1)
				c.Create("t", []int32{kept.ID})
				kept.Write("t", 0, "a", "b", "c")
				first := newConsumer(t, c, options...)
				tn.Equal(t, "before the failover", consume(t, first), "a")
				lost.Kill()
				tn.Equal(t, "after it", consume(t, first), "b")
				second := newConsumer(t, c, options...)
				defer second.Close()
				first.Close()
				tn.Equal(t, "from the next member", consume(t, second), "c")
				listed := tn.Do[*kmsg.ListGroupsResponse](c.Node(find(kept).NodeID).Client(), &kmsg.ListGroupsRequest{Version: 5})
				tn.Equal(t, "type", listed.Groups[0].GroupType, protocol)
				tn.Equal(t, "client id", soleClientID(c.Node(find(kept).NodeID)), "kgo")
			}, quickGroups...)
		})
	}
}

func soleClientID(n *tn.Node) string {
	ids := []string{"g"}
	if members := tn.Do[*kmsg.DescribeGroupsResponse](n.Client(), &kmsg.DescribeGroupsRequest{Groups: ids}).Groups[0].Members; len(members) > 0 {
		return members[0].ClientID
	}
	return tn.Do[*kmsg.ConsumerGroupDescribeResponse](n.Client(), &kmsg.ConsumerGroupDescribeRequest{Groups: ids}).Groups[0].Members[0].ClientID
}

// groupSeries returns a node's series about groups, as name, label values and value.
func groupSeries(n *tn.Node) (series []string) {
	families, err := n.Metrics().Gather()
	tn.Equal(n.TB, "gathering", err, nil)
	for _, family := range families {
		name, matches := strings.CutPrefix(family.GetName(), "klamm_group")
		for _, m := range family.GetMetric() {
			words := []string{name}
			for _, label := range m.GetLabel() {
				words = append(words, label.GetValue())
			}
			if matches {
				series = append(series, fmt.Sprint(strings.Join(words, " "), " = ", m.GetGauge().GetValue()))
			}
		}
	}
	return series
}

func TestLagComesFromTheLeaderOrIsLeftOut(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(find(c.Node(1)).NodeID)
		leader := c.Node(n.ID%3 + 1)
		c.Create("t", []int32{leader.ID})
		leader.Write("t", 0, "a", "b", "c", "d", "e")
		committed(n)
		stable(n)
		want := []string{"_committed_offset g 0 t = 2", "_lag_records g 0 t = 3", "_members g = 1", "_metrics_omitted = 0", "s Stable classic = 1"}
		tn.Equal(t, "series", groupSeries(n), want)
		tn.Equal(t, "series elsewhere", groupSeries(leader), []string{"_metrics_omitted = 0"})

		c.Isolate(leader)
		began := time.Now()
		tn.Equal(t, "series without the leader", groupSeries(n), slices.Delete(want, 1, 2))
		tn.Equal(t, "scraped in time", time.Since(began) <= 2*time.Second, true)
	}, quickGroups...)
}

func TestGroupsWhoseIDsAreNoLabelsAreOnlyCounted(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		committed(n)
		for _, id := range []string{"\xff", strings.Repeat("g", 513)} {
			tn.Do[kmsg.Response](n.Client(), commitOffset(id, 1))
		}
		tn.Equal(t, "series", groupSeries(n), []string{
			"_committed_offset g 0 t = 2", "_lag_records g 0 t = 1", "_members g = 0", "_metrics_omitted = 2", "s Empty classic = 3",
		})
	})
}
