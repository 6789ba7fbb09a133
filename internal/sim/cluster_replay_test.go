package sim_test

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/sim"
)

// The versions that the audit asks a replayed shard in, which are those that the client uses.
const describeVersion, fetchVersion = 6, 10

// groupView is all that the API shows of a group, in an order that does not depend on its past.
type groupView struct {
	state, summary string
	members        []string
	offsets        map[int32]int64
}

func (v groupView) String() string {
	return fmt.Sprintf("%s, %s\n%s\noffsets %v", v.state, v.summary, strings.Join(slices.Sorted(slices.Values(v.members)), "\n"), v.offsets)
}

func text(s *string) string { return *cmp.Or(s, new("none")) }

func viewOf(classic kmsg.DescribeGroupsResponseGroup, modern kmsg.ConsumerGroupDescribeResponseGroup, fetched kmsg.OffsetFetchResponseGroup) (v groupView, err error) {
	if v.offsets, err = offsetsOf(fetched); modern.ErrorCode != 0 {
		v.state, v.summary = classic.State, fmt.Sprint("classic ", classic.ProtocolType, " ", classic.Protocol)
		for _, m := range classic.Members {
			v.members = append(v.members, fmt.Sprintf("%s %s %s %s %x %x", m.MemberID, text(m.InstanceID), m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment))
		}
		return v, cmp.Or(kerr.ErrorForCode(classic.ErrorCode), err)
	}
	v.state, v.summary = modern.State, fmt.Sprint("epochs ", modern.Epoch, modern.AssignmentEpoch, " ", modern.AssignorName)
	for _, m := range modern.Members {
		v.members = append(v.members, fmt.Sprintln(m.MemberID, text(m.InstanceID), text(m.RackID), m.ClientID, m.ClientHost, m.MemberType, m.MemberEpoch,
			m.SubscribedTopics, text(m.SubscribedTopicRegex), m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions))
	}
	return v, err
}

// live asks the coordinator.
func (g *consumerGroup) live() (groupView, error) {
	fetched, err := g.link.fetch("auditor")
	if err != nil {
		return groupView{}, err
	}
	classic, classicErr := g.link.request(&kmsg.DescribeGroupsRequest{Groups: []string{g.name}})
	modern, modernErr := g.link.request(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{g.name}})
	if err := errors.Join(classicErr, modernErr); err != nil {
		return groupView{}, err
	}
	return viewOf(classic.(*kmsg.DescribeGroupsResponse).Groups[0], modern.(*kmsg.ConsumerGroupDescribeResponse).Groups[0], fetched)
}

// replay loads a replica's log into a new shard, and asks that.
func (g *consumerGroup) replay(m *member, index int32, end int64) (view groupView, err error) {
	n := m.serving()
	records, readTo, err := m.readCompacted(g.cluster.hosted(n, index), index)
	if err != nil || readTo < end {
		return view, cmp.Or(err, fmt.Errorf("node %d has committed %d records of %d", m.id, readTo, end))
	}
	shard := group.NewShard()
	for _, r := range records {
		if err := shard.Apply(coordinator.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}); err != nil {
			return view, fmt.Errorf("offset %d on node %d: %w", r.Offset, m.id, err)
		}
	}
	g.cluster.tally.add(replayedGaps, int(readTo)-len(records))
	world := coordinator.World{Now: time.Now(), Image: n.Image(), Settings: n.Settings(), Random: rand.Reader, Logger: slog.New(slog.DiscardHandler)}
	outcome := coordinator.Decide(shard, world, func(s *coordinator.Step) {
		shard.Loaded(s)
		view, err = viewOf(shard.Describe(g.name, describeVersion), shard.DescribeConsumers(s, g.name), shard.Fetch(s, &g.fetchRequest().Groups[0], fetchVersion, false))
	})
	return view, cmp.Or(outcome.Err, err)
}

// compareReplays writes down the group as the coordinator and each replica's log have it, if it stood still meanwhile.
func (g *consumerGroup) compareReplays() error {
	c := g.cluster
	index := c.indexOf(sim.Partition{Topic: group.Topic, Index: coordinator.ShardOf(g.name, offsetsPartitions)})
	replicas := c.replicasOf(index)
	leader := c.hosted(replicas[0].serving(), index)
	end := leader.Status().End
	live, err := g.live()
	if err != nil {
		return err
	}
	var replays []sim.Replayed
	for _, m := range replicas {
		again, err := g.replay(m, index, end)
		if err != nil {
			return err
		}
		replays = append(replays, sim.Replayed{Node: m.id, Group: g.name, Live: live.String(), Again: again.String()})
	}
	// A classic group's rebalance is not stored.
	if live.state != "Stable" || leader.Status().End != end {
		return fmt.Errorf("it is still changing:\n%s", live)
	}
	for _, r := range replays {
		c.history.Add(r)
		c.tally.add("groups: replays", 1)
	}
	return nil
}

// auditGroups waits for the groups to settle, ends their commits, and has the logs replayed.
func (c *cluster) auditGroups() {
	settled := true
	for _, g := range c.groups {
		settled = c.persist("group "+g.name+" has not settled", g.settled) && settled
		g.quiet.Store(true)
	}
	// The last commits get their answers, and the cleaner some time.
	time.Sleep(adminTimeout)
	for _, g := range c.groups {
		if settled {
			c.persist("replaying group "+g.name, g.compareReplays)
		}
	}
}
