package consumer_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const rebalancing = "REBALANCE_IN_PROGRESS"

func TestEmptyGroupIsTakenOver(t *testing.T) {
	st := newStage(t, "group.consumer.migration.policy=disabled")
	e, a := st.elder("e", false), st.client("a", "t")
	e.rejoin()
	st.commit(e.id, e.generation, "t")
	st.want("while it is live", a.beat(), "GROUP_ID_NOT_FOUND")
	st.want("its leave", e.leave(), "NONE")
	st.want("once empty", a.beat(), "4 partitions at 2")
	st.want("records", st.liveKinds(), "[1 3 5 6 7 8]")
	e.id = ""
	st.want("a classic member, while it is live", e.join(), "INCONSISTENT_GROUP_PROTOCOL")
	a.leave(-1)
	st.want("once empty", e.rejoin(), "4 partitions")
	st.Reload()
	st.want("in the end", []any{st.state(), st.liveKinds(), st.committed(nil, -1)}, "[classic Stable [1 2] NONE t]")
}

func TestEagerMemberLivesThroughUpgradeAndDowngrade(t *testing.T) {
	st := newStage(t)
	e, n := st.elder("e", false), st.client("n", "t")
	e.rejoin()
	st.want("the upgrade", n.beat(), "0 partitions at 2")
	st.Reload()
	st.want("the group", st.state(), "consumer Reconciling e:4:2 n:0:2")
	st.want("its heartbeat", e.heartbeat(), rebalancing)
	st.want("its last commit", st.commit(e.id, e.generation, "t"), "NONE")
	st.want("one from the future", st.commit(e.id, e.generation+1, "t"), "ILLEGAL_GENERATION")
	st.want("a sync without a join", e.sync(), rebalancing)
	st.want("its join", e.rejoin(), "2 partitions")
	st.want("the newcomer", n.beat(), "2 partitions at 2")
	st.want("at rest", []any{e.heartbeat(), st.state()}, "[NONE consumer Stable e:2:2 n:2:2]")
	n.leave(-1)
	st.want("the downgrade", []any{st.state(), st.liveKinds()}, "[classic PreparingRebalance [1 2]]")
	st.Reload()
	st.want("the rebalance survives a failover", e.heartbeat(), rebalancing)
	st.want("alone again", e.rejoin(), "4 partitions")
}

func TestCooperativeMemberKeepsWhatStays(t *testing.T) {
	st := newStage(t)
	n, e := st.client("n", "t"), st.elder("e", true)
	n.beat()
	st.want("its join", e.rejoin(), "0 partitions")
	st.want("while the other holds all", e.heartbeat(), "NONE")
	n.beat()
	n.ack()
	st.want("once they are free", e.heartbeat(), rebalancing)
	st.want("its share", e.rejoin(), "2 partitions")
	o, p := st.client("o", "t"), st.client("p", "t")
	o.beat()
	p.beat()
	n.beat()
	n.ack()
	st.want("the first round", e.rejoin(), "1 partitions")
	o.beat()
	p.beat()
	st.want("given out before it revokes", len(o.owned)+len(p.owned), 1)
	st.want("the second", e.rejoin(), "1 partitions")
	o.beat()
	p.beat()
	st.want("at rest", st.state(), "consumer Stable e:1:1 n:1:1 o:1:1 p:1:1")
}

func TestUpgradeWaitsForARevocationUnderWay(t *testing.T) {
	st := newStage(t)
	e, f, n := st.elder("e", true), st.elder("f", true), st.client("n", "t")
	e.rejoin()
	st.want("a second member", f.join(), "waits")
	st.want("the first round", e.rejoin(), "2 partitions")
	st.want("the upgrade", n.beat(), "0 partitions at 3")
	e.rejoin()
	e.rejoin()
	st.want("once revoked", n.beat(), "1 partitions at 3")
}

