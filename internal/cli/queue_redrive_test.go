package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/queue/deadletter/header"
	"github.com/klamm-io/klamm/klammtest"
)

func TestRedriveSendsRejectedRecordsBackOnce(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 2))
	sh.run("topic", "create", "dlq.t", "-c", "errors.deadletterqueue.group.enable=true").ok()
	sh.pipe("k:a\nk:b\n", "produce", "t", "-p", "1", "--key-separator", ":", "-H", "h=1").ok()
	for i, copied := range []string{"true", "false"} {
		queue := "q-" + copied
		sh.run("queue", "config", queue, "-c", admin.DeadLetterTopicKey+"=dlq.t", "-c", "errors.deadletterqueue.copy.record.enable="+copied).ok()
		sh.run("queue", "consume", queue, "t", "--from", "start", "-n", "2", "--reject").prints("a\nb\n")
		sh.run("consume", "dlq.t", "-f", "-n", fmt.Sprint(2*i+2)).ok() // Waits for the letters.

		sh.run("queue", "redrive", queue, "--dry-run").notes("nothing was changed", "every group").shows("t 1 2")
		sh.run("queue", "redrive", queue, "-n", "1").notes("Sent 1 record", "Every group").shows("t 1 1")
		sh.run("queue", "redrive", queue).shows("t 1 1")
		sh.run("queue", "redrive", queue, "--json").notes("no dead letters").prints("[]\n")
		sh.run("consume", "t", "-p", "1", "--headers", "--key-separator", ":").prints(strings.Repeat("h=1\tk:a\nh=1\tk:b\n", i+2))
	}
}

// writeLetter writes a dead letter of queue q as Kafka does, with no mark on one that lacks a copy.
func (s shell) writeLetter(value, topic string, offset int) {
	s.t.Helper()
	s.pipe(`{"value":`+value+`}`, "produce", "dlq.t", "--json", "-H", header.Group+"=q",
		"-H", header.Topic+"="+topic, "-H", header.Partition+"=0", "-H", fmt.Sprint(header.Offset, "=", offset)).ok()
}

func TestRedriveStopsAtALetterThatCannotGoBack(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1), klammtest.WithTopic("dlq.t", 1))
	redrive := func(more ...string) exit {
		return sh.run(append([]string{"queue", "redrive", "q", "-t", "dlq.t"}, more...)...)
	}
	sh.pipe("a\nb\n", "produce", "t").ok()
	sh.trim(1)
	sh.pipe("not a letter\n", "produce", "dlq.t").ok()
	sh.writeLetter("null", "t", 1)
	sh.writeLetter("null", "t", 0)
	sh.writeLetter(`"x"`, "gone", 0)
	sh.writeLetter(`"x"`, "t", -1)
	sh.writeLetter(`"c"`, "t", 0)
	sh.writeLetter(`"`+strings.ReplaceAll(numberLines(1, 2000), "\n", "")+`"`, "t", 0)
	sh.writeLetter(`"d"`, "t", 0)
	sh.run("topic", "alter", "t", "-c", "max.message.bytes=1000").ok()

	redrive().shows("t 0 1").fails(exitFailure, "letter at offset 2", "no longer exists", "--skip-missing")
	redrive("--skip-missing").shows("t 0 1").fails(exitFailure, `topic "gone"`, "do not say where", "letter at offset 6", "max.message.bytes")
	sh.run("consume", "t").prints("b\nb\nc\n")
	sh.run("group", "reset", "klamm-redrive-q", "--shift", "1").ok()
	redrive().shows("t 0 1")
	sh.run("consume", "t").prints("b\nb\nc\nd\n")
}
