package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

func TestTxnListAndDescribe(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t, klammtest.WithNodes(3))
	sh.run("txn", "list", "--json").prints("[]\n")
	sh.transactor("done").write(0, "a").end(kgo.TryCommit)
	sh.transactor("undone").write(1, "b").end(kgo.TryAbort)
	sh.transactor("first").write(0, "c")
	sh.transactor("open\x1b").write(0, "d").write(1, "e", "f")
	open := sh.txn("open\x1b")

	sh.listsTxns("done:CompleteCommit first:Ongoing open\x1b:Ongoing undone:CompleteAbort")
	sh.listsTxns("done:CompleteCommit undone:CompleteAbort", "--state", "completecommit,CompleteAbort")
	sh.listsTxns("done:CompleteCommit", "--match", "d.*|ope")
	sh.listsTxns("open\x1b:Ongoing", "--producer-id", fmt.Sprint(open.ProducerID))
	sh.listsTxns("first:Ongoing", "--older-than", "1ms", "--match", "first|done")
	sh.listsTxns("", "--older-than", "1h")
	sh.run("txn", "list").shows("ID COORDINATOR PRODUCER EPOCH STATE OPEN-FOR", "CompleteCommit -", fmt.Sprintf(`open\x1b %d %d 0 Ongoing`, open.Coordinator, open.ProducerID)).ok()

	sh.run("txn", "describe", "open\x1b", "nope", "done").
		shows("State: Ongoing", "Timeout: 1m17s", "START-OFFSET STABLE END t 0 3 2 4 t 1 2 2 4", "State: CompleteCommit", "Started: - Open for: -").
		fails(exitFailure, `transactional id "nope" does not exist`)
	sh.run("txn", "describe", "--topic", "t").shows("PARTITION STABLE END 0 2 4 1 2 4", fmt.Sprintf(`1 %d 0 open\x1b 1 20`, open.ProducerID)).ok()
	var starts []string
	for _, p := range decodeOutput[[]partitionProducers](sh.run("txn", "describe", "-t", "t", "-p", "0", "--json"))[0].Producers {
		starts = append(starts, optionalCell(p.ID)+"@"+optionalCell(p.StartOffset))
	}
	for _, want := range []string{"done@ ", "first@2 ", "open\x1b@3 "} {
		if len(starts) != 3 || !strings.Contains(strings.Join(starts, " ")+" ", want) {
			t.Errorf("the producers are %q, want %q among three", starts, want)
		}
	}
	sh.run("txn", "describe", "-t", "t", "-p", "2").fails(exitFailure, "has no partition 2")
	sh.run("topic", "describe", "t").shows("START STABLE END", "0 2 4").ok()

	sh.run("topic", "delete", "t").ok()
	sh.run("txn", "describe", "first").shows("t 0 - - -").ok()
}

func TestTxnAbortFencesTheProducer(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]kgo.Opt{"version 1": {versionOne()}, "version 2": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := startTxnShell(t)
			sh.run("txn", "abort", "x").fails(exitFailure, `"x" does not exist`)
			sh.listsTxns("")

			p := sh.transactor("x", options...).write(0, "kept").end(kgo.TryCommit).write(0, "lost").write(1, "lost")
			sh.pipe("after\n", "produce", "t", "-p", "0").ok()
			sh.run("txn", "abort", "x").shows(`Aborted the transaction of "x"`).ok()
			sh.run("consume", "t", "--committed").prints("kept\nafter\n")
			if err := p.client.EndTransaction(t.Context(), kgo.TryCommit); !isFenced(err) {
				t.Errorf("the producer's commit gave %v", err)
			}
			if d := sh.txn("x"); d.TimeoutMs != 77_000 {
				t.Errorf("the id is left as %+v", d)
			}
			sh.run("txn", "abort", "x", "--json").shows(`"outcome": "none"`).ok()

			sh.transactor("x", options...).write(0, "more").end(kgo.TryCommit)
			sh.run("txn", "abort", "x", "--json").shows(`"outcome": "committed"`).fails(exitFailure, "had already committed")
		})
	}
}

func TestAbortSeesACommitThatOvertakesIt(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	c := sh.connect()
	p := sh.transactor("x").write(0, "earlier").end(kgo.TryAbort).write(0, "a")
	described, err := c.DescribeTxns(t.Context(), c.Txns(t.Context(), "x")...)
	if err != nil {
		t.Fatal(err)
	}
	sh.transactor("other").write(0, "b").end(kgo.TryAbort)
	p.end(kgo.TryCommit).write(0, "later")
	if _, err := c.Fence(t.Context(), described[0].Txn); err != nil {
		t.Fatal(err)
	}
	if outcome, err := c.Outcome(t.Context(), described[0].ProducerID, described[0].Partitions); outcome != admin.OutcomeCommitted {
		t.Errorf("the outcome is %s: %v", outcome, err)
	}
}