func TestStaticMemberChangesProtocolWithoutARebalance(t *testing.T) {
	st := newStage(t, "group.consumer.max.size=1")
	e, n, back := st.elder("e", false), st.client("n", "t"), st.elder("back", false)
	e.instance, n.req.InstanceID, back.instance = new("i"), new("i"), new("i")
	e.rejoin()
	st.want("no room", []any{st.client("x", "t").beat(), st.state()}, "[GROUP_MAX_SIZE_REACHED classic Stable]")
	st.want("up", n.beat(), "4 partitions at 2")
	st.want("the old process", e.heartbeat(), "FENCED_INSTANCE_ID")
	n.leave(-2)
	st.want("down", back.rejoin(), "4 partitions")
	st.want("at rest", []any{back.heartbeat(), st.state()}, "[NONE classic Stable]")
}

func TestClassicMembersAloneInAConsumerGroup(t *testing.T) {
	st := newStage(t, "group.consumer.migration.policy=upgrade")
	n, e := st.client("n", "t"), st.elder("e", false)
	n.beat()
	e.rejoin()
	n.leave(-1)
	e.rejoin()
	st.want("no downgrade", st.state(), "consumer Stable e:4:4")
	st.grow("t")
	e.heartbeat()
	for range 12 {
		st.Pass(10 * time.Second)
		st.want("told of a new partition", e.heartbeat(), rebalancing)
	}
	st.Pass(10 * time.Second)
	st.want("it never joined", e.heartbeat(), "UNKNOWN_MEMBER_ID")
}

func TestUpgradeIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		policy, protocolType     string
		subscription, assignment []byte
	}{
		"by the policy":          {policy: "downgrade", protocolType: "consumer"},
		"for other protocols":    {policy: "upgrade", protocolType: "connect"},
		"for a bad subscription": {policy: "upgrade", protocolType: "consumer", subscription: []byte{0, 0, 0x7f, 0xff, 0xff, 0xff}},
		"for a bad assignment":   {policy: "upgrade", protocolType: "consumer", assignment: []byte{0, 0, 0, 0, 0, 1, 0}},
		"for a custom assignor":  {policy: "upgrade", protocolType: "consumer", assignment: (&kmsg.ConsumerMemberAssignment{UserData: []byte{1}}).AppendTo(nil)},
	} {
		st := newStage(t, "group.consumer.migration.policy="+c.policy)
		e := st.elder("e", false)
		req := e.request()
		if req.ProtocolType = c.protocolType; c.subscription != nil {
			req.Protocols[0].Metadata = c.subscription
		}
		e.send(req)
		e.sendSync([]kmsg.SyncGroupRequestGroupAssignment{{MemberID: e.id, MemberAssignment: c.assignment}})
		st.want(name, []any{st.client("n", "t").beat(), e.heartbeat(), st.liveKinds()}, "[GROUP_ID_NOT_FOUND NONE [2]]")
	}
}

func TestClassicJoinIsRefused(t *testing.T) {
	st := newStage(t)
	st.client("n", "t").beat()
	st.elder("first", true).rejoin()
	written := len(st.Log)
	try := func(change func(*kmsg.JoinGroupRequest)) string {
		e := st.elder("e", true)
		req := e.request()
		change(req)
		return e.send(req)
	}
	const inconsistent = "INCONSISTENT_GROUP_PROTOCOL"
	st.want("another type", try(func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }), inconsistent)
	st.want("no shared protocol", try(func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" }), inconsistent)
	st.want("no protocol", try(func(r *kmsg.JoinGroupRequest) { r.Protocols = nil }), inconsistent)
	st.want("the id of a new member", try(func(r *kmsg.JoinGroupRequest) { r.MemberID = "n" }), "UNKNOWN_MEMBER_ID")
	whole := st.elder("e", true).request().Protocols[0].Metadata
	for length := range whole {
		st.want("a subscription cut short", try(func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = whole[:length] }), inconsistent)
	}
	st.want("records", len(st.Log), written)
}
