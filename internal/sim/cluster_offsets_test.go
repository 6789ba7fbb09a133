package sim_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// refusals are the errors after which a commit is known not to have happened.
var refusals = []error{
	kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch,
	kerr.FencedInstanceID, kerr.RebalanceInProgress, kerr.GroupIDNotFound,
}

// coordinatorLink sends requests to a group's coordinator, and never repeats one.
// Like any client, it stays with a broker until that fails it.
type coordinatorLink struct {
	group  *consumerGroup
	client *kgo.Client
	// node is 0 while the coordinator is not known.
	node atomic.Int32
}

func (l *coordinatorLink) request(request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	id := l.node.Load()
	if id == 0 {
		find := kmsg.NewPtrFindCoordinatorRequest()
		find.CoordinatorKeys = []string{l.group.name}
		found, err := find.RequestWith(ctx, l.client)
		if err != nil {
			return nil, err
		}
		if err := kerr.ErrorForCode(found.Coordinators[0].ErrorCode); err != nil {
			return nil, err
		}
		id = found.Coordinators[0].NodeID
		l.node.Store(id)
	}
	return l.group.cluster.brokerOf(l.client, id).Request(ctx, request)
}

// doubt forgets the coordinator after an error that is not a refusal, and returns the error.
func (l *coordinatorLink) doubt(err error) error {
	if err != nil && !slices.Contains(refusals, err) {
		l.node.Store(0)
	}
	return err
}

func (l *coordinatorLink) commit(request *kmsg.OffsetCommitRequest, sent sim.Committing) (confirmed []int32) {
	c := l.group.cluster
	topic := kmsg.OffsetCommitRequestTopic{Topic: workTopic, TopicID: c.workID}
	for _, index := range sent.Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: sent.Offset, LeaderEpoch: -1})
	}
	request.Topics = append(request.Topics, topic)
	answer := sim.Committed{Offset: sent.Offset}
	reply, err := l.request(request)
	node := l.node.Load()
	if l.doubt(err) == nil {
		for _, p := range reply.(*kmsg.OffsetCommitResponse).Topics[0].Partitions {
			failure := l.doubt(kerr.ErrorForCode(p.ErrorCode))
			if err = cmp.Or(err, failure); failure == nil {
				answer.Confirmed = append(answer.Confirmed, p.Partition)
			} else if slices.Contains(refusals, failure) {
				answer.Refused = append(answer.Refused, p.Partition)
			}
		}
	}
	c.history.Add(answer)
	switch {
	case err == nil:
		c.tally.add(confirmedCommits, 1)
		return answer.Confirmed
	case len(answer.Refused) > 0:
		c.tally.add("groups: commits refused", 1)
	default:
		c.tally.add("groups: commits in doubt", 1)
	}
	c.note("commit %d at epoch %d, to node %d: %v", sent.Offset, request.Generation, node, err)
	return answer.Confirmed
}

// fetchRequest names every partition that the topic may come to have.
func (g *consumerGroup) fetchRequest() *kmsg.OffsetFetchRequest {
	topic := kmsg.OffsetFetchRequestGroupTopic{Topic: workTopic, TopicID: g.cluster.workID}
	for index := range int32(maxWorkPartitions) {
		topic.Partitions = append(topic.Partitions, index)
	}
	return &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: g.name, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{topic}}}}
}

func offsetsOf(reply kmsg.OffsetFetchResponseGroup) (map[int32]int64, error) {
	offsets, err := map[int32]int64{}, kerr.ErrorForCode(reply.ErrorCode)
	if err != nil {
		return nil, err
	}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			if err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	return offsets, err
}

func (g *consumerGroup) writeDown(reader string, reply kmsg.OffsetFetchResponseGroup) error {
	offsets, err := offsetsOf(reply)
	if len(offsets) > 0 {
		g.cluster.history.Add(sim.Fetched{Group: g.name, Reader: reader, Offsets: offsets})
		g.cluster.tally.add("groups: fetches of offsets", 1)
	}
	return err
}

func (l *coordinatorLink) fetch(reader string) (kmsg.OffsetFetchResponseGroup, error) {
	l.group.cluster.history.Add(sim.Fetching{Group: l.group.name, Reader: reader})
	reply, err := l.request(l.group.fetchRequest())
	if err != nil {
		return kmsg.OffsetFetchResponseGroup{}, l.doubt(err)
	}
	answer := reply.(*kmsg.OffsetFetchResponse).Groups[0]
	return answer, l.doubt(l.group.writeDown(reader, answer))
}

// observe fetches the group's offsets now and then, as a monitor of lag would.
func (g *consumerGroup) observe(rng *rand.Rand) {
	for g.cluster.clients.pause(time.Duration(rng.IntN(60)) * time.Millisecond) {
		if _, err := g.link.fetch("observer"); err == nil {
			g.cluster.note("node %d answered the observer of %s", g.link.node.Load(), g.name)
		}
	}
}
