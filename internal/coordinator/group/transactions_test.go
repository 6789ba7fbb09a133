package group_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

func pendingOf(producer int64, topic string, partition int32, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{Version: 5, Group: "g", ProducerID: producer, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}
}

func (st *stage) propose(req *kmsg.TxnOffsetCommitRequest) (verdict string) {
	st.Transact(req.ProducerID, func(s *coordinator.Step) {
		verdict = codeName(st.Machine.CommitPending(s, req).Topics[0].Partitions[0].ErrorCode)
	})
	return verdict
}

func (st *stage) stable(topics ...kmsg.OffsetFetchRequestGroupTopic) (shown string) {
	st.Do(func(s *coordinator.Step) {
		shown = showOffsets(st.Machine.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: "g", MemberEpoch: -1, Topics: topics}, 9, true))
	})
	return shown
}

// showOffsets has a question mark for an unstable one.
func showOffsets(resp kmsg.OffsetFetchResponseGroup) string {
	var shown []string
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			value := fmt.Sprint(p.Offset)
			if codeName(p.ErrorCode) == "UNSTABLE_OFFSET_COMMIT" && p.Offset == -1 {
				value = "?"
			}
			shown = append(shown, fmt.Sprintf("%s%d=%s", topic.Topic, p.Partition, value))
		}
	}
	return strings.Join(shown, " ")
}

func (st *stage) deleteOffset(topic string, partition int32) {
	st.Do(func(s *coordinator.Step) {
		st.Machine.DeleteOffsets(s, &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
		}})
	})
}

func TestPendingOffsetsAreHiddenUntilTheirMarker(t *testing.T) {
	st := newStage(t)
	st.send(commitOf("t", 0, 1))
	st.want("committing", st.propose(pendingOf(7, "t", 0, 5))+st.propose(pendingOf(7, "u", 0, 6)), "NONENONE")
	st.End(8, true)
	st.want("a plain fetch", st.offsets(), "t0=1")
	st.want("a stable one", st.stable(kmsg.OffsetFetchRequestGroupTopic{Topic: "t", Partitions: []int32{0, 1}}), "t0=? t1=-1")
	st.want("of all topics", st.stable(), "t0=? u0=?")
	st.End(7, true)
	st.want("once committed", st.stable(), "t0=5 u0=6")
	st.propose(pendingOf(7, "t", 0, 9))
	st.End(7, false)
	st.want("once aborted", st.stable(), "t0=5 u0=6")
}

func TestAProducerThatNamesAMemberIsChecked(t *testing.T) {
	st := newStage(t)
	as := func(version int16, member string, instance *string, generation int32) string {
		req := pendingOf(7, "t", 0, 1)
		req.Version, req.MemberID, req.InstanceID, req.Generation, req.Topics[0].TopicID = version, member, instance, generation, st.Image.Topic("t").ID
		return st.propose(req)
	}
	st.want("no group", as(5, "a", nil, 1)+" "+as(6, "a", nil, 1), "ILLEGAL_GENERATION GROUP_ID_NOT_FOUND")
	st.want("what that left", st.state(), "Dead")
	a := st.static("a")
	a.join()
	st.want("before the assignment", as(5, a.req.MemberID, nil, 1), "NONE")
	a.sync()
	st.want("nobody", as(2, "", nil, -1), "NONE")
	st.want("another generation", as(5, a.req.MemberID, nil, 2), "ILLEGAL_GENERATION")
	st.want("no generation", as(5, a.req.MemberID, nil, -1), "ILLEGAL_GENERATION")
	st.want("a stranger", as(5, "x", nil, 1), "UNKNOWN_MEMBER_ID")
	st.want("a replaced instance", as(5, "x", new("a"), 1), "FENCED_INSTANCE_ID")
	st.Pass(9 * time.Second)
	as(5, a.req.MemberID, nil, 1)
	st.Pass(2 * time.Second)
	st.want("without heartbeats", st.state(), "Empty")
}

func TestPendingOffsetsHoldOffExpiry(t *testing.T) {
	st := newStage(t, "offsets.retention.minutes=10", "offsets.retention.check.interval.ms=60000")
	st.send(commitOf("t", 0, 1))
	st.send(commitOf("t", 1, 1))
	st.propose(pendingOf(7, "t", 0, 2))
	st.propose(pendingOf(8, "u", 0, 2))
	st.Pass(time.Hour)
	st.want("with both open", st.offsets(), "t0=1")
	st.End(7, false)
	st.Pass(time.Hour)
	st.want("with one open", st.state()+" "+st.stable(), "Empty u0=?")
	st.End(8, false)
	st.Pass(time.Hour)
	st.want("with none", st.state(), "Dead")
}

