package share_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	state "github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestNoAdminChangeTouchesAGroupWithMembers(t *testing.T) {
	st := newStage(t)
	st.join("a")
	reset, _ := st.reset(1, 0)
	deletion, _ := st.deleteOffsets()
	for _, turn := range []share.Turn{reset, deletion, st.deleteGroup()} {
		st.code("the change", kafkaerr.Code(turn.Err), kerr.NonEmptyGroup)
	}
	st.want("jobs", len(st.jobs), 0)
}

func TestAResetCreatesTheGroupAndOutlastsTheFirstJoin(t *testing.T) {
	st := newStage(t)
	turn, answers := st.reset(5, 1, 2)
	st.code("a join meanwhile", st.beat("a", 0, "t").ErrorCode, kerr.CoordinatorLoadInProgress)
	st.want("a change meanwhile waits", st.deleteGroup().Behind == turn.Job, true)
	st.work()
	turn.Job.AnswerReset(answers)
	st.code("partition 1", answers[0].Partitions[0].ErrorCode, nil)
	st.code("partition 2", answers[0].Partitions[1].ErrorCode, kerr.UnknownTopicOrPartition)
	st.want("partitions", partitionsIn(st.join("a")), "[0 1]")
	st.want("starts", []int64{st.held[st.key(0)].Start, st.held[st.key(1)].Start}, "[-1 5]")
}

func TestAResetThatFailsKeepsTheOldStart(t *testing.T) {
	st := newStage(t)
	st.reset(5, 0)
	st.work()
	st.down = true
	turn, answers := st.reset(9, 0)
	st.work()
	turn.Job.AnswerReset(answers)
	st.code("the answer", answers[0].Partitions[0].ErrorCode, kerr.CoordinatorNotAvailable)
	st.down = false
	st.reset(9, 0)
	st.failOver()
	st.join("a")
	st.want("start", st.held[st.key(0)].Start, 5)
}

func TestDeletingOffsetsThatFailsIsFinishedBeforeTheTopicIsAssigned(t *testing.T) {
	st := newStage(t)
	st.reset(5, 0, 1)
	st.work()
	st.down = true
	turn, answers := st.deleteOffsets()
	st.work()
	turn.Job.AnswerDeletion(answers)
	st.code("the answer", answers[0].ErrorCode, kerr.CoordinatorNotAvailable)
	st.want("meanwhile", partitionsIn(st.join("a")), "[]")
	st.down = false
	st.failOver()
	st.want("afterwards", []any{partitionsIn(st.join("a")), st.held[st.key(0)].Start}, "[[0 1] -1]")

	st.beat("a", -1)
	st.deleteOffsets()
	st.work()
	_, answers = st.deleteOffsets()
	st.code("a second time", answers[0].ErrorCode, kerr.UnknownTopicOrPartition)
	st.want("state", len(st.held), 0)
}

func TestAGroupGoesOnlyWithItsState(t *testing.T) {
	st := newStage(t)
	st.join("a")
	st.beat("a", -1)
	st.down = true
	failed := st.deleteGroup()
	st.work()
	st.code("while the state cannot go", kafkaerr.Code(failed.Job.Err()), kerr.CoordinatorNotAvailable)
	st.want("the group", st.describe().GroupState, "Empty")
	st.down = false
	turn := st.deleteGroup()
	st.want("a join meanwhile waits", st.beat("b", 0, "t").Await == turn.Job, true)
	st.work()
	st.want("the outcome", []any{turn.Job.Wait(t.Context()), turn.Job.Err(), len(st.held)}, "[<nil> <nil> 0]")
	st.Pass(time.Minute)
	st.failOver()
	st.code("the group", st.describe().ErrorCode, kerr.GroupIDNotFound)
}

func TestAdminChangesGoAboveTheEpochsOfAnEarlierGroup(t *testing.T) {
	st := newStage(t)
	st.held[st.key(0)], st.held[st.key(1)] = state.Summary{StateEpoch: 40}, state.Summary{StateEpoch: 80}
	turn, _ := st.reset(5, 0)
	st.work()
	st.want("the reset", []any{turn.Job.Wait(t.Context()), turn.Job.Err(), st.held[st.key(0)].Start}, "[<nil> <nil> 5]")
	turn = st.deleteGroup()
	st.work()
	st.want("the deletion", []any{turn.Job.Wait(t.Context()), turn.Job.Err(), len(st.held)}, "[<nil> <nil> 0]")
}

func TestLagLeavesOutSettledRecords(t *testing.T) {
	st := newStage(t)
	st.held[st.key(0)], st.held[st.key(1)] = state.Summary{Start: 10, Settled: 3}, state.Summary{Start: -1}
	asked := []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: "t", Partitions: []int32{0, 1, 2}}, {Topic: "none", Partitions: []int32{0}}}
	progress := share.ReadProgress(t.Context(), &st.store, st.Image, "g", asked)
	var got []int64
	for _, topic := range progress.Show(map[metadata.PartitionKey]int64{progress.Started[0]: 20}) {
		for _, p := range topic.Partitions {
			got = append(got, p.StartOffset, p.Lag)
		}
	}
	st.want("starts and lags", got, "[10 7 -1 -1 -1 -1 -1 -1]")
	st.want("lag without an end", progress.Show(nil)[0].Partitions[0].Lag, -1)
}
