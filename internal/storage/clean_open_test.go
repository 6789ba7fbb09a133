package storage

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func TestCleaningLeavesAnOpenTransactionAlone(t *testing.T) {
	compacted(t, "when the start is inside its batch", func(t testing.TB, n *node) {
		n.log.RaiseBound(math.MaxInt64)
		n.put("gone")
		n.play("1 a=1 b=1")
		pass(time.Minute)
		must(t, n.log.MoveStart(2))
		n.log.Commit(n.log.LastStable(3))
		pass(2 * time.Hour) // The tombstone's horizon brings a cleaning about.
		n.play("1 abort")
		equal(t, "the records", fmt.Sprint(consumeStable(t, n.log, 4, 1000, 10)), "[]")
		pass(time.Minute)
		n.wantLayout("3:abort")
	})
	compacted(t, "when a cut has reopened it, and the owner has yet to say so", func(t testing.TB, n *node) {
		n.play("1 a=1")
		n.play("1 abort")
		must(t, n.log.Truncate(1))
		pass(time.Minute)
		n.wantLayout("*[{0 a=1}]")
	})
}
