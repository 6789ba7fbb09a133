package consumer_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

type request = kmsg.ConsumerGroupHeartbeatRequest

func TestRefusedHeartbeatsLeaveNothing(t *testing.T) {
	const invalid, badRegex = "INVALID_REQUEST", "INVALID_REGULAR_EXPRESSION"
	long := strings.Repeat("x", 1<<15)
	for name, c := range map[string]struct {
		change func(*request)
		want   string
	}{
		"no member id":      {func(r *request) { r.MemberID = " " }, invalid},
		"no group":          {func(r *request) { r.Group = "" }, invalid},
		"empty instance":    {func(r *request) { r.InstanceID = new("") }, invalid},
		"empty rack":        {func(r *request) { r.RackID = new("") }, invalid},
		"no subscription":   {func(r *request) { r.SubscribedTopicNames = nil }, invalid},
		"no time-out":       {func(r *request) { r.RebalanceTimeoutMillis = -1 }, invalid},
		"null partitions":   {func(r *request) { r.Topics = nil }, invalid},
		"some partitions":   {func(r *request) { r.Topics = make([]kmsg.ConsumerGroupHeartbeatRequestTopic, 1) }, invalid},
		"away, not static":  {func(r *request) { r.MemberEpoch = -2 }, invalid},
		"epoch -3":          {func(r *request) { r.MemberEpoch = -3 }, invalid},
		"long group":        {func(r *request) { r.Group = long }, invalid},
		"long member id":    {func(r *request) { r.MemberID = long }, invalid},
		"long instance":     {func(r *request) { r.InstanceID = &long }, invalid},
		"too many topics":   {func(r *request) { r.SubscribedTopicNames = make([]string, 100_001) }, invalid},
		"unknown assignor":  {func(r *request) { r.ServerAssignor = new("nonesuch") }, "UNSUPPORTED_ASSIGNOR"},
		"malformed regex":   {func(r *request) { r.SubscribedTopicRegex = new("a)|(b") }, badRegex},
		"long regex":        {func(r *request) { r.SubscribedTopicRegex = &long }, badRegex},
		"expanding regex":   {func(r *request) { r.SubscribedTopicRegex = new(strings.Repeat("a{1000}", 100)) }, badRegex},
		"beat of no group":  {func(r *request) { r.MemberEpoch = 1 }, "GROUP_ID_NOT_FOUND"},
		"leave of no group": {func(r *request) { r.MemberEpoch = -1 }, "GROUP_ID_NOT_FOUND"},
	} {
		st := newStage(t)
		a := st.client("a", "t")
		req := a.request()
		c.change(req)
		st.want(name, a.receive(a.send(req)), c.want)
		st.want(name+": what is left", []any{st.state(), len(st.Log)}, "[none 0]")
	}
	off := newStage(t, "group.coordinator.rebalance.protocols=classic")
	off.want("with the protocol off", off.client("a", "t").beat(), "UNSUPPORTED_VERSION")
}

func TestLoneMember(t *testing.T) {
	st := newStage(t)
	st.want("before", codeName(st.describe().ErrorCode), "GROUP_ID_NOT_FOUND")
	a := st.client("a", "t")
	st.want("join", a.beat(), "4 partitions at 2")
	st.want("joined", st.state(), "consumer Stable a:4:4")
	st.want("as a classic group", codeName(st.Machine.Describe("g", 6).ErrorCode), "GROUP_ID_NOT_FOUND")
	st.want("leave", a.leave(-1), "0 partitions at -1")
	st.want("left", st.state(), "consumer Empty")
	st.want("after", a.beat(), "UNKNOWN_MEMBER_ID")

	old := st.client("", "t")
	old.req.Version = 0
	st.want("the length of an id drawn for version 0", len(*old.send(old.request()).MemberID), 22)
}

func TestSteadyHeartbeatsWriteNothing(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "t", "u")
	a.beat()
	written := len(st.Log)
	bare := a.send(&request{Version: 1, Group: "g", MemberID: "a", MemberEpoch: 2, RebalanceTimeoutMillis: -1})
	st.want("a bare heartbeat", []any{bare.ErrorCode, bare.MemberEpoch, bare.Assignment != nil, bare.HeartbeatIntervalMillis}, "[0 2 false 5000]")
	a.req.SubscribedTopicNames = []string{"u", "t", "u"}
	st.want("a full one has the assignment", a.send(a.request()).Assignment != nil, true)
	st.CreateTopic("other", 1)
	st.Change(metadata.PartitionRecord(st.Image.Topic("t").ID, 0, &metadata.Partition{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1, LeaderEpoch: 1}))
	st.Reload()
	st.want("later", a.beatFor(time.Hour), "5 partitions at 2")
	st.want("records", len(st.Log), written)
}

