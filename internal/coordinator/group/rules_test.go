package group_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
)

func TestALiveGroupGuardsItsOffsets(t *testing.T) {
	st := newStage(t)
	a, b := st.actor("a"), st.actor("b")
	form(a, b)
	st.want("a commit from outside", st.send(commitOf("t", 0, 1)), "UNKNOWN_MEMBER_ID")
	b.generation--
	st.want("an old generation", b.commit("t", 1)+" "+b.heartbeat(), "ILLEGAL_GENERATION ILLEGAL_GENERATION")
	st.Do(func(s *coordinator.Step) {
		st.want("deleting the group", errName(st.Machine.Delete(s, "g")), "NON_EMPTY_GROUP")
		deleted := st.Machine.DeleteOffsets(s, &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
		}})
		st.want("deleting an offset", codeName(deleted.Topics[0].Partitions[0].ErrorCode), "GROUP_SUBSCRIBED_TO_TOPIC")
		p := st.Machine.Fetch(s, &kmsg.OffsetFetchRequestGroup{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}}}, 9, false).Topics[0].Partitions[0]
		st.want("an offset never committed", fmt.Sprintf("%d %d %d %q", p.ErrorCode, p.Offset, p.LeaderEpoch, *p.Metadata), `0 -1 -1 ""`)
	})
}

func TestAReturningLeaderIsToldToSkipAssigning(t *testing.T) {
	st := newStage(t)
	form(st.static("a"), st.static("b"))
	reply := coordinator.NewReply[*kmsg.JoinGroupResponse]()
	st.Do(func(s *coordinator.Step) { st.Machine.Join(s, coordinator.Caller{}, &st.static("a").req, reply) })
	resp, _ := coordinatortest.Answered(reply)
	st.want("its answer", fmt.Sprint(resp.SkipAssignment, resp.LeaderID == resp.MemberID, len(resp.Members)), "true true 2")
}

func TestSessionsAndNotesAreHeldToTheirSettings(t *testing.T) {
	st := newStage(t, "group.min.session.timeout.ms=7000", "group.max.session.timeout.ms=8000", "offset.metadata.max.bytes=2")
	for note, want := range map[string]string{"ab": "NONE", "abc": "OFFSET_METADATA_TOO_LARGE"} {
		req := commitOf("t", 0, 1)
		req.Topics[0].Partitions[0].Metadata = &note
		st.want(note, st.send(req), want)
	}
	for _, session := range []int32{6999, 8001} {
		a := st.actor("a")
		a.req.SessionTimeoutMillis = session
		st.want(fmt.Sprint(session), a.join(), "INVALID_SESSION_TIMEOUT")
	}
}
