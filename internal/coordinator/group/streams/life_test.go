package streams_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// committed returns a group that has an offset, and then a member.
func committed(t *testing.T) stage {
	st := newStage(t, "in", "re", "log")
	st.want("committing", st.commit("", -1, 0), nil)
	st.want("joining", st.beat(join("a", "p")).ErrorCode, 0)
	return st
}

func (st stage) leave() { st.beat(&request{Group: "g", MemberID: "a", MemberEpoch: -1}) }

// kept returns the group's type and its number of offsets, after a replay of a compacted log.
func (st stage) kept() (out []any) {
	st.Log = compact(st.Log, rand.New(rand.NewPCG(uint64(len(st.Log)), 0)))
	st.Reload()
	for _, g := range st.Machine.List(nil, nil) {
		st.Do(func(s *coordinator.Step) {
			out = append(out, g.GroupType, len(st.Machine.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: "g", MemberEpoch: -1}, 9, false).Topics))
		})
	}
	return out
}

func TestOnlyAnEmptyGroupChangesItsType(t *testing.T) {
	st := committed(t)
	consume := func() (code int16) {
		req := &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "g", MemberID: "c", RebalanceTimeoutMillis: 1000, SubscribedTopicNames: []string{"in"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}
		st.Do(func(s *coordinator.Step) {
			code = st.Machine.ConsumerHeartbeat(s, coordinator.Caller{}, nil, req).ErrorCode
		})
		return code
	}
	st.want("a consumer beside a member", consume(), kerr.GroupIDNotFound.Code)
	st.want("at first", st.kept(), "[streams 1]")
	st.leave()
	st.want("a consumer", []any{consume(), st.kept()}, "[0 [consumer 1]]")
	st.want("a member beside a consumer", st.beat(join("a", "p")).ErrorCode, kerr.GroupIDNotFound.Code)
	st.Pass(time.Minute)
	st.want("a member again", []any{st.beat(join("a", "p")).ErrorCode, st.kept()}, "[0 [streams 1]]")
}

func TestOnlyAnEmptyGroupLosesItsOffsetsOrIsDeleted(t *testing.T) {
	st := committed(t)
	deleteOffset := func() (code int16) {
		req := &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "in", Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
		st.Do(func(s *coordinator.Step) { code = st.Machine.DeleteOffsets(s, req).Topics[0].Partitions[0].ErrorCode })
		return code
	}
	deleteGroup := func() (err error) {
		st.Do(func(s *coordinator.Step) { err = st.Machine.Delete(s, "g") })
		return err
	}
	st.want("with a member", []any{deleteOffset(), deleteGroup(), st.kept()}, []any{kerr.GroupSubscribedToTopic.Code, kerr.NonEmptyGroup, "[streams 1]"})
	st.leave()
	st.want("the offset", []any{deleteOffset(), st.kept()}, "[0 [streams 0]]")
	st.want("the group", []any{deleteGroup(), st.kept()}, "[<nil> []]")
}

func TestRetentionRunsFromWhenTheGroupEmptied(t *testing.T) {
	st := newStage(t, "in", "re", "log")
	st.want("committing", st.commit("", -1, 0), nil)
	const day = 24 * time.Hour
	st.Pass(6 * day)
	st.beat(join("a", "p"))
	st.leave()
	st.Pass(6 * day)
	st.want("after six days", st.kept(), "[streams 1]")
	st.Pass(2 * day)
	st.want("after eight", st.kept(), "[]")
}
