package group_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

func TestTheFirstRebalanceWaitsWhileMembersKeepComing(t *testing.T) {
	st := newStage(t, "group.initial.rebalance.delay.ms=3000")
	a, b := st.actor("a"), st.actor("b")
	st.want("the first join", a.join(), "waits")
	st.Pass(2 * time.Second)
	b.join()
	st.Pass(3999 * time.Millisecond)
	st.want("within the second delay", a.joined(), "waits")
	st.Pass(time.Millisecond)
	st.want("the leader", a.joined(), "1 range led by a [a b]")
	st.want("the other", b.joined(), "1 range led by a []")
}

func TestAnIDThatIsNeverUsedHoldsARebalanceOnlyForItsSession(t *testing.T) {
	st := newStage(t)
	a, b, shy := st.actor("a"), st.actor("b"), st.actor("shy")
	form(a, b)
	shy.req.Version = 4
	st.want("the first join", shy.join(), "MEMBER_ID_REQUIRED")
	a.join()
	st.want("while it may still come", b.join(), "waits")
	st.Pass(10 * time.Second)
	st.want("after its session", a.joined(), "3 range led by a [a b]")
	st.want("its late join", shy.join(), "UNKNOWN_MEMBER_ID")
}

func TestVersionZeroRebalancesWithinItsSession(t *testing.T) {
	st := newStage(t)
	a, b := st.actor("a"), st.actor("b")
	a.req.Version, a.req.RebalanceTimeoutMillis, b.req.Version, b.req.RebalanceTimeoutMillis = 0, -1, 0, -1
	form(a, b)
	b.req.Protocols[0].Metadata = nil
	b.join()
	a.beatFor(9 * time.Second)
	st.want("before the time-out", b.joined(), "waits")
	a.beatFor(time.Second)
	st.want("after it", b.joined(), "3 range led by b [b]")
}

func TestWaitingMembersLiveAndOnesThatNeverSyncDoNot(t *testing.T) {
	st := newStage(t)
	a, b := st.actor("a"), st.actor("b")
	form(a, b)
	a.join()
	b.beatFor(50 * time.Second)
	st.want("a commit while joins are gathered", b.commit("t", 1), "NONE")
	b.join()
	st.want("after five sessions of waiting", a.joined(), "3 range led by a [a b]")
	st.want("a commit while the sync is awaited", b.commit("t", 2), "REBALANCE_IN_PROGRESS")
	b.sync()
	a.beatFor(59 * time.Second)
	st.want("while the leader only heartbeats", b.synced(), "waits")
	a.beatFor(time.Second)
	st.want("at the rebalance time-out", b.synced(), "REBALANCE_IN_PROGRESS")
	st.want("the group", st.state(), "PreparingRebalance b")
}

func TestARepeatedJoinEndsTheEarlierOne(t *testing.T) {
	st := newStage(t)
	a, b := st.actor("a"), st.actor("b")
	form(a, b)
	a.join()
	earlier := *a
	a.join()
	st.want("the earlier join", earlier.joined(), "REBALANCE_IN_PROGRESS")
	st.want("the other member", b.join(), "3 range led by a []")
}

func TestTheProtocolIsTheCommonOneThatMostPrefer(t *testing.T) {
	st := newStage(t, "group.initial.rebalance.delay.ms=1")
	var last *actor
	for i, names := range []string{"own x y y", "y x", "z y x"} {
		last = st.actor(fmt.Sprint("m", i))
		last.req.Protocols = nil
		for name := range strings.FieldsSeq(names) {
			last.req.Protocols = append(last.req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name})
		}
		last.join()
	}
	st.want("a joiner with nothing in common", st.actor("odd").join(), "INCONSISTENT_GROUP_PROTOCOL")
	st.Pass(time.Second)
	st.want("the choice", last.joined(), "1 y led by m0 []")
}

func TestAStaticMemberKeepsItsPlaceThroughRestartsAndFailover(t *testing.T) {
	st := newStage(t)
	a, b := st.static("a"), st.static("b")
	form(a, b)
	again := st.static("b")
	st.want("its return", again.join(), "2 range led by a []")
	st.Reload()
	st.want("its assignment", again.sync(), "b2")
	st.want("its old self", b.heartbeat(), "FENCED_INSTANCE_ID")
	st.want("the leader", a.heartbeat(), "NONE")

	old := st.static("a")
	old.req.Version = 8
	st.want("a leader that cannot skip assigning", old.join(), "2 range led by a []")
	// It stays through a rebalance that it misses, until its own session ends.
	old.req.SessionTimeoutMillis = 300_000
	old.join()
	again.join()
	old.joined()
	old.sync()
	again.joined()
	again.req.Protocols[0].Metadata = nil
	again.join()
	st.Pass(time.Minute)
	st.want("the generation without it", again.joined(), "4 range led by b [a b]")
	again.sync()
	again.beatFor(239 * time.Second)
	st.want("within its session", st.state(), "Stable a b")
	again.beatFor(time.Second)
	st.want("after it", st.state(), "PreparingRebalance b")
}

