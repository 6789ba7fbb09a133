package cli

import (
	"testing"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

func TestQueueCommandsWarnOfATopicThatTakesNoDeadLetters(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1), klammtest.WithTopic("dlq.t", 1))
	config := func(topic string) exit {
		return sh.run("queue", "config", "q", "-c", admin.DeadLetterTopicKey+"="+topic)
	}
	config("t").notes("stay unsettled", `must start with "dlq."`)
	config("dlq.typo").notes("klamm topic create dlq.typo")
	config("dlq.t").notes("klamm topic alter dlq.t")
	sh.run("queue", "reset", "q", "t", "--to", "start").ok()
	sh.run("queue", "describe", "q").notes("klamm topic alter dlq.t")
	sh.run("topic", "alter", "dlq.t", "-c", admin.TakesLettersKey+"=true").ok()
	if e := config("dlq.t"); e.ok() == "" || e.stderr != "" {
		t.Errorf("a sound topic drew %q", e.stderr)
	}
}
