package streams_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
)

type (
	request     = kmsg.StreamsGroupHeartbeatRequest
	subtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
)

type stage struct {
	*coordinatortest.Bench[*group.Shard]
	t *testing.T
}

// newStage has topics of 4 partitions.
func newStage(t *testing.T, topics ...string) stage {
	st := stage{coordinatortest.New(t, group.NewShard, "group.streams.num.standby.replicas=1"), t}
	for _, name := range topics {
		st.CreateTopic(name, 4)
	}
	return st
}

func (st stage) want(what string, got, want any) {
	st.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		st.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (st stage) beat(req *request) (answer streams.Answer) {
	if err := streams.CheckHeartbeat(req); err != nil {
		return streams.Refused(err)
	}
	st.Do(func(s *coordinator.Step) { answer = st.Machine.StreamsHeartbeat(s, coordinator.Caller{}, req) })
	return answer
}

func (st stage) describe() (out kmsg.StreamsGroupDescribeResponseGroup) {
	st.Do(func(s *coordinator.Step) { out = st.Machine.DescribeStreams(s, "g") })
	return out
}

func join(id, process string) *request {
	none := []kmsg.TaskIDs{}
	return &request{
		Group: "g", MemberID: id, ProcessID: &process, RebalanceTimeoutMillis: 30_000, ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []subtopology{
			{SubtopologyID: "0", SourceTopics: []string{"in"}, RepartitionSinkTopics: []string{"re"}},
			{SubtopologyID: "1", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "re"}}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: "log"}}},
		}},
	}
}

func codes(a streams.Answer) (out []int8) {
	for _, s := range a.Status {
		out = append(out, s.StatusCode)
	}
	return out
}

func TestStatusesLeadToAnAssignment(t *testing.T) {
	st, req := newStage(t), join("a", "p")
	st.want("without the source", codes(st.beat(req)), "[1 5]")
	st.Pass(3 * time.Second)
	st.CreateTopic("in", 4)
	st.CreateTopic("re", 3)
	st.want("with a wrong size", codes(st.beat(req))[0], 2)
	st.DeleteTopic("re")
	missing := st.beat(req).Missing
	st.want("to create", []any{missing[0].Topic, missing[0].NumPartitions, missing[1].Topic, missing[1].NumPartitions}, "[re 4 log 4]")
	st.want("state", st.describe().State, "NotReady")
	st.CreateTopic("re", 4)
	st.CreateTopic("log", 4)
	st.Pass(2 * time.Second)
	st.beat(req)
	st.Pass(time.Second)
	req.ShutdownApplication, req.UserEndpoint = true, &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "h", Port: 1}
	answer := st.beat(req)
	st.want("statuses", codes(answer), "[4]")
	st.want("partitions of the endpoint", answer.PartitionsByUserEndpoint[0].ActivePartitions[1].Partitions, "[0 1 2 3]")
}

func TestOnlyAnEmptyGroupTakesAnotherTopology(t *testing.T) {
	st, other := newStage(t, "in"), join("b", "q")
	st.beat(join("a", "p"))
	other.Topology.Subtopologies[1].StateChangelogTopics = nil
	st.want("beside a member", st.beat(other).ErrorCode, kerr.InvalidRequest.Code)
	st.Pass(time.Minute)
	st.want("after its session", st.beat(other).ErrorCode, 0)
	other.Topology.Subtopologies[0].RepartitionSinkTopics = nil
	st.want("with a topic that nothing writes", st.beat(other).ErrorCode, kerr.StreamsInvalidTopology.Code)
}

// client holds what it was last told, unless it is about to join.
type client struct {
	id, process     string
	epoch           int32
	active, standby []kmsg.TaskIDs
}

func (c *client) beat(st stage, hears bool) {
	req := join(c.id, c.process)
	if req.MemberEpoch = c.epoch; c.epoch > 0 {
		req.Topology, req.ActiveTasks, req.StandbyTasks = nil, c.active, c.standby
	}
	switch answer := st.beat(req); {
	case answer.ErrorCode != 0:
		*c = client{id: c.id, process: c.process}
	case hears:
		if c.epoch = answer.MemberEpoch; answer.ActiveTasks != nil {
			c.active, c.standby = answer.ActiveTasks, answer.StandbyTasks
		}
	}
}

// check returns how many tasks are active and how many on standby.
func check(st stage, clients []client) (counts [2]int) {
	seen := map[string]bool{}
	once := func(key string) {
		st.want(key+" is held twice", seen[key], false)
		seen[key] = true
	}
	for _, c := range clients {
		for role, list := range [][]kmsg.TaskIDs{c.active, c.standby} {
			for _, ids := range list {
				for _, p := range ids.Partitions {
					counts[role]++
					if once(fmt.Sprint(c.process, "/", ids.SubtopologyID, "/", p)); role == 0 {
						once(fmt.Sprint("active/", ids.SubtopologyID, "/", p))
					}
				}
			}
		}
	}
	return counts
}

// compact keeps the last record of each key, and any of the others.
func compact(log []coordinator.Record, random *rand.Rand) (kept []coordinator.Record) {
	seen := map[string]bool{}
	for _, r := range slices.Backward(log) {
		if !seen[string(r.Key)] || random.IntN(3) == 0 {
			kept, seen[string(r.Key)] = append(kept, r), true
		}
	}
	slices.Reverse(kept)
	return kept
}

func TestNoTaskIsHeldTwiceAndAllAreAssignedInTheEnd(t *testing.T) {
	for seed := range uint64(30) {
		st, random, clients := newStage(t, "in", "re", "log"), rand.New(rand.NewPCG(seed, 0)), make([]client, 5)
		for i := range clients {
			clients[i] = client{id: fmt.Sprint("m", i), process: fmt.Sprint("p", i%3)}
		}
		for range 300 {
			switch c := &clients[random.IntN(len(clients))]; random.IntN(15) {
			case 0:
				st.beat(&request{Group: "g", MemberID: c.id, MemberEpoch: -1})
				*c = client{id: c.id, process: c.process}
			case 1:
				before := st.describe()
				st.Log = compact(st.Log, random)
				st.Reload()
				st.want("members after a replay", st.describe().Members, before.Members)
			default:
				c.beat(st, random.IntN(6) > 0)
			}
			st.Pass(100 * time.Millisecond)
			check(st, clients)
		}
		for i := range 10 * len(clients) {
			clients[i%len(clients)].beat(st, true)
			st.Pass(200 * time.Millisecond)
		}
		st.want(fmt.Sprint("seed ", seed), []any{st.describe().State, check(st, clients)}, "[Stable [8 4]]")
	}
}
