package cli

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestConsumeAtEachIsolationLevel(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	consume := func(flags string) exit { return sh.run(strings.Fields("consume t --timeout 5s " + flags)...) }
	a, b := sh.transactor("a"), sh.transactor("b")
	a.write(0, "0", "1").end(kgo.TryCommit)
	consume("--isolation read_committed").prints("0\n1\n")

	// The stable offset, 5, follows aborted records whose marker lies beyond it.
	a.write(0, "3", "4")
	b.write(0, "5")
	a.end(kgo.TryAbort)
	consume("").prints("0\n1\n3\n4\n5\n")
	consume("--isolation read_uncommitted --from -2").prints("5\n")
	consume("--isolation read_committed").notes("open transactions hold back the end of 1 partition").prints("0\n1\n")
	consume("--isolation read_committed --from -4").prints("1\n")
	consume("--isolation read_committed -p 0 --from 6").prints("")
	consume("--isolation read_committed -g g").prints("0\n1\n")
	sh.hasOffsets("g", "t:0=5 t:1=0")
	sh.run("group", "describe", "g").shows("t 0 5 7 2").ok()

	follower := sh.start("consume", "t", "--isolation", readCommitted, "-f", "--from", "1h")
	follower.expect("0")
	follower.expect("1")
	b.end(kgo.TryCommit)
	follower.expect("5")
	follower.stop().prints("")

	a.write(0, "8").end(kgo.TryAbort)
	consume("--isolation read_committed -g g").prints("5\n")
	sh.run("group", "describe", "g").shows("t 0 10 10 0").ok()
	sh.run("group", "reset", "g", "t", "-p", "0", "--to", "4").ok()
	consume("--isolation read_committed -g g").prints("5\n")
	if out := sh.run("topic", "describe", "t").ok(); strings.Contains(out, "STABLE") {
		t.Errorf("nothing is open, but:\n%s", out)
	}
}
