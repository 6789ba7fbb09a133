package share_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	state "github.com/klamm-io/klamm/internal/coordinator/share"
)

func TestAPartitionIsAssignedOnlyOnceItHasState(t *testing.T) {
	st := newStage(t)
	first := st.beat("a", 0, "t")
	st.want("before", []any{partitionsIn(first), first.HeartbeatIntervalMillis, first.Await != nil}, "[[] 200 true]")
	st.work()
	st.want("the start is left to the leader", st.held[st.key(1)].Start, -1)
	next := st.beat("a", first.MemberEpoch)
	st.want("after", []any{partitionsIn(next), next.HeartbeatIntervalMillis}, "[[0 1] 5000]")
	written := len(st.Log)
	st.want("at rest", []any{partitionsIn(st.beat("a", next.MemberEpoch)), len(st.Log) - written}, "[unchanged 0]")
	st.want("after a lost answer", partitionsIn(st.beat("a", first.MemberEpoch)), "[0 1]")
}

func TestAMemberIsCalledBackWhenTheAssignmentIntervalEnds(t *testing.T) {
	st := newStage(t)
	a := st.join("a")
	st.Pass(400 * time.Millisecond)
	b := st.join("b")
	st.want("at first", []any{partitionsIn(b), b.HeartbeatIntervalMillis}, "[[] 601]")
	st.Pass(601 * time.Millisecond)
	st.want("then", []any{partitionsIn(st.beat("a", a.MemberEpoch)), partitionsIn(st.beat("b", b.MemberEpoch))}, "[[0] [1]]")
}

func TestHeartbeatsThatAreRefused(t *testing.T) {
	st := newStage(t, "group.share.max.size=1")
	st.code("no group", st.beat("a", 1).ErrorCode, kerr.GroupIDNotFound)
	a := st.join("a")
	written := len(st.Log)
	st.code("no topics", st.beat("b", 0).ErrorCode, kerr.InvalidRequest)
	st.code("too many topics", st.beat("a", 0, make([]string, 10_001)...).ErrorCode, kerr.InvalidRequest)
	st.code("no id", st.beat(" ", 0, "t").ErrorCode, kerr.InvalidRequest)
	st.code("a stranger", st.beat("b", 1).ErrorCode, kerr.UnknownMemberID)
	st.code("a stranger leaves", st.beat("b", -1).ErrorCode, kerr.UnknownMemberID)
	st.code("a later epoch", st.beat("a", a.MemberEpoch+1).ErrorCode, kerr.FencedMemberEpoch)
	st.code("an early epoch", st.beat("a", 1).ErrorCode, kerr.FencedMemberEpoch)
	st.code("one too many", st.beat("b", 0, "t").ErrorCode, kerr.GroupMaxSizeReached)
	st.want("records", len(st.Log), written)
}

func TestSessionsBeginAnewAfterAFailoverAndAnEmptyGroupLasts(t *testing.T) {
	st := newStage(t, "group.share.assignment.interval.ms=0")
	st.join("a")
	b := st.join("b")
	st.Pass(40 * time.Second)
	before := st.describe()
	st.failOver()
	after := st.describe()
	st.want("the group", after, before)
	st.Pass(40 * time.Second)
	st.beat("b", b.MemberEpoch)
	st.Pass(5 * time.Second)
	st.want("the survivor", partitionsIn(st.beat("b", b.MemberEpoch)), "[0 1]")
	st.Pass(30 * 24 * time.Hour)
	st.want("a month on", []any{st.describe().GroupState, len(st.jobs)}, "[Empty 0]")
}

func TestTopicsComeAndGo(t *testing.T) {
	st := newStage(t)
	st.join("a")
	a := st.beat("a", 0, "t", "u")
	st.CreateTopic("u", 1)
	st.work()
	a = st.beat("a", a.MemberEpoch)
	st.want("topics", len(a.Assignment.TopicPartitions), 2)
	st.DeleteTopic("t")
	a = st.beat("a", a.MemberEpoch)
	st.want("without t", partitionsIn(a), "[0]")
	st.CreateTopic("t", 3)
	st.work()
	st.want("with a new t, and without u", partitionsIn(st.beat("a", a.MemberEpoch, "t")), "[0 1 2]")
}

