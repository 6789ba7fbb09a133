package consumer_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// stage is a shard with the topics t, of 4 partitions, and u, of 1. Members act on its group g.
type stage struct {
	*coordinatortest.Bench[*group.Shard]
	tb testing.TB
}

func newStage(tb testing.TB, settings ...string) *stage {
	tb.Helper()
	settings = append([]string{"group.initial.rebalance.delay.ms=0", "group.consumer.assignment.interval.ms=0"}, settings...)
	st := &stage{coordinatortest.New(tb, group.NewShard, settings...), tb}
	st.CreateTopic("t", 4)
	st.CreateTopic("u", 1)
	return st
}

func (st *stage) want(what string, got, want any) {
	st.tb.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		st.tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (st *stage) grow(name string) {
	topic := st.Image.Topic(name)
	st.Change(metadata.PartitionRecord(topic.ID, int32(len(topic.Partitions)), topic.Partitions[0]))
}

func (st *stage) describe() (out kmsg.ConsumerGroupDescribeResponseGroup) {
	st.Do(func(s *coordinator.Step) { out = st.Machine.DescribeConsumers(s, "g") })
	return out
}

// state shows the group's type and state, and for a consumer group how many partitions each member holds and is meant to.
func (st *stage) state() string {
	listed := st.Machine.List(nil, nil)
	if len(listed) == 0 {
		return "none"
	}
	count := func(a kmsg.Assignment) (n int) {
		for _, topic := range a.TopicPartitions {
			n += len(topic.Partitions)
		}
		return n
	}
	shown := listed[0].GroupType + " " + listed[0].GroupState
	for _, m := range st.describe().Members {
		shown += fmt.Sprintf(" %s:%d:%d", m.ClientID, count(m.Assignment), count(m.TargetAssignment))
	}
	return shown
}

func (st *stage) commit(id string, epoch int32, topics ...string) (verdict string) {
	req := &kmsg.OffsetCommitRequest{Version: 9, Group: "g", MemberID: id, Generation: epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 7}}})
	}
	st.Do(func(s *coordinator.Step) {
		verdict = codeName(st.Machine.Commit(s, req).Topics[0].Partitions[0].ErrorCode)
	})
	return verdict
}

func (st *stage) committed(id *string, epoch int32) (shown string) {
	st.Do(func(s *coordinator.Step) {
		resp := st.Machine.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: "g", MemberID: id, MemberEpoch: epoch}, 9, false)
		shown = codeName(resp.ErrorCode)
		for _, topic := range resp.Topics {
			shown += " " + topic.Topic
		}
	})
	return shown
}

func codeName(code int16) string {
	if code == 0 {
		return "NONE"
	}
	return kerr.TypedErrorForCode(code).Message
}

type part struct {
	topic string
	index int32
}

type parts map[part]bool

func (ps parts) byTopic() map[string][]int32 {
	out := map[string][]int32{}
	for p := range ps {
		out[p.topic] = append(out[p.topic], p.index)
		slices.Sort(out[p.topic])
	}
	return out
}

func (ps parts) String() string { return strings.TrimPrefix(fmt.Sprint(ps.byTopic()), "map") }

// holder takes up new partitions at once, and gives up others only in revoke.
type holder struct{ assigned, owned parts }

func (h *holder) take(assigned parts) {
	h.assigned = assigned
	maps.Copy(h.owned, assigned)
}

func (h *holder) revoke() { h.owned = maps.Clone(h.assigned) }
func (h *holder) drop()   { h.assigned, h.owned = parts{}, parts{} }

// client speaks the new protocol, and repeats every field.
type client struct {
	*stage
	holder
	req kmsg.ConsumerGroupHeartbeatRequest
}

func (st *stage) client(name string, topics ...string) *client {
	return &client{stage: st, holder: holder{parts{}, parts{}}, req: kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: name, RebalanceTimeoutMillis: 20_000, SubscribedTopicNames: append([]string{}, topics...),
	}}
}

func (c *client) request() *kmsg.ConsumerGroupHeartbeatRequest {
	req := c.req
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for name, indexes := range c.owned.byTopic() {
		if topic := c.Image.Topic(name); topic != nil {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.ID, Partitions: indexes})
		}
	}
	return &req
}

func (c *client) send(req *kmsg.ConsumerGroupHeartbeatRequest) (resp *kmsg.ConsumerGroupHeartbeatResponse) {
	c.Do(func(s *coordinator.Step) {
		resp = c.Machine.ConsumerHeartbeat(s, coordinator.Caller{ClientID: c.req.MemberID, Host: "/h"}, func(string) bool { return true }, req)
	})
	return resp
}

func (c *client) receive(resp *kmsg.ConsumerGroupHeartbeatResponse) string {
	if resp.ErrorCode != 0 {
		return codeName(resp.ErrorCode)
	}
	if c.req.MemberEpoch = resp.MemberEpoch; resp.Assignment != nil {
		assigned := parts{}
		for _, topic := range resp.Assignment.Topics {
			for _, index := range topic.Partitions {
				if known := c.Image.TopicByID(topic.TopicID); known != nil {
					assigned[part{known.Name, index}] = true
				}
			}
		}
		c.take(assigned)
	}
	return fmt.Sprintf("%d partitions at %d", len(c.assigned), resp.MemberEpoch)
}

func (c *client) beat() string { return c.receive(c.send(c.request())) }

func (c *client) ack() string {
	c.revoke()
	return c.beat()
}

func (c *client) leave(epoch int32) string {
	c.drop()
	c.req.MemberEpoch = epoch
	return c.beat()
}