func TestAStaticMemberThatComesBackToUnassignedPartitionsStartsARebalance(t *testing.T) {
	st := newStage(t)
	a := st.static("a")
	a.join()
	both := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{0, 1}}}}
	req := &kmsg.SyncGroupRequest{Group: "g", Generation: a.generation, MemberID: a.req.MemberID, GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
		{MemberID: a.req.MemberID, MemberAssignment: both.AppendTo(nil)},
	}}
	st.Do(func(s *coordinator.Step) { st.Machine.Sync(s, req, coordinator.NewReply[*kmsg.SyncGroupResponse]()) })
	st.static("a").join()
	st.want("with every partition held", st.state(), "Stable a")
	st.DeleteTopic("t")
	st.CreateTopic("t", 3)
	st.static("a").join()
	st.want("with one more", st.state(), "CompletingRebalance a")
}

func TestAGroupIsHeldToItsSize(t *testing.T) {
	st := newStage(t, "group.max.size=2")
	a, b := st.actor("a"), st.actor("b")
	form(a, b)
	st.want("a third member", st.actor("c").join(), "GROUP_MAX_SIZE_REACHED")
	smaller := newStage(t, "group.max.size=1")
	st.Settings = smaller.Settings
	st.Reload()
	st.want("the first to rejoin", b.join(), "waits")
	st.want("the second", a.join(), "GROUP_MAX_SIZE_REACHED")
	st.want("the first again", b.joined(), "3 range led by b [b]")
}

func TestNamesThatNoRecordCouldHoldAreRefused(t *testing.T) {
	st, long := newStage(t), strings.Repeat("x", 40_000)
	st.want("an instance id", st.static(long).join(), "INVALID_REQUEST")
	a := st.actor("a")
	a.req.ProtocolType = long
	st.want("a protocol type", a.join(), "INVALID_REQUEST")
	st.want("the group", st.state(), "Dead")
	a = st.actor(long[:32_767])
	a.join()
	a.sync()
	st.Reload()
	st.want("the longest client id", a.heartbeat(), "NONE")
}

// Members act at random. Whatever they do, two never hold assignments of one
// generation that differ, no request waits for good, and a replay gives the stable group.
func TestRandomMembers(t *testing.T) {
	for seed := range uint64(300) {
		dice, st := rand.New(rand.NewPCG(seed, 0)), newStage(t, fmt.Sprint("group.initial.rebalance.delay.ms=", seed%2*3000))
		actors := []*actor{st.actor("a"), st.actor("b"), st.static("c"), st.static("d")}
		actors[1].req.Version = 9
		waiting := map[*actor]func() string{}
		for range 200 {
			i := dice.IntN(len(actors))
			a := actors[i]
			if poll := waiting[a]; poll != nil && poll() != "waits" {
				delete(waiting, a)
			}
			switch roll := dice.IntN(20); {
			case roll == 0:
				st.Pass(time.Duration(dice.IntN(15_000)) * time.Millisecond)
			case roll == 1 && strings.HasPrefix(st.state(), "Stable"):
				before := fmt.Sprint(st.state(), st.offsets())
				st.Compact(dice)
				st.Reload()
				st.want(fmt.Sprint("the replay of seed ", seed), fmt.Sprint(st.state(), st.offsets()), before)
			case waiting[a] != nil:
			case roll == 2:
				a.leave()
			case roll == 3 || a.heartbeat() == "UNKNOWN_MEMBER_ID" && roll < 8:
				a.req.MemberID = ""
			case roll < 6:
				a.commit("t", int64(dice.IntN(100)))
			case a.heartbeat() != "NONE":
				if a.join() == "waits" {
					waiting[a] = a.joined
				}
			default:
				if got := a.sync(); got == "waits" {
					waiting[a] = a.synced
				} else if got != "" {
					st.want(fmt.Sprint("an assignment of seed ", seed), got, fmt.Sprint(a.name, a.generation))
				}
			}
		}
		st.Pass(7 * time.Minute)
		for a, poll := range waiting {
			if poll() == "waits" {
				t.Fatalf("seed %d: %s waits for good", seed, a.name)
			}
		}
		if state := st.state(); state != "Empty" && state != "Dead" {
			t.Fatalf("seed %d: with everybody silent the group is %s", seed, state)
		}
	}
}
