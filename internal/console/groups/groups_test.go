package groups_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestListIsFilteredAndPaged(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.Start)
	b := f.Browser(t)
	b.Get("/groups").OK().Has("No groups")
	b.Get("/queues").OK().Has("No queues")
	for i := range 52 {
		f.place(t, fmt.Sprintf("g%02d", i), false, "orders", int64(i%10), 10)
	}
	f.place(t, "mailer", true, "orders", 4, 10)
	b.Get("/groups").OK().Has("All 52", "g03 classic Empty 0 7", "1–50 of 52").Lacks("g50", "mailer").
		Follow("Next").Has("g51 classic Empty 0 9").Lacks("g49").
		Submit("Filter", "q", "G07").Has("g07 classic Empty 0 3", "1 of 52").Lacks("g51")
	b.Get("/groups?state=Stable").OK().Has("No group matches")
	b.Get("/queues").OK().Has("mailer Empty 0 6").Lacks("g00")
}

func TestLiveGroupsShowMembersAndRefuseChanges(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.Start)
	for protocol, join := range map[string]func(*testing.T){
		"classic": func(t *testing.T) {
			f.join(t, kgo.ConsumerGroup("classic"), kgo.DisableAutoCommit(), kgo.InstanceID("pod-1"))
		},
		"consumer": func(t *testing.T) {
			f.join(t, kgo.ConsumerGroup("consumer"), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
		},
		"streams": f.joinStreams,
	} {
		t.Run(protocol, func(t *testing.T) {
			f.place(t, protocol, false, "orders", 3, 10)
			b := f.Browser(t)
			preview := b.Get("/groups/" + protocol).OK().Follow("Reset offsets").Submit("Preview").OK()
			join(t)
			page := b.Get("/groups").Follow(protocol).Has("Lag 7", "Type "+protocol, "orders 0 3 10 7 <b>worker</b>")
			page.Follow("Members 1").Has("<b>worker</b>", "127.0.0.1 orders 0–1")
			page.Submit("Delete").Is(http.StatusBadRequest).Has("cannot be deleted while it has members")
			page.Follow("Reset offsets").Submit("Preview").OK().Has("cannot be reset while it has members", "orders 0 3 0 7 10").Lacks("Apply reset")
			preview.Submit("Apply reset").Is(http.StatusBadRequest).Has("cannot be reset while it has members")
			f.isAt(t, protocol, "orders", 3, 10)
		})
	}
}

// joinStreams beats until its member has tasks.
func (f fixture) joinStreams(t *testing.T) {
	t.Helper()
	ctx, none := patient(t), []kmsg.TaskIDs{}
	client := f.NewClient(t, kgo.ClientID("<b>worker</b>"))
	beat := &kmsg.StreamsGroupHeartbeatRequest{
		Group: "streams", MemberID: "m", RebalanceTimeoutMillis: 60_000, ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
			{SubtopologyID: "0", SourceTopics: []string{"orders"}},
		}},
	}
	for {
		resp, err := beat.RequestWith(ctx, client.SeedBrokers()[0])
		must(t, err)
		testnode.Code(t, "a heartbeat", resp.ErrorCode, nil)
		if len(resp.ActiveTasks) > 0 {
			return
		}
		beat.MemberEpoch, beat.Topology = resp.MemberEpoch, nil
	}
}

func TestAnyNameCanBeShownResetAndDeleted(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.Start)
	b := f.Browser(t)
	for _, section := range []string{"/groups", "/queues"} {
		for _, name := range awkwardNames {
			f.place(t, name, section == "/queues", "refunds", 4)
			page := b.Get(section).Follow(name).OK().Has(name, "refunds 0 4 10 6")
			preview := page.Follow("Reset offsets").Submit("Preview", "to", "end").OK()
			question := preview.Submit("Apply reset").OK().Has("refunds 0 10 10 0").Submit("Delete").OK().Has(name + "?")
			b.Get(section).Has(name + " ") // Asking has deleted nothing.
			done := question.Submit("Delete "+strings.Trim(section, "/s")).OK().Has("Deleted the", "No "+section[1:])
			if strings.Contains(page.HTML+preview.HTML+question.HTML+done.HTML, "<img src=x") {
				t.Errorf("a page under %s takes %q for markup", section, name)
			}
			b.Get(page.URL.RequestURI()).Is(http.StatusNotFound).Has("There is no")
		}
	}
}

func TestUserSeesAndChangesOnlyWhatACLsAllow(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.StartSecured)
	root, alice := f.LogIn(t, testnode.Admin), f.LogIn(t, "alice")
	for section, name := range map[string]string{"/groups": "billing", "/queues": "mailer"} {
		path, topic := section+"/"+name, name+"-in"
		f.fill(t, topic, 1)
		f.place(t, name, section == "/queues", topic, 4)
		reset := func() *webtest.Page { return alice.Post(path+"/reset", "plan", topic+" 0 4 0") }
		remove := func() *webtest.Page { return alice.Post(path+"/delete", "confirmed", "yes") }
		alice.Get(section).OK().Has("No " + section[1:])
		for _, page := range []*webtest.Page{alice.Get(path), alice.Get(path + "/reset?to=start"), reset(), remove()} {
			page.Is(http.StatusForbidden).Has("DESCRIBE on the group " + name).Lacks(topic)
		}

		f.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, name)
		alice.Get(path).OK().Has("No offsets").Lacks(topic)
		reset().Is(http.StatusForbidden).Has("READ on each of the topics")
		remove().Is(http.StatusForbidden).Has("DELETE on the group " + name)
		f.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
		reset().Is(http.StatusForbidden).Has("READ on the group " + name)
		f.Allow(t, "alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, name)
		reset().Is(http.StatusForbidden).Has("READ on each of the topics")
		root.Get(path).Has(topic + " 0 4 10 6")

		f.Allow(t, "alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, topic)
		alice.Get(path).Follow("Reset offsets").Submit("Preview").Submit("Apply reset").OK().Has(topic + " 0 0 10 10")
	}
	alice.Get("/queues/mailer?tab=settings").OK().Has("DESCRIBE_CONFIGS on the group mailer").Lacks("Back-off")
}

func TestOffsetsCanBeCopiedIntoCommands(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.Start)
	f.place(t, "far", false, "refunds", 1234567)
	f.Browser(t).Get("/groups/far").OK().Has("refunds 0 1234567 10").Lacks("1,234,567")
}