func TestPartitionMovesOnlyOnceRevoked(t *testing.T) {
	st := newStage(t)
	a, b := st.client("a", "t"), st.client("b", "t")
	a.beat()
	st.want("b joins", b.beat(), "0 partitions at 3")
	st.want("a is told", a.beat(), "2 partitions at 2")
	st.want("a is slow", a.beat(), "2 partitions at 2")
	a.send(&request{Version: 1, Group: "g", MemberID: "a", MemberEpoch: 2, RebalanceTimeoutMillis: -1})
	st.Reload()
	st.want("b waits", b.beat(), "0 partitions at 3")
	st.want("meanwhile", st.state(), "consumer Reconciling a:4:2 b:0:2")
	st.want("a revokes", a.ack(), "2 partitions at 3")
	st.want("b gets them", b.beat(), "2 partitions at 3")
	st.want("done", st.state(), "consumer Stable a:2:2 b:2:2")
}

func TestEpochs(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "t")
	a.beat()
	a.req.SubscribedTopicNames = []string{"t", "u"}
	a.send(a.request())
	st.want("after a lost answer", a.beat(), "5 partitions at 3")
	a.req.MemberEpoch = 4
	st.want("a future epoch", a.beat(), "FENCED_MEMBER_EPOCH")
	a.req.MemberEpoch = 1
	st.want("an ancient one", a.beat(), "FENCED_MEMBER_EPOCH")
	a.req.MemberEpoch, a.owned[part{"t", 9}] = 2, true
	st.want("the previous one, owning too much", a.beat(), "FENCED_MEMBER_EPOCH")
	a.drop()
	a.req.MemberEpoch = 0
	st.want("joining again", a.beat(), "5 partitions at 3")
}

func TestTimeOuts(t *testing.T) {
	for _, failover := range []bool{false, true} {
		st := newStage(t)
		a, b := st.client("a", "t"), st.client("b", "t")
		a.beat()
		b.beat()
		if a.beat(); failover {
			st.Pass(15 * time.Second)
			b.beat()
			st.Reload()
		}
		st.want("within the rebalance time-out", a.beatFor(19*time.Second), "2 partitions at 2")
		st.want("after it", a.beatFor(time.Second), "UNKNOWN_MEMBER_ID")
		st.want("the other", b.beat(), "4 partitions at 4")
		st.Pass(44 * time.Second)
		st.want("within the session", st.state(), "consumer Stable b:4:4")
		st.Pass(time.Second)
		st.want("after it", st.state(), "consumer Empty")
	}
}

func TestGroupsOwnSettings(t *testing.T) {
	st := newStage(t)
	st.Change(metadata.GroupConfigsRecord("g", map[string]string{"consumer.session.timeout.ms": "60000", "consumer.heartbeat.interval.ms": "7000"}))
	a := st.client("a", "t")
	st.want("the interval", a.send(a.request()).HeartbeatIntervalMillis, 7000)
	st.Pass(59 * time.Second)
	st.want("within the session", st.state(), "consumer Stable a:4:4")
	st.Pass(time.Second)
	st.want("after it", st.state(), "consumer Empty")
}

func TestStaticMember(t *testing.T) {
	st := newStage(t, "group.consumer.max.size=1")
	a, again := st.client("a", "t"), st.client("again", "t")
	a.req.InstanceID, again.req.InstanceID = new("i"), new("i")
	a.send(a.request())
	st.want("a join whose answer was lost", a.beat(), "4 partitions at 2")
	st.want("in use", again.beat(), "UNRELEASED_INSTANCE_ID")
	st.want("away", a.leave(-2), "0 partitions at -2")
	st.want("another member", st.client("b", "t").beat(), "GROUP_MAX_SIZE_REACHED")
	st.Reload()
	st.want("back", again.beat(), "4 partitions at 2")
	st.want("the group", st.state(), "consumer Stable again:4:4")
	st.want("the old process", a.beat(), "FENCED_INSTANCE_ID")
	again.leave(-2)
	st.Pass(45 * time.Second)
	st.want("away for too long", again.beat(), "UNKNOWN_MEMBER_ID")
}

