package cli

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

func TestAbortSeesATransactionThatBeginsMeanwhile(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	c := sh.connect()
	for id, p := range map[string]*testTxn{
		"committed": sh.transactor("committed").write(0, "a").end(kgo.TryCommit),
		"aborted":   sh.transactor("aborted").write(0, "a").end(kgo.TryAbort),
		"old":       sh.transactor("old", versionOne()).write(0, "a").end(kgo.TryCommit),
	} {
		view := c.Txns(t.Context(), id)[0]
		p.write(1, "b")
		bumps, err := c.Fence(t.Context(), view)
		if err != nil {
			t.Fatal(err)
		}
		if outcome, _ := c.JudgeFencing(t.Context(), view, nil, bumps); outcome != admin.OutcomeUnknown {
			t.Errorf("%s: the outcome is %s, though a later transaction was aborted", id, outcome)
		}
	}
}