func TestPendingOffsetsGoWithTheirOwnTopic(t *testing.T) {
	st := newStage(t)
	st.send(commitOf("t", 0, 1))
	st.propose(pendingOf(7, "t", 1, 2))
	st.propose(pendingOf(7, "u", 0, 2))
	log := slices.Clone(st.Log)
	st.DeleteTopic("t")
	st.DeleteTopic("u")
	st.want("tombstones", fmt.Sprint(len(st.Log)-len(log)), "3")
	st.CreateTopic("t", 2)
	// A coordinator that took over before the deletions has requests before it has swept.
	st.Log = log
	st.Reload()
	st.want("for the earlier topics", st.stable(), "")
	st.propose(pendingOf(8, "t", 0, 3))
	st.send(commitOf("t", 1, 4))
	st.Pass(0)
	st.End(7, true)
	st.End(8, true)
	st.want("for the later one", st.stable(), "t0=3 t1=4")
}

func TestPendingOffsetsAreBounded(t *testing.T) {
	st := newStage(t, "offset.metadata.max.bytes=32000")
	st.CreateTopic("wide", 600)
	note := strings.Repeat("n", 32_000)
	large := func(producer int64, partition int32) string {
		req := pendingOf(producer, "wide", partition, 1)
		req.Topics[0].Partitions[0].Metadata, st.Log = &note, nil
		return st.propose(req)
	}
	fill := func(producer int64) string {
		for partition := range int32(600) {
			if verdict := large(producer, partition); verdict != "NONE" {
				return fmt.Sprint(verdict, " at ", partition)
			}
		}
		return "NONE"
	}
	for producer := range int64(4) {
		st.want("one transaction", fill(producer), "INVALID_COMMIT_OFFSET_SIZE at 520")
	}
	st.want("all together", fill(4), "COORDINATOR_NOT_AVAILABLE at 0")
	st.want("a repeat", large(0, 0), "NONE")
	st.End(0, false)
	st.want("after an abort", fill(4), "INVALID_COMMIT_OFFSET_SIZE at 520")
	st.Do(func(s *coordinator.Step) {
		st.want("deleting the group", errName(st.Machine.Delete(s, "g")), "NONE")
	})
	st.want("after a deletion", fill(5), "INVALID_COMMIT_OFFSET_SIZE at 520")
}

// written is a commit in the model, whose offset is its place in the log.
type written struct {
	offset int64
	// producer is 0 once the commit has taken effect.
	producer int64
}

// history is the commits to each partition of t that are neither aborted nor deleted.
type history [2][]written

func (h *history) end(producer int64, commit bool) {
	for p := range h {
		h[p] = slices.DeleteFunc(h[p], func(w written) bool { return w.producer == producer && !commit })
		for i := range h[p] {
			if h[p][i].producer == producer {
				h[p][i].producer = 0
			}
		}
	}
}

func (h *history) show(stable bool) string {
	var shown []string
	for p, all := range h {
		var value string
		for _, w := range all {
			if w.producer == 0 {
				value = fmt.Sprint(w.offset)
			} else if stable {
				value = "?"
				break
			}
		}
		if value != "" {
			shown = append(shown, fmt.Sprintf("t%d=%s", p, value))
		}
	}
	return strings.Join(shown, " ")
}

func TestTheLastRecordThatTakesEffectHoldsLiveAndInAnyReplay(t *testing.T) {
	for seed := range uint64(100) {
		st, dice := newStage(t), rand.New(rand.NewPCG(seed, 0))
		var model history
		for step := range int64(200) {
			producer, p := 1+dice.Int64N(3), dice.Int32N(2)
			switch roll := dice.IntN(40); {
			case roll < 12:
				st.propose(pendingOf(producer, "t", p, step))
				model[p] = append(model[p], written{step, producer})
			case roll < 16:
				st.send(commitOf("t", p, step))
				model[p] = append(model[p], written{offset: step})
			case roll < 30:
				st.End(producer, roll < 25)
				model.end(producer, roll < 25)
			case roll < 32:
				st.deleteOffset("t", p)
				model[p] = nil
			case roll < 33:
				st.Do(func(s *coordinator.Step) { _ = st.Machine.Delete(s, "g") }) // It may not exist.
				model = history{}
			case roll < 36:
				st.Compact(dice)
			default:
				st.Reload()
			}
			what := fmt.Sprintf("seed %d, step %d", seed, step)
			st.want(what, st.offsets(), model.show(false))
			st.want(what+", stable", st.stable(), model.show(true))
		}
	}
}
