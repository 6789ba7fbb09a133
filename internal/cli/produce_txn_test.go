package cli

import (
	"strings"
	"testing"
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
	if d := sh.txn("x"); d.State != txnCompleteCommit || d.TimeoutMs != 90_000 {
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
