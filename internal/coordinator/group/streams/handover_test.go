package streams_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// contested returns a member that holds every task, and one for which it has to give up half.
func contested(t *testing.T) (st stage, a, b *client) {
	st, a, b = newStage(t, "in", "re", "log"), &client{id: "a", process: "p"}, &client{id: "b", process: "q"}
	a.beat(st, true)
	st.Pass(5 * time.Second)
	a.beat(st, true)
	st.Pass(5 * time.Second)
	b.beat(st, true)
	a.beat(st, true)
	return st, a, b
}

func (st stage) commit(id string, epoch, partition int32) (err error) {
	req := &kmsg.OffsetCommitRequest{Version: 9, Group: "g", MemberID: id, Generation: epoch, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "in", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition}}},
	}}
	st.Do(func(s *coordinator.Step) {
		err = kerr.ErrorForCode(st.Machine.Commit(s, req).Topics[0].Partitions[0].ErrorCode)
	})
	return err
}

func TestAnEarlierEpochCommitsOnlyForTasksThatWereKept(t *testing.T) {
	st, a, b := contested(t)
	earlier := a.epoch
	st.want("while revoking", st.commit("a", earlier, 3), nil)
	a.beat(st, true)
	b.beat(st, true)
	st.want("shares", []any{a.active[0].Partitions, b.active[0].Partitions}, "[[0 1] [2 3]]")
	st.want("kept", st.commit("a", earlier, 0), nil)
	st.want("given up", st.commit("a", earlier, 3), kerr.StaleMemberEpoch)
	st.want("from the future", st.commit("a", a.epoch+1, 0), kerr.StaleMemberEpoch)
	st.want("from outside", st.commit("", -1, 0), kerr.UnknownMemberID)
}

func TestAMemberThatDoesNotRevokeIsRemoved(t *testing.T) {
	st, _, b := contested(t)
	st.Pass(29 * time.Second)
	b.beat(st, true)
	st.want("before the time-out", len(b.active), 0)
	st.Pass(2 * time.Second)
	b.beat(st, true)
	b.beat(st, true)
	st.want("after it", []any{len(st.describe().Members), check(st, []client{*b})}, "[1 [8 0]]")
}
