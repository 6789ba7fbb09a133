package cli

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

// startApplications gives the applications shop and shop-eu, which have read the three records of orders.
func startApplications(t *testing.T) shell {
	sh := startShell(t, klammtest.WithTopic("orders", 1))
	sh.run("topic", "create", "shop-totals-changelog", "shop-totals-repartition", "shop-eu-changelog", "shop-eu-totals-changelog",
		"shop-out", "shop-source-changelog", "shopping-totals-changelog", "-p", "1").ok()
	sh.pipe("a\nb\nc\n", "produce", "orders").ok()
	sh.run("group", "reset", "shop", "orders", "shop-totals-repartition", "shop-source-changelog", "--to", "end").ok()
	sh.run("group", "reset", "shop-eu", "orders", "--to", "end").ok()
	return sh
}

func TestStreamsResetTouchesOnlyItsApplication(t *testing.T) {
	t.Parallel()
	sh := startApplications(t)
	sh.run("streams", "reset", "shop", "--dry-run").notes("nothing was changed").shows("orders 0 3 0 3", "Would delete topic shop-totals-changelog.").ok()
	sh.pipe("n\n", "streams", "reset", "shop").fails(exitFailure, "Would delete topic shop-totals-changelog.", "nothing was changed")
	sh.hasOffsets("shop", "orders:0=3 shop-source-changelog:0=0 shop-totals-repartition:0=0")

	got := decodeOutput[streamsResetPlan](sh.pipe("y\n", "streams", "reset", "shop", "--json").notes("Keeping topic shop-eu-totals-changelog"))
	if !slices.Equal(got.Deleted, []string{"shop-eu-changelog", "shop-totals-changelog", "shop-totals-repartition"}) ||
		!slices.Equal(got.Kept, []keptTopic{{"shop-eu-totals-changelog", "shop-eu"}}) {
		t.Errorf("the reset did %+v", got)
	}
	for _, topic := range got.Deleted {
		sh.run("topic", "describe", topic).fails(exitFailure, "does not exist")
	}
	sh.run("topic", "describe", "shop-eu-totals-changelog", "shop-out", "shop-source-changelog", "shopping-totals-changelog").ok()
	sh.hasOffsets("shop-eu", "orders:0=3")
	sh.run("streams", "reset", "shop", "orders", "--shift", "2").shows("orders 0 0 2 1").ok()
}

func TestStreamsResetTakesNamedTopics(t *testing.T) {
	t.Parallel()
	sh := startApplications(t)
	sh.run("streams", "reset", "shop", "-y", "--internal-topics", "shop-out").fails(exitFailure, "no internal topic")
	sh.run("streams", "reset", "shop", "-y", "--internal-topics=").fails(exitUsage, "is empty")
	sh.run("streams", "reset", "shop", "-y", "--to", "1", "--shift", "1").fails(exitUsage)
	sh.run("streams", "reset", "shop", "nope", "-y").fails(exitFailure, `topic "nope" does not exist`)
	sh.run("streams", "reset", "sho", "-y").fails(exitFailure, "no offsets and no internal topics")
	sh.run("streams", "reset", "shop", "orders", "-y", "--to", "1", "--internal-topics", "shop-eu-totals-changelog").
		shows("orders 0 3 1 2", "Deleted topic shop-eu-totals-changelog.").ok()
	sh.run("topic", "describe", "shop-totals-changelog").ok()
	// Its group has expired.
	sh.run("streams", "reset", "shopping", "-y").prints("Deleted topic shopping-totals-changelog.\n")
}

func TestStreamsResetRemovesMembersOnlyByForce(t *testing.T) {
	t.Parallel()
	sh := startApplications(t)
	// A member that never sends a heartbeat, as if it had been killed.
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.InstanceID, join.ProtocolType, join.SessionTimeoutMillis = "shop", new("killed"), "streams", 60_000
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "any"}}
	joined, err := join.RequestWith(t.Context(), sh.connect().client)
	if err != nil || joined.ErrorCode != 0 {
		t.Fatalf("joining gave %+v, %v", joined, err)
	}
	member := joined.MemberID
	sh.run("streams", "reset", "shop", "-y").fails(exitFailure, "while it has members", "--force")
	sh.run("streams", "reset", "shop", "--dry-run").notes("has 1 member").ok()
	sh.run("streams", "reset", "shop", "--dry-run", "--force").shows("Would remove member " + member).ok()
	sh.run("streams", "reset", "shop", "-y", "--force").shows("Removed member "+member, "orders 0 3 0 3", "Deleted topic shop-totals-changelog.").ok()
	if members := sh.group("shop").Members; len(members) > 0 {
		t.Errorf("the group still has %+v", members)
	}
}

func TestStreamsResetOfALiveStreamsGroup(t *testing.T) {
	t.Parallel()
	sh, none := startApplications(t), []kmsg.TaskIDs{}
	broker := sh.connect().client.Broker(int(sh.group("shop").Coordinator))
	for _, member := range []string{"a", "b"} {
		join := &kmsg.StreamsGroupHeartbeatRequest{
			Group: "shop", MemberID: member, RebalanceTimeoutMillis: 60_000, ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
			Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
				{SubtopologyID: "0", SourceTopics: []string{"orders"}},
			}},
		}
		if joined, err := join.RequestWith(t.Context(), broker); err != nil || joined.ErrorCode != 0 {
			t.Fatalf("joining gave %+v, %v", joined, err)
		}
	}
	sh.run("streams", "reset", "shop", "-y").fails(exitFailure, "while it has members", "--force")
	sh.run("streams", "reset", "shop", "-y", "--force").shows("Removed member b", "orders 0 3 0 3", "Deleted topic shop-totals-changelog.").ok()
	if g := sh.group("shop"); g.Type != admin.StreamsGroup || len(g.Members) > 0 {
		t.Errorf("the group is %+v", g)
	}
}
