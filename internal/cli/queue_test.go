package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

func TestQueueLifeCycle(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 2))
	sh.run("queue", "list", "--json").prints("[]\n")
	sh.run("queue", "describe", "q").fails(exitFailure, `queue "q" does not exist`)
	sh.run("queue", "config", "q", "-c", "share.isolation.level=read_committed").shows("share.isolation.level read_committed group")
	sh.pipe("a\nb\nc\n", "produce", "t", "-p", "0").ok()
	sh.run("queue", "consume", "q", "t", "--from", "start", "-n", "2").prints("a\nb\n")
	sh.run("queue", "describe", "q").shows("State: Empty", "Backlog: 1", "share.delivery.count.limit 5 broker", "read_committed group", "t 0 2 3 1", "t 1 0 0 0")
	sh.run("queue", "list", "-t", "t").shows("q Empty 0 1")
	sh.run("group", "list").shows("q share Empty 0 1")
	sh.run("group", "describe", "q").shows("Type: share", "START END BACKLOG t 0 2 3 1")

	member := sh.start("queue", "consume", "q", "t", "-f", "--from", "start")
	member.expect("c")
	sh.pipe("d\n", "produce", "t", "-p", "1").ok()
	member.expect("d")
	sh.run("queue", "describe", "q").shows("State: Stable", "t:0,1")
	sh.run("queue", "reset", "q", "--to", "start").fails(exitFailure, "while it has members")
	sh.run("queue", "reset", "q", "--to", "start", "--dry-run").notes("has 1 member").shows("t 0 3 0 3")
	sh.run("queue", "delete", "q").fails(exitFailure, `queue "q" while it has members`, "klamm queue describe q")
	sh.run("queue", "delete", "q", "-t", "t").fails(exitFailure, `queue "q" while it has members`, "klamm queue describe q")
	member.stop().notes("--from does not apply to the 2 partitions")
	if d := decodeOutput[[]queueDescription](sh.run("queue", "describe", "q", "--json"))[0]; optionalCell(d.Backlog) != "0" || len(d.Members) != 0 {
		t.Errorf("the queue is %+v", d)
	}

	sh.run("queue", "reset", "q", "t", "-p", "0", "--shift", "-2").shows("t 0 3 1 2")
	sh.run("queue", "consume", "q", "t").prints("b\nc\n")
	sh.run("group", "reset", "q", "--to", "start").shows("t 0 3 0 3", "t 1 1 0 1")
	sh.run("queue", "delete", "q", "-t", "t").prints("Deleted the offsets of queue q in topic t.\n")
	sh.run("queue", "delete", "q", "-t", "t").fails(exitFailure, `queue "q" has no offsets in topic`, "klamm queue describe q")
	sh.run("queue", "delete", "q").prints("Deleted queue q.\n")
	sh.run("queue", "delete", "q", "--if-exists").prints("Queue q does not exist.\n")
}

func TestQueueCommandsRefuseMistakes(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.run("group", "reset", "g", "t", "--to", "start").ok()
	for _, line := range []string{"describe g", "reset g --to start", "delete g", "consume g t"} {
		sh.run(strings.Fields("queue "+line)...).fails(exitFailure, "a classic group, not a queue")
	}
	sh.run("queue", "list", "--json").prints("[]\n")
	sh.run("queue", "consume", "q", "nope").fails(exitFailure, `topic "nope" does not exist`)
	sh.run("queue", "redrive", "q").fails(exitFailure, "has no "+admin.DeadLetterTopicKey)
	for line, phrase := range map[string]string{
		"consume q":                      "name a topic",
		"consume q t --release --reject": "cannot be used together",
		"consume q t --release -f":       "cannot be used together",
		"consume q t --from never":       "--from takes",
		"config q -c consumer.x=1":       "queues have no setting",
		"reset q -p 0 --to start":        "klamm queue reset q orders",
		"list --state assigning":         "--state takes",
		"redrive q t":                    "--topic names",
	} {
		sh.run(strings.Fields("queue "+line)...).fails(exitUsage, phrase)
	}
}