// beatFor lets time pass while the client sends heartbeats, and returns the last answer.
func (c *client) beatFor(span time.Duration) (last string) {
	for ; span > 0; span -= 5 * time.Second {
		c.Pass(min(span, 5*time.Second))
		last = c.beat()
	}
	return last
}

// elder speaks the classic protocol.
type elder struct {
	*stage
	holder
	name, id    string
	instance    *string
	topics      []string
	cooperative bool
	generation  int32
	led         []kmsg.JoinGroupResponseMember
	joining     coordinator.Reply[*kmsg.JoinGroupResponse]
	syncing     coordinator.Reply[*kmsg.SyncGroupResponse]
}

func (st *stage) elder(name string, cooperative bool) *elder {
	return &elder{stage: st, holder: holder{parts{}, parts{}}, name: name, topics: []string{"t"}, cooperative: cooperative}
}

func (e *elder) request() *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: e.topics}
	if !e.cooperative {
		subscription.Version = 0
		e.drop()
	}
	owned := e.owned.byTopic()
	for _, topic := range slices.Sorted(maps.Keys(owned)) {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
	}
	return &kmsg.JoinGroupRequest{
		Version: 5, Group: "g", MemberID: e.id, InstanceID: e.instance, SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 120_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "even", Metadata: subscription.AppendTo(nil)}},
	}
}

func (e *elder) send(req *kmsg.JoinGroupRequest) string {
	e.joining = coordinator.NewReply[*kmsg.JoinGroupResponse]()
	e.Do(func(s *coordinator.Step) { e.Machine.Join(s, coordinator.Caller{ClientID: e.name}, req, e.joining) })
	verdict := e.joined()
	if verdict == "MEMBER_ID_REQUIRED" {
		req.MemberID = e.id
		return e.send(req)
	}
	return verdict
}

func (e *elder) join() string { return e.send(e.request()) }

func (e *elder) joined() string {
	resp, ok := coordinatortest.Answered(e.joining)
	if !ok {
		return "waits"
	}
	if e.joining, e.id = nil, resp.MemberID; resp.ErrorCode == 0 {
		e.generation, e.led = resp.Generation, resp.Members
	}
	return codeName(resp.ErrorCode)
}

// share deals partitions round, but holds back any that another member still owns.
func (e *elder) share() (out []kmsg.SyncGroupRequestGroupAssignment) {
	subscribers, owners, shares := map[string][]int{}, map[part]int{}, make([]kmsg.ConsumerMemberAssignment, len(e.led))
	for i, m := range e.led {
		var subscription kmsg.ConsumerMemberMetadata
		e.want("reading a subscription", subscription.ReadFrom(m.ProtocolMetadata), nil)
		for _, topic := range subscription.Topics {
			subscribers[topic] = append(subscribers[topic], i)
		}
		for _, topic := range subscription.OwnedPartitions {
			for _, index := range topic.Partitions {
				owners[part{topic.Topic, index}] |= 1 << i
			}
		}
	}
	for topic := range e.Image.Topics() {
		for index := 0; len(subscribers[topic.Name]) > 0 && index < len(topic.Partitions); index++ {
			if i := subscribers[topic.Name][index%len(subscribers[topic.Name])]; owners[part{topic.Name, int32(index)}]&^(1<<i) == 0 {
				shares[i].Topics = append(shares[i].Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Name, Partitions: []int32{int32(index)}})
			}
		}
	}
	for i, m := range e.led {
		out = append(out, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: shares[i].AppendTo(nil)})
	}
	return out
}

func (e *elder) sendSync(shares []kmsg.SyncGroupRequestGroupAssignment) {
	e.syncing = coordinator.NewReply[*kmsg.SyncGroupResponse]()
	req := &kmsg.SyncGroupRequest{Group: "g", Generation: e.generation, MemberID: e.id, InstanceID: e.instance, GroupAssignment: shares}
	e.Do(func(s *coordinator.Step) { e.Machine.Sync(s, req, e.syncing) })
}

func (e *elder) sync() string {
	e.sendSync(e.share())
	return e.synced()
}

func (e *elder) synced() string {
	resp, ok := coordinatortest.Answered(e.syncing)
	if !ok {
		return "waits"
	}
	if e.syncing = nil; resp.ErrorCode != 0 {
		return codeName(resp.ErrorCode)
	}
	var assignment kmsg.ConsumerMemberAssignment
	if len(resp.MemberAssignment) > 0 {
		e.want("reading an assignment", assignment.ReadFrom(resp.MemberAssignment), nil)
	}
	assigned := parts{}
	for _, topic := range assignment.Topics {
		for _, index := range topic.Partitions {
			assigned[part{topic.Topic, index}] = true
		}
	}
	e.take(assigned)
	return fmt.Sprintf("%d partitions", len(assigned))
}

func (e *elder) rejoin() string {
	e.tb.Helper()
	e.revoke()
	e.want("the join of "+e.name, e.join(), "NONE")
	return e.sync()
}

func (e *elder) heartbeat() (verdict string) {
	written := len(e.Log)
	e.Do(func(s *coordinator.Step) {
		verdict = codeName(kafkaerr.Code(e.Machine.Heartbeat(s, &kmsg.HeartbeatRequest{Group: "g", Generation: e.generation, MemberID: e.id, InstanceID: e.instance})))
	})
	e.want("records after a classic heartbeat", len(e.Log), written)
	return verdict
}

func (e *elder) leave() (verdict string) {
	e.drop()
	e.Do(func(s *coordinator.Step) {
		verdict = codeName(kafkaerr.Code(e.Machine.Leave(s, "g", []kmsg.LeaveGroupRequestMember{{MemberID: e.id, InstanceID: e.instance}})[0]))
	})
	return verdict
}
