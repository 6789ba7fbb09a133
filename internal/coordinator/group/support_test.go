package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
)

// stage is a shard with the topics t and u, on which classic members of the group g act.
type stage struct {
	*coordinatortest.Bench[*group.Shard]
	t *testing.T
}

func newStage(t *testing.T, settings ...string) *stage {
	t.Helper()
	st := &stage{coordinatortest.New(t, group.NewShard, append([]string{"group.initial.rebalance.delay.ms=0"}, settings...)...), t}
	st.CreateTopic("t", 2)
	st.CreateTopic("u", 2)
	return st
}

func (st *stage) want(what string, got, want string) {
	st.t.Helper()
	if got != want {
		st.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func codeName(code int16) string {
	if code == 0 {
		return "NONE"
	}
	return kerr.TypedErrorForCode(code).Message
}

// actor is a classic member. Its client id is its name.
type actor struct {
	*stage
	name       string
	req        kmsg.JoinGroupRequest
	generation int32
	joining    classic.JoinReply
	syncing    classic.SyncReply
	// led holds the ids of the generation that it was told it leads.
	led []string
}

func (st *stage) actor(name string) *actor {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}
	return &actor{stage: st, name: name, req: kmsg.JoinGroupRequest{
		Version: 3, Group: "g", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}}
}

func (st *stage) static(name string) *actor {
	a := st.actor(name)
	a.req.Version, a.req.InstanceID = 9, &name
	return a
}

func nameOf(id string) string {
	name, _, _ := strings.Cut(id, "-")
	return name
}

func (a *actor) join() string {
	a.joining = coordinator.NewReply[*kmsg.JoinGroupResponse]()
	a.Do(func(s *coordinator.Step) {
		a.Machine.Join(s, coordinator.Caller{ClientID: a.name}, new(a.req), a.joining)
	})
	return a.joined()
}

// joined takes in the answer to the last join, if it has come.
func (a *actor) joined() string {
	resp, ok := coordinatortest.Answered(a.joining)
	if !ok {
		return "waits"
	}
	if a.req.MemberID = resp.MemberID; resp.ErrorCode != 0 {
		return codeName(resp.ErrorCode)
	}
	var names []string
	a.generation, a.led = resp.Generation, nil
	for _, m := range resp.Members {
		a.led, names = append(a.led, m.MemberID), append(names, nameOf(m.MemberID))
	}
	return fmt.Sprint(resp.Generation, " ", *resp.Protocol, " led by ", nameOf(resp.LeaderID), " ", names)
}

func (a *actor) sync() string {
	req := &kmsg.SyncGroupRequest{Group: "g", Generation: a.generation, MemberID: a.req.MemberID, InstanceID: a.req.InstanceID}
	for _, id := range a.led {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: fmt.Append(nil, nameOf(id), a.generation)})
	}
	a.syncing = coordinator.NewReply[*kmsg.SyncGroupResponse]()
	a.Do(func(s *coordinator.Step) { a.Machine.Sync(s, req, a.syncing) })
	return a.synced()
}

func (a *actor) synced() string {
	switch resp, ok := coordinatortest.Answered(a.syncing); {
	case !ok:
		return "waits"
	case resp.ErrorCode != 0:
		return codeName(resp.ErrorCode)
	default:
		return string(resp.MemberAssignment)
	}
}

func errName(err error) string {
	if err == nil {
		return "NONE"
	}
	name, _, _ := strings.Cut(err.Error(), ":")
	return name
}

func (a *actor) heartbeat() (verdict string) {
	a.Do(func(s *coordinator.Step) {
		verdict = errName(a.Machine.Heartbeat(s, &kmsg.HeartbeatRequest{Group: "g", Generation: a.generation, MemberID: a.req.MemberID, InstanceID: a.req.InstanceID}))
	})
	return verdict
}

// beatFor lets time pass while the actor sends heartbeats.
func (a *actor) beatFor(span time.Duration) {
	for ; span > 0; span -= 5 * time.Second {
		a.Pass(min(span, 5*time.Second))
		a.heartbeat()
	}
}

func (a *actor) leave() (verdict string) {
	a.Do(func(s *coordinator.Step) {
		verdict = errName(a.Machine.Leave(s, "g", []kmsg.LeaveGroupRequestMember{{MemberID: a.req.MemberID, InstanceID: a.req.InstanceID}})[0])
	})
	return verdict
}

// form makes a stable group of two, which the first leads in generation 2.
func form(a, b *actor) {
	a.t.Helper()
	a.join()
	b.join()
	a.join()
	b.joined()
	a.want("the leader's assignment", a.sync(), a.name+"2")
	a.want("the other's", b.sync(), b.name+"2")
}

func commitOf(topic string, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}
}

func (st *stage) send(req *kmsg.OffsetCommitRequest) (verdict string) {
	st.Do(func(s *coordinator.Step) {
		verdict = codeName(st.Machine.Commit(s, req).Topics[0].Partitions[0].ErrorCode)
	})
	return verdict
}

func (a *actor) commit(topic string, offset int64) string {
	req := commitOf(topic, 0, offset)
	req.Generation, req.MemberID, req.InstanceID = a.generation, a.req.MemberID, a.req.InstanceID
	return a.send(req)
}

func (st *stage) offsets() (shown string) {
	st.Do(func(s *coordinator.Step) {
		shown = showOffsets(st.Machine.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: "g", MemberEpoch: -1}, 9, false))
	})
	return shown
}

func (st *stage) state() string {
	g := st.Machine.Describe("g", 5)
	for _, m := range g.Members {
		g.State += " " + nameOf(m.MemberID)
	}
	return g.State
}
