package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestJoinedTopicsGetOneSize(t *testing.T) {
	for name, c := range map[string]struct {
		sources []int16
		own     int32
		want    string
	}{
		"that of a source":        {[]int16{0}, 0, "3 [re 2 other 2 log 3]"},
		"that which one asks for": {nil, 7, "3 [re 7 other 7 log 7]"},
		"the largest":             {nil, 0, "3 [re 4 other 4 log 4]"},
		"sources differ":          {[]int16{0, 1}, 0, "2 []"},
		"a wish differs":          {[]int16{0}, 7, "2 []"},
	} {
		st, req := newStage(t, "in"), join("a", "p")
		st.CreateTopic("two", 2)
		st.CreateTopic("three", 3)
		p := &req.Topology.Subtopologies[1]
		p.SourceTopics, p.RepartitionSinkTopics = []string{"two", "three"}, []string{"other"}
		p.RepartitionSourceTopics = append(p.RepartitionSourceTopics, kmsg.TopicInfo{Topic: "other", NumPartitions: c.own})
		p.CopartitionGroups = []kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup{{SourceTopics: c.sources, RepartitionSourceTopics: []int16{0, 1}}}
		answer := st.beat(req)
		var sizes []any
		for _, topic := range answer.Missing {
			sizes = append(sizes, topic.Topic, topic.NumPartitions)
		}
		st.want(name, fmt.Sprint(codes(answer)[0], sizes), c.want)
	}
}

func TestAMemberWithAnOlderTopologyGetsNoTasks(t *testing.T) {
	st, newer, older := newStage(t, "in", "re", "log"), join("a", "p"), join("b", "q")
	newer.Topology.Epoch = 1
	st.beat(newer)
	st.beat(older)
	st.Pass(5 * time.Second)
	answer := st.beat(older)
	st.want("the older", []any{codes(answer), answer.ActiveTasks, answer.StandbyTasks}, "[[0] [] []]")
	st.want("the newer", check(st, []client{{active: st.beat(newer).ActiveTasks}}), "[8 0]")
}

func TestWhatIsTooLargeIsRefused(t *testing.T) {
	st, long := newStage(t, "in"), strings.Repeat("x", 1<<20)
	for name, spoil := range map[string]func(*request, *subtopology){
		"id":       func(_ *request, p *subtopology) { p.SubtopologyID = long[:65] },
		"mentions": func(_ *request, p *subtopology) { p.RepartitionSinkTopics = slices.Repeat([]string{"re"}, 10_000) },
		"bytes": func(_ *request, p *subtopology) {
			p.StateChangelogTopics[0].Configs = []kmsg.TopicInfoConfig{{Value: long}}
		},
		"subtopologies": func(r *request, _ *subtopology) {
			for i := range 999 {
				id := fmt.Sprint("s", i)
				r.Topology.Subtopologies = append(r.Topology.Subtopologies, subtopology{SubtopologyID: id, SourceTopics: []string{id}})
			}
		},
	} {
		req := join("a", "p")
		spoil(req, &req.Topology.Subtopologies[1])
		st.want(name, st.beat(req).ErrorCode, kerr.StreamsInvalidTopology.Code)
	}
	for name, spoil := range map[string]func(*request){
		"tags":       func(r *request) { r.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: long}} },
		"claim":      func(r *request) { r.ActiveTasks = []kmsg.TaskIDs{{Partitions: make([]int32, 100_001)}} },
		"claimed id": func(r *request) { r.StandbyTasks = []kmsg.TaskIDs{{SubtopologyID: long[:65]}} },
	} {
		req := join("a", "p")
		req.MemberEpoch, req.Topology = 1, nil
		spoil(req)
		st.want(name, st.beat(req).ErrorCode, kerr.InvalidRequest.Code)
	}
	st.want("records", len(st.Log), 0)
	req := join("a", "p")
	req.Topology.Subtopologies[1].RepartitionSourceTopics[0].NumPartitions = 100_000
	answer := st.beat(req)
	st.want("too many tasks", []any{codes(answer)[0], answer.Missing}, "[2 []]")
}

func TestATopicThatIsNamedTwiceIsListedOnce(t *testing.T) {
	st, req := newStage(t, "in", "re", "log"), join("a", "p")
	req.Topology.Subtopologies[0].SourceTopics, req.UserEndpoint = []string{"in", "in"}, &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "h"}
	st.beat(req)
	st.Pass(5 * time.Second)
	st.want("topics", len(st.beat(req).PartitionsByUserEndpoint[0].ActivePartitions), 2)
}
