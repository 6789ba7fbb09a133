package cli

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

func TestProduceCommitsAllOfItsInputOrNone(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	produce := func(input string, flags ...string) exit {
		return sh.pipe(input, append([]string{"produce", "t", "-p", "0", "--transactional-id", "x"}, flags...)...)
	}
	produce("").prints("")
	produce("a\n", "--transaction-timeout", "24h").fails(exitFailure, "transaction.max.timeout.ms")

	// The limit makes the broker refuse batches, which are then sent in halves.
	sh.run("topic", "alter", "t", "-c", "max.message.bytes=2000").ok()
	produce(numberLines(1, 1000), "--transaction-timeout", "90s").prints("")
	sh.run("consume", "t", "--committed").prints(numberLines(1, 1000))
	if d := sh.txn("x"); d.State != admin.TxnCompleteCommit || d.TimeoutMs != 90_000 {
		t.Errorf("the id is left as %+v", d)
	}

	for _, failed := range []exit{produce("k:v\nno key\n", "--key-separator", ":"), produce("a\n" + strings.Repeat("b", 3000) + "\nc\n")} {
		if failed.fails(exitFailure, "line 2:", "the transaction was aborted"); strings.Contains(failed.stderr, "were written") {
			t.Errorf("the error misleads: %s", failed.stderr)
		}
	}
	sh.listsTxns("x:CompleteAbort")
	sh.pipe("plain\n", "produce", "t", "-p", "0").ok()
	sh.run("consume", "t", "--committed").prints(numberLines(1, 1000) + "plain\n")
}

func TestProduceThatIsCutShortCommitsNothing(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	watcher := sh.start("consume", "t", "-f")
	begin := func(line string) *job {
		producer := sh.start("produce", "t", "-p", "0", "--transactional-id", "x")
		producer.send(line + "\n")
		watcher.expect(line)
		return producer
	}

	producer := begin("interrupted")
	producer.interrupt()
	producer.wait().fails(exitFailure, "interrupted; the transaction was aborted")
	sh.listsTxns("x:CompleteAbort")

	for _, rest := range []string{"", "one more\n"} {
		producer = begin("fenced")
		sh.run("txn", "abort", "x").ok()
		producer.send(rest)
		_ = producer.stdin.Close()
		producer.wait().fails(exitFailure, "took its id", "the transaction was aborted")
	}
	sh.pipe("plain\n", "produce", "t").ok()
	sh.run("consume", "t", "--committed").prints("plain\n")
}

// losingConn calls lose in place of passing on the reply to an EndTxn, for as long as that returns true.
type losingConn struct {
	net.Conn
	ending atomic.Bool
	lose   func() bool
}

func (c *losingConn) Write(p []byte) (int, error) {
	c.ending.Store(int16(binary.BigEndian.Uint16(p[4:])) == kmsg.EndTxn.Int16())
	return c.Conn.Write(p)
}

func (c *losingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.ending.Load() && c.lose() {
		return 0, io.EOF
	}
	return n, err
}

// produceWith runs a transaction of one record, and calls meanwhile before its commit.
func (s shell) produceWith(txn *produceTxn, meanwhile func(), options ...kgo.Opt) error {
	c := s.connect()
	client, err := c.newClient(append(txn.options(), options...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	return txn.run(s.t.Context(), c, client, func() error {
		defer meanwhile()
		return client.ProduceSync(s.t.Context(), &kgo.Record{Topic: "t", Value: []byte("a")}).FirstErr()
	})
}

func TestProduceFencedAfterALostReplyClaimsNoAbort(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	var lost atomic.Bool
	lose := func() bool {
		if lost.Swap(true) {
			return false
		}
		sh.run("txn", "abort", "x").fails(exitFailure, "already committed")
		return true
	}
	err := sh.produceWith(&produceTxn{id: "x", timeout: time.Minute}, func() {}, kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &losingConn{Conn: conn, lose: lose}, err
	}))
	sh.run("consume", "t", "--committed").prints("a\n")
	if err == nil || !strings.Contains(err.Error(), "(PRODUCER_FENCED); it may or may not have been committed") {
		t.Errorf("got %v", err)
	}
}

func TestProduceThatTimesOutBeforeItsCommitSaysSo(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t, klammtest.WithConfig("transaction.abort.timed.out.transaction.cleanup.interval.ms", "10"))
	c := sh.connect()
	err := sh.produceWith(&produceTxn{id: "x", timeout: 300 * time.Millisecond}, func() {
		settle(t.Context(), func() bool { return c.Txns(t.Context(), "x")[0].State != admin.TxnOngoing })
	})
	if err == nil || !strings.Contains(err.Error(), "--transaction-timeout") || !strings.HasSuffix(err.Error(), "was aborted") {
		t.Errorf("got %v", err)
	}
}