func TestAssignmentInterval(t *testing.T) {
	st := newStage(t, "group.consumer.assignment.interval.ms=1000")
	a, b := st.client("a", "t", "u"), st.client("b", "t")
	st.want("the first does not wait", a.beat(), "5 partitions at 2")
	st.want("the second does", b.beat(), "0 partitions at 2")
	a.req.SubscribedTopicNames = []string{"t"}
	st.want("a dropped topic goes at once", a.beat(), "4 partitions at 2")
	st.Pass(999 * time.Millisecond)
	st.Reload()
	st.Pass(0)
	st.want("before", st.state(), "consumer Assigning a:5:5 b:0:0")
	st.Pass(time.Millisecond)
	st.want("after", st.state(), "consumer Reconciling a:5:2 b:0:2")
}

func TestAssignorIsChosenByVote(t *testing.T) {
	st := newStage(t)
	for i, vote := range []struct{ asked, want string }{{"", "uniform"}, {"range", "range"}, {"uniform", "uniform"}, {"range", "range"}} {
		c := st.client(string(rune('a'+i)), "t")
		if vote.asked != "" {
			c.req.ServerAssignor = &vote.asked
		}
		c.beat()
		st.want("after "+c.req.MemberID, st.describe().AssignorName, vote.want)
	}
}

func TestTopicsChange(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "u", "later")
	a.beat()
	st.grow("u")
	st.want("grown", a.beat(), "2 partitions at 3")
	st.CreateTopic("later", 3)
	st.want("created", a.beat(), "5 partitions at 4")
	st.DeleteTopic("later")
	st.want("deleted", a.beat(), "2 partitions at 5")
	a.drop()
	st.DeleteTopic("u")
	id := st.CreateTopic("u", 2).ID
	st.want("created again", a.beat(), "2 partitions at 6")
	st.want("its id", metadata.ID(st.describe().Members[0].Assignment.TopicPartitions[0].TopicID), id)
	st.Change(metadata.BrokerRecord(metadata.Broker{ID: 2, Rack: "far", DirectoryID: id, Incarnation: id}))
	st.want("a rack without replicas", a.beat(), "2 partitions at 6")
	st.Change(metadata.BrokerRecord(metadata.Broker{ID: 1, Rack: "near", DirectoryID: id, Incarnation: id}))
	st.want("the replicas' rack", a.beat(), "2 partitions at 7")
}

func TestRegex(t *testing.T) {
	st := newStage(t)
	for _, name := range []string{"log-1", "log-1-copy", "my-log-1", "__consumer_offsets"} {
		st.CreateTopic(name, 1)
	}
	a := st.client("a")
	subscribe := func(regex string) parts {
		a.req.SubscribedTopicRegex = &regex
		a.beat()
		a.ack()
		return a.assigned
	}
	st.want("whole names", subscribe("log|log-[0-9]|u"), "[log-1:[0] u:[0]]")
	st.CreateTopic("log-2", 1)
	st.want("a new topic", a.beat(), "3 partitions at 3")
	st.Reload()
	st.CreateTopic("log-3", 1)
	st.DeleteTopic("log-1")
	st.want("after a failover", a.beat(), "3 partitions at 4")
	st.want("an open quotation", subscribe(`\Qlog-2`), "[log-2:[0]]")
	st.want("an internal topic", subscribe("_.*"), "[__consumer_offsets:[0]]")
	st.want("none", subscribe(""), "[]")
	st.want("records of expressions", slices.Contains(st.liveKinds(), 16), false)
}

func TestMembersGetPartitionsInTheirRack(t *testing.T) {
	st := newStage(t)
	id := st.Image.Topic("t").ID
	far := &metadata.Partition{Replicas: []int32{2}, ISR: []int32{2}, Leader: 2}
	st.Change(metadata.BrokerRecord(metadata.Broker{ID: 1, Rack: "near", DirectoryID: id, Incarnation: id}),
		metadata.BrokerRecord(metadata.Broker{ID: 2, Rack: "far", DirectoryID: id, Incarnation: id}),
		metadata.PartitionRecord(id, 0, far), metadata.PartitionRecord(id, 3, far))
	a, b := st.client("a", "t"), st.client("b", "t")
	a.req.RackID, b.req.RackID = new("near"), new("far")
	a.beat()
	b.beat()
	rest(st, []*client{a, b})
	st.want("the shares", []parts{a.owned, b.owned}, "[[t:[1 2]] [t:[0 3]]]")
}
