package txns_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

// prepare gives a node the topic orders, of five partitions, in which transactions can be made to hang.
func prepare(t *testing.T, start func(testing.TB, ...string) *webtest.Console) *webtest.Console {
	t.Helper()
	c := start(t, "transaction.state.log.num.partitions=1", "transaction.partition.verification.enable=false")
	_, err := c.Admin.CreateTopic(t.Context(), 5, 1, nil, "orders")
	must(t, err)
	return c
}

// begin leaves a transaction open in some partitions.
func begin(t *testing.T, c *webtest.Console, id string, partitions ...int32) *kgo.Client {
	t.Helper()
	client := c.NewClient(t, kgo.TransactionalID(id), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	must(t, client.BeginTransaction())
	for _, p := range partitions {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Partition: p}).FirstErr())
	}
	return client
}

// hang opens a transaction of producer 777 in partition 4, and tells no coordinator.
func hang(t *testing.T, c *webtest.Console) {
	t.Helper()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11) // A later one has the leader tell it.
	req := testnode.Produce("orders", 4, -1, testnode.BatchWith(record.BuildOptions{Producer: &record.Producer{ID: 777, Transactional: true}}, "lost"))
	req.TransactionID = new("nobody")
	resp, err := req.RequestWith(t.Context(), c.NewClient(t, kgo.MaxVersions(versions)).SeedBrokers()[0])
	must(t, err)
	testnode.Code(t, "producing", resp.Topics[0].Partitions[0].ErrorCode, nil)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTransactionsAreListedAndAborted(t *testing.T) {
	t.Parallel()
	c := prepare(t, webtest.Start)
	b := c.Browser(t)
	b.Get("/transactions").OK().Has("No transactions")
	b.Get("/transactions/nobody").Is(http.StatusNotFound).Has(`no transactional id "nobody"`)

	wide := begin(t, c, "wide", 0, 1, 2, 3)
	_, _, err := begin(t, c, "idle").ProducerID(t.Context())
	must(t, err)
	list := b.Get("/transactions").OK().Has("All 2", "idle Empty", "wide Ongoing", "ago orders 0, orders 1, orders 2 and 1 more")
	ongoing := list.Follow("Ongoing 1").Has("wide").Lacks("idle")
	question := ongoing.Submit("Abort").OK().Has("Abort the transaction of wide?", `partition 3 of topic "orders"`)
	ongoing.Follow("wide").Has("State Ongoing", "orders 3 0 0 1")
	question.Submit("Abort transaction").OK().Has("Aborted the transaction", "No open transaction")
	if wide.EndTransaction(t.Context(), kgo.TryCommit) == nil {
		t.Error("the producer could commit after the abort")
	}

	quick := begin(t, c, "quick", 0)
	question = b.Get("/transactions/quick").Submit("Abort")
	must(t, quick.EndTransaction(t.Context(), kgo.TryCommit))
	question.Submit("Abort transaction").Is(http.StatusBadRequest).Has("had already committed").Lacks("Aborted the")

	for _, id := range []string{`<img src=x onerror="alert(1)">`, "a/b", "..", "100%", "abort-hanging"} {
		begin(t, c, id, 0)
		page := b.Get("/transactions").Follow(id).OK()
		question := page.Submit("Abort").Has(id + "?")
		question.Submit("Abort transaction").OK().Has(id, "Aborted the transaction")
		if strings.Contains(page.HTML+question.HTML+b.Get("/transactions").HTML, "<img src=x") {
			t.Errorf("a page takes %q for markup", id)
		}
	}
}

func TestOnlyAHangingTransactionGetsAMarker(t *testing.T) {
	t.Parallel()
	c := prepare(t, webtest.Start)
	healthy := begin(t, c, "healthy", 0)
	none := c.Browser(t).Get("/transactions").Follow("Find hanging transactions").OK().Has("No hanging transactions")
	hang(t, c)
	found := none.Follow("Search again").Has("Found 1 hanging transaction", "orders 4 0 777 0").Lacks("orders 0")
	found.Submit("Abort", "offset", "-1").Is(http.StatusBadRequest).Has("must name a topic")
	found.Submit("Abort", "partition", "0").Submit("Abort transaction").Is(http.StatusBadRequest).Has(`does not hang: it belongs to "healthy"`)
	question := found.Submit("Abort").OK().Has(`offset 0 of partition 4 of topic "orders"`)
	question.Submit("Abort transaction").OK().Has("Aborted the transaction of producer 777", "No hanging transactions")
	question.Submit("Abort transaction").Is(http.StatusNotFound).Has("No open transaction begins at offset 0")
	must(t, healthy.EndTransaction(t.Context(), kgo.TryCommit))
}

func TestUserSeesAndAbortsOnlyWhatACLsAllow(t *testing.T) {
	t.Parallel()
	c := prepare(t, webtest.StartSecured)
	payer := begin(t, c, "payer", 0)
	hang(t, c)
	alice := c.LogIn(t, "alice")
	abortHanging := func() *webtest.Page {
		return alice.Post("/transactions/abort-hanging", "topic", "orders", "partition", "4", "offset", "0", "confirmed", "yes")
	}
	alice.Get("/transactions").OK().Has("No transactions")
	alice.Get("/transactions?tab=hanging").OK().Lacks("orders", "777")
	alice.Get("/transactions/payer").Is(http.StatusForbidden).Lacks("Ongoing")
	alice.Post("/transactions/payer/abort", "confirmed", "yes").Is(http.StatusForbidden)
	abortHanging().Is(http.StatusForbidden).Has("READ on the topic orders")

	// A transaction whose id she may not see must not seem to hang.
	c.Allow(t, "alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "orders")
	alice.Get("/transactions?tab=hanging").OK().Has("The search is incomplete").Lacks("No hanging", "Abort")
	abortHanging().Is(http.StatusForbidden)

	c.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, "*")
	c.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, "kafka-cluster")
	c.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "__transaction_state")
	alice.Get("/transactions").Submit("Abort").Submit("Abort transaction").Is(http.StatusForbidden).Has("WRITE on the transactional id payer")
	abortHanging().Is(http.StatusForbidden).Has("ALTER on the cluster")

	c.LogIn(t, testnode.Admin).Get("/transactions?tab=hanging").Has("Found 1 hanging transaction")
	must(t, payer.EndTransaction(t.Context(), kgo.TryCommit))
}
