//go:build integration

package integration

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/integration/internal/harness"
)

// shop is three nodes with SASL and ACLs, and the data of a small shop. The user admin is a super user, and guest has no ACLs.
type shop struct {
	broker, console string
	client          *kgo.Client
	admin           *kadm.Client
	orders          int
}

func openShop(t *testing.T) *shop {
	const nodes = 3
	ports := freePorts(t, 3*nodes)
	at := func(node, which int) string { return fmt.Sprintf("127.0.0.1:%d", ports[3*(node-1)+which]) }
	var processes []*process
	for id := 1; id <= nodes; id++ {
		processes = append(processes, command{args: []string{klamm, "serve", writeFile(t, fmt.Sprintf(`node.id=%d
log.dirs=%s
listeners=CLIENT://%s,CONTROLLER://%s
klamm.http.listener=%s
controller.quorum.voters=1@%s,2@%s,3@%s
process.roles=broker,controller
controller.listener.names=CONTROLLER
inter.broker.listener.name=CLIENT
listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
sasl.mechanism.inter.broker.protocol=PLAIN
sasl.mechanism.controller.protocol=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="admin-secret" user_admin="admin-secret" user_guest="guest-secret";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:admin
default.replication.factor=3
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=3
share.coordinator.state.topic.num.partitions=3
group.initial.rebalance.delay.ms=0
group.share.assignment.interval.ms=0
group.share.heartbeat.interval.ms=100
group.share.min.heartbeat.interval.ms=100
controlled.shutdown.enable=false`, id, t.TempDir(), at(id, 0), at(id, 1), at(id, 2), at(1, 1), at(2, 1), at(3, 1)))}}.start(t))
	}
	for i, p := range processes {
		p.await(t, func() error { return harness.Ready(at(i+1, 2)) })
	}
	s := &shop{broker: at(1, 0), console: "http://" + at(1, 2)}
	s.client = s.connect(t)
	s.admin = kadm.NewClient(s.client)
	s.stock(t)
	return s
}

func (s *shop) connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.broker), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.FetchMaxWait(200*time.Millisecond),
		kgo.SASL(plain.Auth{User: "admin", Pass: "admin-secret"}.AsMechanism()))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (s *shop) write(t *testing.T, topic, key, value string) {
	t.Helper()
	must(t, s.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
}

func (s *shop) takeOrders(t *testing.T, count int) {
	t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		s.orders++
		records[i] = &kgo.Record{
			Topic: "orders", Key: fmt.Appendf(nil, "order-%d", 48200+s.orders),
			Value: fmt.Appendf(nil, `{"status":%q,"total":%d.%02d,"currency":"EUR"}`, []string{"placed", "paid", "shipped"}[s.orders%3], 12+s.orders*37%180, 10+s.orders*13%90),
		}
	}
	must(t, s.client.ProduceSync(t.Context(), records...).FirstErr())
}

// stock gives every page something to show.
func (s *shop) stock(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for topic, partitions := range map[string]int32{"orders": 6, "payments": 3, "emails": 2, "inventory.changes": 1, "connect-status": 1} {
		eventually(t, func() error { // Not every broker may have registered yet.
			_, err := s.admin.CreateTopic(ctx, partitions, -1, nil, topic)
			return err
		})
	}
	s.takeOrders(t, 240)
	s.write(t, "inventory.changes", "sku-1042", "\x00\x00\x00\x00\x07\x10sku-1042\x96\x01")
	for key, state := range map[string]string{"connector-orders-to-s3": "RUNNING", "task-orders-to-s3-0": "RUNNING", "connector-stock": "RUNNING", "task-stock-0": "FAILED"} {
		s.write(t, "connect-status", "status-"+key, fmt.Sprintf(`{"state":%q,"worker_id":"10.0.0.7:8083","generation":3}`, state))
	}
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:billing").Topics("orders").Groups("billing").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral),
		kadm.NewACLs().Allow("User:warehouse").Topics("inventory.").Operations(kadm.OpRead, kadm.OpWrite).ResourcePatternType(kadm.ACLPatternPrefixed),
		kadm.NewACLs().Deny("User:warehouse").Topics("payments").Operations(kadm.OpAll).ResourcePatternType(kadm.ACLPatternLiteral),
	} {
		_, err := s.admin.CreateACLs(ctx, acls)
		must(t, err)
	}
	starts, err := s.admin.ListStartOffsets(ctx, "orders")
	must(t, err)
	must(t, s.admin.CommitAllOffsets(ctx, "billing", starts.Offsets()))

	shipping := s.connect(t, kgo.ClientID("shipping-1"), kgo.ConsumerGroup("shipping"), kgo.ConsumeTopics("orders"))
	must(t, shipping.PollRecords(ctx, 200).Err())
	must(t, shipping.CommitUncommittedOffsets(ctx))

	checkout := s.connect(t, kgo.TransactionalID("checkout-1"), kgo.TransactionTimeout(10*time.Minute))
	must(t, checkout.BeginTransaction())
	must(t, checkout.ProduceSync(ctx, &kgo.Record{Topic: "payments", Value: []byte(`{"order":48201}`)}).FirstErr())

	mailer := s.connect(t, kgo.ClientID("mailer-1"), kgo.ShareGroup("mailer"), kgo.ConsumeTopics("emails"))
	eventually(t, func() error { // A queue starts at the end, wherever that is when it has formed.
		s.write(t, "emails", "order-48201", `{"template":"receipt"}`)
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		return mailer.PollFetches(brief).Err()
	})
}

// trade writes and reads at a rate that comes and goes, for the charts.
func (s *shop) trade(t *testing.T, span time.Duration) {
	analytics := s.connect(t, kgo.ClientID("analytics-1"), kgo.ConsumerGroup("analytics"), kgo.ConsumeTopics("orders"))
	for began := time.Now(); time.Since(began) < span; time.Sleep(200 * time.Millisecond) {
		s.takeOrders(t, 120+int(80*math.Sin(time.Since(began).Seconds()/5)))
		must(t, analytics.PollFetches(t.Context()).Err())
	}
}
