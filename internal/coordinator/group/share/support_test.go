package share_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	state "github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// store stands in for the share coordinator.
type store struct {
	held map[state.Key]state.Summary
	// down fails every change.
	down bool
}

func (st *store) change(keys []state.Key, apply func(int, state.Key) error) (errs []error) {
	for i, k := range keys {
		if st.down {
			errs = append(errs, kerr.NotCoordinator)
		} else {
			errs = append(errs, apply(i, k))
		}
	}
	return errs
}

func (st *store) Initialize(_ context.Context, keys []state.Key, epoch int32, starts []int64) []error {
	return st.change(keys, func(i int, k state.Key) error {
		if st.held[k].StateEpoch > epoch {
			return kerr.FencedStateEpoch
		}
		st.held[k] = state.Summary{StateEpoch: epoch, Start: starts[i]}
		return nil
	})
}

func (st *store) Delete(_ context.Context, keys []state.Key, epoch int32) []error {
	return st.change(keys, func(_ int, k state.Key) error {
		if st.held[k].StateEpoch > epoch {
			return kerr.FencedStateEpoch
		}
		delete(st.held, k)
		return nil
	})
}

func (st *store) Summaries(_ context.Context, keys []state.Key) (out []state.Summary, _ []error) {
	for _, k := range keys {
		out = append(out, st.held[k])
	}
	return out, make([]error, len(keys))
}

// stage has the group g and the topic t, of two partitions. Jobs wait until the test runs them.
type stage struct {
	*coordinatortest.Bench[*group.Shard]
	store
	t    *testing.T
	jobs []*share.Job
	dice *rand.Rand
}

func newStage(t *testing.T, settings ...string) *stage {
	st := &stage{t: t, store: store{held: map[state.Key]state.Summary{}}, dice: rand.New(rand.NewPCG(1, 2))}
	st.Bench = coordinatortest.New(t, func() *group.Shard {
		sh := group.NewShard()
		sh.RunJob = func(j *share.Job) { st.jobs = append(st.jobs, j) }
		return sh
	}, settings...)
	st.CreateTopic("t", 2)
	return st
}

func (st *stage) want(what string, got, want any) {
	st.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		st.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (st *stage) code(what string, got int16, want error) {
	st.t.Helper()
	st.want(what, kerr.ErrorForCode(got), kerr.ErrorForCode(kafkaerr.Code(want)))
}

func (st *stage) work() {
	for len(st.jobs) > 0 {
		job := st.jobs[0]
		st.jobs = st.jobs[1:]
		job.Run(&st.store)
		st.Do(func(s *coordinator.Step) { st.Machine.FinishJob(s, job) })
	}
}

func (st *stage) failOver() {
	st.jobs = nil
	st.Compact(st.dice)
	st.Reload()
	st.Pass(0)
}

func (st *stage) key(partition int32) state.Key {
	return state.Key{Group: "g", Topic: st.Image.Topic("t").ID, Partition: partition}
}

func (st *stage) beat(id string, epoch int32, topics ...string) (answer share.Answer) {
	req := &kmsg.ShareGroupHeartbeatRequest{GroupID: "g", MemberID: id, MemberEpoch: epoch, SubscribedTopicNames: topics}
	if err := share.CheckHeartbeat(req); err != nil {
		return share.Refused(err)
	}
	st.Do(func(s *coordinator.Step) { answer = st.Machine.ShareHeartbeat(s, coordinator.Caller{}, req) })
	return answer
}

// join is as the service makes it: again after the job.
func (st *stage) join(id string) share.Answer {
	st.beat(id, 0, "t")
	st.work()
	return st.beat(id, 0, "t")
}

func (st *stage) describe() (out kmsg.ShareGroupDescribeResponseGroup) {
	st.Do(func(s *coordinator.Step) { out = st.Machine.DescribeShare(s, "g") })
	return out
}

func (st *stage) reset(start int64, partitions ...int32) (turn share.Turn, answers []kmsg.AlterShareGroupOffsetsResponseTopic) {
	topic := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: "t"}
	for _, index := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: index, StartOffset: start})
	}
	st.Do(func(s *coordinator.Step) {
		turn, answers = st.Machine.AlterShareOffsets(s, &kmsg.AlterShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{topic}})
	})
	return turn, answers
}

func (st *stage) deleteOffsets() (turn share.Turn, answers []kmsg.DeleteShareGroupOffsetsResponseTopic) {
	st.Do(func(s *coordinator.Step) {
		turn, answers = st.Machine.DeleteShareOffsets(s, &kmsg.DeleteShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: "t"}}})
	})
	return turn, answers
}

func (st *stage) deleteGroup() (turn share.Turn) {
	st.Do(func(s *coordinator.Step) { turn = st.Machine.StartDelete(s, "g") })
	return turn
}

// partitionsIn returns those of all topics, or "unchanged".
func partitionsIn(answer share.Answer) any {
	if answer.Assignment == nil {
		return "unchanged"
	}
	var all []int32
	for _, topic := range answer.Assignment.TopicPartitions {
		all = append(all, topic.Partitions...)
	}
	return all
}
