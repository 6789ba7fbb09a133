package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/klammtest"
)

// startTxnShell has topic "t" with two partitions.
func startTxnShell(t *testing.T, options ...klammtest.Option) shell {
	t.Helper()
	return startShell(t, append(options, klammtest.WithTopic("t", 2), klammtest.WithConfig("transaction.state.log.num.partitions", "3"))...)
}

func (s shell) connect() *cluster {
	s.t.Helper()
	var flags clusterFlags
	cmd := &cobra.Command{}
	flags.register(cmd)
	if err := cmd.ParseFlags([]string{"-b", s.brokers}); err != nil {
		s.t.Fatal(err)
	}
	c, err := flags.connect(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(c.close)
	return c
}

// testTxn is a transactional producer of topic "t".
type testTxn struct {
	t       *testing.T
	id      string
	cluster *cluster
	client  *kgo.Client
	open    bool
}

func (s shell) transactor(id string, options ...kgo.Opt) *testTxn {
	s.t.Helper()
	c := s.connect()
	client, err := c.newClient(append(options,
		kgo.TransactionalID(id), kgo.TransactionTimeout(77*time.Second), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return &testTxn{t: s.t, id: id, cluster: c, client: client}
}

// write begins a transaction, unless one is open.
func (p *testTxn) write(partition int32, values ...string) *testTxn {
	p.t.Helper()
	if !p.open {
		if err := p.client.BeginTransaction(); err != nil {
			p.t.Fatal(err)
		}
		p.open = true
	}
	for _, value := range values {
		if err := p.client.ProduceSync(p.t.Context(), &kgo.Record{Topic: "t", Partition: partition, Value: []byte(value)}).FirstErr(); err != nil {
			p.t.Fatal(err)
		}
	}
	return p
}

// end returns once the partitions have their markers.
func (p *testTxn) end(how kgo.TransactionEndTry) *testTxn {
	p.t.Helper()
	if err := p.client.EndTransaction(p.t.Context(), how); err != nil {
		p.t.Fatal(err)
	}
	p.open = false
	(&produceTxn{id: p.id}).awaitMarkers(p.t.Context(), p.cluster)
	return p
}

func (s shell) txn(id string) admin.TxnDescription {
	s.t.Helper()
	return decodeOutput[[]admin.TxnDescription](s.run("txn", "describe", id, "--json"))[0]
}

// listsTxns checks the result of txn list, written as in "a:Ongoing b:Empty".
func (s shell) listsTxns(want string, flags ...string) {
	s.t.Helper()
	var got []string
	for _, v := range decodeOutput[[]admin.Txn](s.run(append([]string{"txn", "list", "--json"}, flags...)...)) {
		got = append(got, fmt.Sprint(v.ID, ":", v.State))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("txn list %q gave %q, want %q", flags, got, want)
	}
}

// withoutVerification lets hang work.
func withoutVerification() klammtest.Option {
	return klammtest.WithConfig("transaction.partition.verification.enable", "false")
}

// versionOne keeps a client to the requests of the first version of transactions.
func versionOne() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	return kgo.MaxVersions(versions)
}

// hang opens a transaction in a partition of topic "t", and tells no coordinator.
func (s shell) hang(partition int32, producer int64, epoch int16) {
	s.t.Helper()
	c := s.connect()
	client, err := c.newClient(versionOne())
	if err != nil {
		s.t.Fatal(err)
	}
	defer client.Close()
	batch := testnode.BatchWith(record.BuildOptions{Producer: &record.Producer{ID: producer, Epoch: epoch, Transactional: true}}, "hanging")
	req := testnode.Produce("t", partition, -1, batch)
	req.TransactionID = new("nobody")
	resp, err := req.RequestWith(s.t.Context(), client.Broker(int(*s.describe("t").Partitions[partition].Leader)))
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}