func TestHangingTransactionsAreFoundAndAborted(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t, withoutVerification())
	sh.run("txn", "list", "--hanging").notes("No hanging transaction in 2 partitions").prints("")
	sh.pipe("before\n", "produce", "t", "-p", "0").ok()
	sh.hang(0, 9000, 3)
	sh.pipe("after\n", "produce", "t", "-p", "0").ok()
	// Before there is any coordinator.
	sh.run("txn", "list", "--hanging").shows("t 0 1 9000 3 20", "klamm txn abort --topic t --partition 0 --start-offset 1 -b "+sh.brokers).ok()

	// A coordinator knows this producer, but not that it wrote to partition 0.
	live := sh.transactor("it's live").write(1, "live")
	known := sh.txn(live.id)
	sh.hang(0, known.ProducerID, known.Epoch)
	for _, filter := range []string{"-t t -p 1", "--older-than 1h", "--producer-id 8999"} {
		sh.run(strings.Fields("txn list --hanging --json " + filter)...).prints("[]\n")
	}
	hanging := decodeOutput[[]hangingTxn](sh.run("txn", "list", "--hanging", "--json"))
	if len(hanging) != 2 {
		t.Fatalf("found %+v", hanging)
	}

	sh.run("txn", "abort", "-t", "t", "-p", "0", "--start-offset", "2").fails(exitFailure, "no open transaction begins at offset 2")
	sh.run("txn", "abort", "-t", "t", "-p", "1", "--start-offset", "0").fails(exitFailure, "does not hang", `klamm txn abort 'it'\''s live'`)
	for _, h := range hanging {
		execute(t, nil, strings.Fields(h.Command)[1:]...).shows("Aborted the transaction of producer").ok()
	}
	sh.run("consume", "t", "--committed").prints("before\nafter\n")

	sh.run("txn", "abort", "-t", "t", "-p", "1", "--start-offset", "0", "--force", "--json").shows(`"start_offset": 0`).ok()
	if p := sh.describe("t").Partitions[1]; *p.StableOffset != 2 {
		t.Errorf("the stable offset is %d after a forced abort", *p.StableOffset)
	}
}

func TestAHangingCommitOfOffsetsIsFound(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t, withoutVerification(), klammtest.WithConfig("offsets.topic.num.partitions", "1"))
	sh.pipe("a\nb\n", "produce", "t", "-p", "0").ok()
	sh.run("group", "reset", "g", "t", "--to", "start").ok()
	client, err := sh.connect().newClient(versionOne())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.Group, req.ProducerID = "nobody", "g", 9000
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1, LeaderEpoch: -1}}}}
	if resp, err := req.RequestWith(t.Context(), client); err != nil || resp.Topics[0].Partitions[0].ErrorCode != 0 {
		t.Fatal(resp, err)
	}
	sh.hasOffsets("g", "t:0=0 t:1=0")

	hanging := decodeOutput[[]hangingTxn](sh.run("txn", "list", "--hanging", "--json"))
	if len(hanging) != 1 || hanging[0].Topic != admin.OffsetsTopic {
		t.Fatalf("found %+v", hanging)
	}
	execute(t, nil, strings.Fields(hanging[0].Command)[1:]...).ok()
	sh.run("consume", "t", "-g", "g").prints("a\nb\n")
}

func TestATransactionThatEndsDuringTheSearchDoesNotHang(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	c := sh.connect()
	p := sh.transactor("x").write(0, "a").write(1, "b")
	open, err := c.OpenTxns(t.Context(), admin.PartitionsOf("t", 2))
	if len(open) != 2 {
		t.Fatal(open, err)
	}
	p.end(kgo.TryCommit).write(0, "next")
	if hanging, err := c.FindHanging(t.Context(), open); len(hanging) > 0 || err != nil {
		t.Errorf("found %+v: %v", hanging, err)
	}
}

func TestNothingIsSaidToHangWhileItsCoordinatorIsAway(t *testing.T) {
	t.Parallel()
	nodes := klammtest.Start(t, klammtest.WithNodes(3), klammtest.WithTopic("t", 1), // On all three, so it outlives any.
		klammtest.WithConfig("transaction.state.log.num.partitions", "1"),
		klammtest.WithConfig("transaction.state.log.replication.factor", "1"), klammtest.WithConfig("transaction.state.log.min.isr", "1"))
	sh := shell{t, strings.Join(nodes.Addrs(), ",")}
	sh.transactor("x").write(0, "a")
	nodes.Stop(nodes.Leader(admin.TxnTopic, 0))

	sh.run("txn", "list", "--timeout", "1s").fails(exitFailure, "cannot list")
	search := sh.run("txn", "list", "--hanging", "-t", "t", "--timeout", "2s")
	if search.fails(exitFailure, "cannot tell which transactions hang", admin.TxnTopic); search.stdout != "" {
		t.Errorf("the search printed %s", search.stdout)
	}
	sh.run("txn", "abort", "-t", "t", "-p", "0", "--start-offset", "0", "--timeout", "2s").fails(exitFailure, "cannot tell whether", "--force")
}

func TestTxnCommandLinesThatAreWrong(t *testing.T) {
	t.Parallel()
	for line, phrase := range map[string]string{
		"txn list --state open":                                  "--state takes one of",
		"txn list --match (":                                     "--match",
		"txn list --older-than 0s":                               "more than zero",
		"txn list -t t":                                          "--topic needs --hanging",
		"txn list --hanging -p 0":                                "--partition needs --topic",
		"txn list --hanging --topic=":                            "--topic is empty",
		"txn list --hanging --state ongoing":                     "cannot be used together",
		"txn describe":                                           "name either",
		"txn describe x -t t":                                    "name either",
		"txn describe x x":                                       "named twice",
		"txn abort":                                              "name either",
		"txn abort x y":                                          "name either",
		"txn abort x --force":                                    "--force needs --topic",
		"txn abort -t t --start-offset 0":                        "needs --partition",
		"txn abort -t t -p 0":                                    "needs --start-offset",
		"consume t --isolation committed":                        "read_committed or read_uncommitted",
		"consume t --isolation read_uncommitted --committed":     "cannot be used together",
		"produce t --transactional-id=":                          "is empty",
		"produce t --transactional-id x --acks 1":                "needs --acks all",
		"produce t --transaction-timeout 1s":                     "needs --transactional-id",
		"produce t --transactional-id x --transaction-timeout 0": "must be from 1ms",
	} {
		// With no broker to contact, a line that is wrongly accepted fails in other words.
		execute(t, nil, append(strings.Fields(line), "--brokers=")...).fails(exitUsage, phrase)
	}
}
