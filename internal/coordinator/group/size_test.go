package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Every key repeats its group's id, so a long one makes a large step of a small request.
// A step that the runtime refuses costs all groups of the shard their state.
var longID = strings.Repeat("g", 32_000)

// within runs a step, which may write up to some MiB.
func (st *stage) within(mib int, what string, decide func(*coordinator.Step)) {
	st.t.Helper()
	before, size := len(st.Log), 0
	st.Do(decide)
	for _, r := range st.Log[before:] {
		size += len(r.Key) + len(r.Value)
	}
	if st.Log = nil; size > mib<<20 {
		st.t.Fatalf("%s wrote %d MiB in one step", what, size>>20)
	}
}

func (st *stage) commitRange(from, to int32) (last string) {
	st.t.Helper()
	req := commitOf("wide", from, 1)
	req.Group = longID
	for i := from + 1; i < to; i++ {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: i})
	}
	st.within(17, "a commit", func(s *coordinator.Step) {
		last = codeName(st.Machine.Commit(s, req).Topics[0].Partitions[to-from-1].ErrorCode)
	})
	return last
}

func wideStage(t *testing.T) *stage {
	t.Helper()
	st := newStage(t)
	st.CreateTopic("wide", 800)
	st.want("two commits", st.commitRange(0, 400)+" "+st.commitRange(400, 800), "NONE NONE")
	return st
}

func (st *stage) hasOffsets() (has bool) {
	st.Do(func(s *coordinator.Step) {
		has = len(st.Machine.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: longID}, 9, false).Topics) > 0
	})
	return has
}

func TestACommitIsHeldToASize(t *testing.T) {
	st := wideStage(t)
	st.want("its last partition", st.commitRange(0, 800), "INVALID_COMMIT_OFFSET_SIZE")
}

func TestASweepIsHeldToASize(t *testing.T) {
	st := wideStage(t)
	change, err := st.Image.Apply(st.Image.Version+1, []*metadata.Record{metadata.DeletedTopicRecord(st.Image.Topic("wide").ID, "wide", 0)})
	if err != nil {
		t.Fatal(err)
	}
	st.Image = change.Image
	st.Do(func(s *coordinator.Step) { st.Machine.TopicsChanged(s, change.Topics) })
	for !st.Machine.Deadline().After(st.Now) {
		st.within(17, "a sweep", st.Machine.Tick)
	}
}

func TestAHugeDeletionTakesSeveralRequests(t *testing.T) {
	byOffsets := &kmsg.OffsetDeleteRequest{Group: longID, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "wide"}}}
	for i := range int32(800) {
		byOffsets.Topics[0].Partitions = append(byOffsets.Topics[0].Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: i})
	}
	for _, request := range []func(*stage, *coordinator.Step) int16{
		func(st *stage, s *coordinator.Step) int16 { return kafkaerr.Code(st.Machine.Delete(s, longID)) },
		func(st *stage, s *coordinator.Step) int16 { return st.Machine.DeleteOffsets(s, byOffsets).ErrorCode },
	} {
		st := wideStage(t)
		for _, want := range []string{"COORDINATOR_LOAD_IN_PROGRESS true", "NONE false"} {
			var code int16
			st.within(17, "a deletion", func(s *coordinator.Step) { code = request(st, s) })
			st.want("the answer, and whether offsets are left", fmt.Sprint(codeName(code), " ", st.hasOffsets()), want)
		}
	}
}

func TestAClassicGroupIsHeldToWhatOneRecordTakes(t *testing.T) {
	st, large := newStage(t, "group.initial.rebalance.delay.ms=3000"), make([]byte, 12<<20)
	join := func(a *actor) string {
		a.req.Protocols[0].Metadata = large
		return a.join()
	}
	st.want("two members", join(st.static("a"))+" "+join(st.static("b")), "waits waits")
	st.want("a third", join(st.static("c")), "GROUP_MAX_SIZE_REACHED")
	st.want("the first, restarted", join(st.static("a")), "waits")
	st.want("a small one", st.actor("d").join(), "waits")
}

func (st *stage) joinConsumer(id, member, regex string) (verdict string) {
	st.t.Helper()
	st.within(33, "a join", func(s *coordinator.Step) {
		verdict = codeName(st.Machine.ConsumerHeartbeat(s, coordinator.Caller{}, func(string) bool { return true }, &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: id, MemberID: member, SubscribedTopicRegex: &regex, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}).ErrorCode)
	})
	return verdict
}

func TestAConsumerGroupIsHeldToWhatOneStepRemoves(t *testing.T) {
	st, last := newStage(t), ""
	for i := range 400 {
		last = st.joinConsumer(longID, fmt.Sprint(i), "")
	}
	st.want("the last join", last, "GROUP_MAX_SIZE_REACHED")
	st.Now = st.Now.Add(time.Minute)
	st.within(33, "the end of all sessions", st.Machine.Tick)
	st.want("a join after that", st.joinConsumer(longID, "new", ""), "NONE")
}

func TestManyPatternsAreMatchedInSteps(t *testing.T) {
	const patterns = 150
	st := newStage(t)
	for i := range patterns {
		st.joinConsumer("g", fmt.Sprint(i), fmt.Sprint("(?s)x.*|", i))
	}
	for i := range 1000 {
		st.CreateTopic(fmt.Sprint("x", i, strings.Repeat("x", 240)), 1)
	}
	for range 3 {
		st.joinConsumer("g", "0", "(?s)x.*|0")
	}
	st.Pass(time.Second)
	st.Do(func(s *coordinator.Step) {
		for _, m := range st.Machine.DescribeConsumers(s, "g").Members {
			if len(m.TargetAssignment.TopicPartitions) == 0 {
				t.Fatalf("the pattern of member %s was never matched", m.MemberID)
			}
		}
	})
}