func TestInitializationIsRetriedAndResumed(t *testing.T) {
	st := newStage(t)
	st.down = true
	st.want("while it fails", partitionsIn(st.join("a")), "[]")
	attempts := 0
	for range 30 {
		st.Pass(time.Second)
		attempts += len(st.jobs)
		st.work()
	}
	st.want("the pauses grow", attempts > 4 && attempts < 10, true)
	st.down = false
	st.failOver()
	st.work()
	st.want("without a heartbeat", len(st.held), 2)
	st.want("at last", partitionsIn(st.beat("a", 0, "t")), "[0 1]")
}

func TestTheJobOfAReplacedCoordinatorIsFenced(t *testing.T) {
	st := newStage(t)
	late := st.beat("a", 0, "t").Await
	st.failOver()
	st.work()
	running := state.Summary{StateEpoch: st.held[st.key(0)].StateEpoch, Start: 7}
	st.held[st.key(0)] = running
	st.jobs = append(st.jobs, late)
	written := len(st.Log)
	st.work()
	st.want("state and records", []any{st.held[st.key(0)], len(st.Log)}, []any{running, written})
}

func TestStateLeftByAnEarlierGroupIsOvertaken(t *testing.T) {
	st := newStage(t)
	st.held[st.key(0)] = state.Summary{StateEpoch: 900, Start: 7}
	st.join("a")
	st.Pass(time.Second)
	st.want("partitions", partitionsIn(st.join("a")), "[0 1]")
	st.want("start", st.held[st.key(0)].Start, -1)
}

func TestAShareGroupAndOtherGroupsKeepApart(t *testing.T) {
	commit := &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}}}
	st := newStage(t)
	st.Do(func(s *coordinator.Step) { st.Machine.Commit(s, commit) })
	st.code("joining a group with offsets", st.beat("a", 0, "t").ErrorCode, kerr.GroupIDNotFound)
	turn, _ := st.reset(1, 0)
	st.want("resetting it", turn.Err, "group g is a classic group, not a share group")

	st = newStage(t)
	st.join("a")
	st.beat("a", -1)
	joined, written := coordinator.NewReply[*kmsg.JoinGroupResponse](), len(st.Log)
	st.Do(func(s *coordinator.Step) {
		sh, caller := st.Machine, coordinator.Caller{}
		st.code("commit", sh.Commit(s, commit).Topics[0].Partitions[0].ErrorCode, kerr.GroupIDNotFound)
		pending := &kmsg.TxnOffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}}}
		st.code("commit in a transaction", sh.CommitPending(s, pending).Topics[0].Partitions[0].ErrorCode, kerr.IllegalGeneration)
		st.code("fetch", sh.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: "g"}, 9, false).ErrorCode, kerr.GroupIDNotFound)
		st.code("delete offsets", sh.DeleteOffsets(s, &kmsg.OffsetDeleteRequest{Group: "g"}).ErrorCode, kerr.GroupIDNotFound)
		st.code("describe", sh.Describe("g", 6).ErrorCode, kerr.GroupIDNotFound)
		st.code("streams", sh.StreamsHeartbeat(s, caller, &kmsg.StreamsGroupHeartbeatRequest{Group: "g", MemberID: "m"}).ErrorCode, kerr.GroupIDNotFound)
		st.code("consumer", sh.ConsumerHeartbeat(s, caller, nil, &kmsg.ConsumerGroupHeartbeatRequest{
			Group: "g", MemberID: "m", SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}).ErrorCode, kerr.GroupIDNotFound)
		sh.Join(s, caller, &kmsg.JoinGroupRequest{Group: "g", SessionTimeoutMillis: 10_000, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}}, joined)
	})
	resp, _ := coordinatortest.Answered(joined)
	st.code("classic", resp.ErrorCode, kerr.InconsistentGroupProtocol)
	listed := st.Machine.List(nil, []string{"share"})[0]
	st.want("listed", []any{listed.ProtocolType, listed.GroupState, len(st.Log) - written}, "[share Empty 0]")
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	st := newStage(t)
	st.join("a")
	for _, r := range st.Log {
		for i := range r.Value {
			if group.NewShard().Apply(coordinator.Record{Key: r.Key, Value: r.Value[:i]}) == nil {
				t.Errorf("the first %d bytes of the value for %q were accepted", i, r.Key)
			}
			_ = group.NewShard().Apply(coordinator.Record{Key: r.Key, Value: slices.Concat(r.Value[:i], []byte{0xff, 0xff, 0xff, 0xff, 7}, r.Value[i:])})
		}
	}
}