func TestQueueConsumeTakesNoMoreThanItPrints(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1), klammtest.WithConfig("group.share.delivery.count.limit", "2"))
	sh.pipe(numberLines(1, 1200), "produce", "t").ok()
	// A record that two runs took without printing it would be gone.
	sh.run("queue", "consume", "q", "t", "--from", "start", "-n", "501", "--release").prints(numberLines(1, 501))
	sh.run("queue", "consume", "q", "t", "-n", "501").prints(numberLines(1, 501))
	sh.run("queue", "consume", "q", "t", "-n", "1", "--reject").prints("502\n")
	sh.run("queue", "consume", "q", "t", "-n", "1").prints("503\n")
	sh.run("queue", "consume", "q", "t", "-n", "697").prints(numberLines(504, 1200))
}

func TestQueueConsumeAcceptsOnlyTheWholeLinesThatAClosedPipeTook(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	lines := numberLines(1, 600)
	sh.pipe(lines, "produce", "t").ok()
	for _, room := range []int{0, 5, len(lines) - 1} {
		var stderr bytes.Buffer
		queue, taken := fmt.Sprint("q", room), strings.Count(lines[:room], "\n")
		if code := run(t.Context(), []string{"queue", "consume", queue, "t", "--from", "start", "-b", sh.brokers}, nil, &narrowPipe{room}, &stderr); code != exitOK {
			t.Fatalf("exit code %d: %s", code, &stderr)
		}
		sh.run("queue", "consume", queue, "t", "-n", "1").prints(fmt.Sprintln(taken + 1))
	}
}

func TestQueueConsumeFollowsEveryLeaderAndOutlastsItsCoordinator(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 3, klammtest.WithTopic("t", 3))
	member := sh.start("queue", "consume", "q", "t", "--from", "start", "-f", "-n", "6")
	deliver := func() {
		for _, p := range []string{"0", "1", "2"} {
			sh.pipe(p+"\n", "produce", "t", "-p", p).ok()
			member.expect(p)
		}
	}
	deliver()
	d := sh.group("q")
	for optionalCell(d.Lag) != "0" { // Or the last record would come again.
		d = sh.group("q")
	}
	c.Stop(d.Coordinator)
	deliver()
	member.wait().prints("")
}

func TestALostSessionOrMembershipIsOnlyASetback(t *testing.T) {
	t.Parallel()
	for code, want := range map[*kerr.Error]bool{
		kerr.ShareSessionNotFound: true, kerr.InvalidShareSessionEpoch: true, kerr.UnknownMemberID: true, kerr.NotLeaderForPartition: true,
		kerr.TopicAuthorizationFailed: false, kerr.CorruptMessage: false,
	} {
		if _, got := errors.AsType[queueSetbackError](judgeQueueError(admin.Refused(code.Code, nil))); got != want {
			t.Errorf("%s is a setback: %t, want %t", code.Message, got, want)
		}
	}
}

func TestVerdictsMarkGapsAndStopAtTheFirstRecordNotDone(t *testing.T) {
	t.Parallel()
	a := acquisition{
		ranges:  []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{{FirstOffset: 0, LastOffset: 3}, {FirstOffset: 6, LastOffset: 8}},
		records: []*kgo.Record{{Offset: 1}, {Offset: 2}, {Offset: 6}},
	}
	for done, want := range []string{"", "0-0[0] 1-1[1] ", "0-0[0] 1-2[1] 3-3[0] ", "0-0[0] 1-2[1] 3-3[0] 6-6[1] 7-8[0] "} {
		var got strings.Builder
		a.done = done
		for _, b := range a.verdicts(kgo.AckAccept) {
			fmt.Fprintf(&got, "%d-%d%v ", b.FirstOffset, b.LastOffset, b.AcknowledgeTypes)
		}
		if got.String() != want {
			t.Errorf("with %d done, the verdicts are %q, want %q", done, &got, want)
		}
	}
}
