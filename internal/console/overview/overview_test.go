package overview_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const withConsole = "1:klamm.http.listener=:9080"

func TestRatesComeFromViewsOfThePage(t *testing.T) {
	tn.RunCluster(t, 1, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(1)
		n.Create("t", 2)
		n.Write("t", 0, "before anyone looked")
		b := webtest.Simulated(t, n)
		b.Get("/").OK().Has("The cluster is healthy", "1 of 1 up", "Measuring", "No group has committed", "1 leader")

		values := slices.Repeat([]string{"x"}, 50)
		n.Write("t", 1, values...)
		time.Sleep(10 * time.Second)
		page := b.Get("/").OK().Has("Records in 5/s", fmt.Sprintf("Bytes in %g B/s", float64(len(tn.Batch(values...)))/10)).Lacks("Measuring")
		tn.Equal(t, "a text alternative", strings.Contains(page.HTML, "Records per second: latest 5, peak 5."), true)

		// A topic of the same name has other offsets, which are no throughput.
		n.Delete("t")
		n.Create("t", 2)
		n.Write("t", 0, values...)
		time.Sleep(10 * time.Second)
		b.Get("/")
		time.Sleep(10 * time.Second)
		tn.Equal(t, "the peak", strings.Contains(b.Get("/").Has("Records in 0/s").HTML, "latest 0, peak 5."), true)

		requests := n.Metric("klamm_network_received_bytes_total")
		time.Sleep(time.Minute)
		tn.Equal(t, "bytes that the node received while nobody looked", n.Metric("klamm_network_received_bytes_total")-requests, 0)
		time.Sleep(15 * time.Minute)
		b.Get("/").Has("Measuring")
	}, withConsole)
}

func TestTroubleIsSaidInWords(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("lonely", []int32{3})
		c.Create("strict", []int32{1, 3}, "min.insync.replicas=2")
		c.Create("short", []int32{1, 2, 3})
		b := webtest.Simulated(t, c.Node(1))
		b.Get("/").OK().Has("The cluster is healthy", "3 of 3 up").Lacks("Partitions in trouble")

		c.Node(3).Kill()
		time.Sleep(time.Minute)
		b.Get("/").OK().Has("needs attention", "2 of 3 up", "broker 3 is fenced", "voter 3 ",
			"1 partition offline", "1 partition under min.insync.replicas", "2 partitions under-replicated",
			"lonely 0 offline", "strict 0 under minimum 1 1, 3 1 short 0 under-replicated")

		c.Node(2).Kill()
		time.Sleep(time.Minute)
		b.Get("/").OK().Has("there is no active controller", "broker 2 does not answer")
	}, withConsole)
}

func TestASilentBrokerDoesNotSilenceThePage(t *testing.T) {
	tn.RunRoles(t, []string{tn.Combined, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2})
		b := webtest.Simulated(t, c.Node(1))
		b.Get("/").OK().Has("The cluster is healthy")
		c.Isolate(c.Node(2))
		for range 3 {
			b.Get("/").OK().Has("broker 2 does not answer", "1 of 2 up")
		}
	}, withConsole, "broker.session.timeout.ms=600000")
}

func TestEachUserSeesOnlyTheirOwn(t *testing.T) {
	c := webtest.StartSecured(t, "offsets.topic.num.partitions=1")
	if _, err := c.Admin.CreateTopic(t.Context(), 1, 1, nil, "t"); err != nil {
		t.Fatal(err)
	}
	producer := c.NewClient(t, kgo.DefaultProduceTopic("t"))
	tn.Equal(t, "producing", producer.ProduceSync(t.Context(), kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c")).FirstErr(), nil)
	const marked = "<b>/billing"
	for group, at := range map[string]int64{marked: 1, "payroll": 0} {
		offsets := kadm.Offsets{}
		offsets.AddOffset("t", 0, at, -1)
		tn.Equal(t, "committing", c.Admin.CommitAllOffsets(t.Context(), group, offsets), nil)
	}
	c.LogIn(t, tn.Admin).Get("/").OK().Has("5 in all", "payroll3 "+marked+"2", "Quorum", "% used")

	alice := c.LogIn(t, "alice")
	alice.Get("/").OK().Has("No trouble in what you may see", "Topics 0 Partitions 0").Lacks("payroll", "billing", "Quorum", "% used")
	c.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "t")
	c.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, marked)
	alice.Get("/").Has("2 in all", marked+"2").Lacks("payroll")
}
