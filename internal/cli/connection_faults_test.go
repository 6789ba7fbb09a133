package cli

import (
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestUnreachableBrokerIsNamed(t *testing.T) {
	t.Parallel()
	hangsUp, _ := serveLoopback(t, func(net.Conn, int) {})
	silent, _ := serveLoopback(t, func(conn net.Conn, _ int) { _, _ = io.Copy(io.Discard, conn) })
	for _, args := range [][]string{{"topic", "list"}, {"produce", "t"}, {"consume", "t"}, {"bench"}} {
		shell{t, hangsUp}.run(args...).fails(exitFailure, "cannot reach a broker at "+hangsUp, "--brokers")
		shell{t, silent}.run(append(args, "--timeout", "50ms")...).fails(exitFailure, silent, "no answer")
	}
}

func TestABrokerThatHangsHidesNoOther(t *testing.T) {
	t.Parallel()
	silent, _ := serveLoopback(t, func(conn net.Conn, _ int) { _, _ = io.Copy(io.Discard, conn) })
	sh := shell{t, silent + "," + startShell(t).brokers}
	sh.pipe("a\n", "produce", "t").ok()
	sh.run("cluster", "status").shows("Health: healthy").ok()
}

func TestUnreachableAdvertisedAddressIsNamed(t *testing.T) {
	t.Parallel()
	address, port := serveLoopback(t, func(net.Conn, int) {})
	sh := scriptedBroker{advertisedPort: port}.start(t)
	sh.pipe("a\n", "produce", "t").fails(exitFailure, "broker 1 at "+address, "advertised.listeners")
	sh.run("consume", "t", "--timeout", "1s").fails(exitFailure, strconv.Itoa(port), "advertised.listeners")
}

func TestProduceGivesUp(t *testing.T) {
	t.Parallel()
	scriptedBroker{}.start(t).pipe("a\nb\n", "produce", "t", "--timeout", "1s").
		fails(exitFailure, "line 1: no answer", "lines 1 to 2 may or may not")
	scriptedBroker{produceErr: kerr.NotEnoughReplicas}.start(t).pipe("a\n", "produce", "t", "--timeout", "1s").
		fails(exitFailure, "line 1", "kept answering NOT_ENOUGH_REPLICAS")
	scriptedBroker{produceErr: kerr.TopicAuthorizationFailed}.start(t).pipe("a\nb\n", "produce", "t").
		fails(exitFailure, "line 1", "TOPIC_AUTHORIZATION_FAILED")
}

func TestBenchGivesUp(t *testing.T) {
	t.Parallel()
	scriptedBroker{}.start(t).run("bench", "--topic", "t", "-n", "10", "--timeout", "1s").
		fails(exitFailure, "stalled", "0 of 10 records acknowledged")
}

func TestConsumeFindsTheEndOfOddLogs(t *testing.T) {
	t.Parallel()
	head := scriptedBatch(0, 1, 0, "a", "b")
	tests := map[string]struct {
		tail kmsg.RecordBatch
		want string
	}{
		"transaction marker":         {scriptedBatch(9, 9, controlBatch, "marker"), "a\nb\n"},
		"compacted end of a batch":   {scriptedBatch(5, 9, 0, "c"), "a\nb\nc\n"},
		"batch emptied":              {scriptedBatch(5, 9, 0), "a\nb\n"},
		"gap up to newer records":    {scriptedBatch(12, 12, 0, "late"), "a\nb\n"},
		"batch that crosses the end": {scriptedBatch(9, 10, 0, "c", "late"), "a\nb\nc\n"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scriptedBroker{batches: []kmsg.RecordBatch{head, test.tail}, end: 10}.start(t).run("consume", "t").prints(test.want)
		})
	}
}

func TestConsumeReportsFetchFailuresAfterTheGoodRecords(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		fetchErr *kerr.Error
		flags    string
		want     string
	}{
		"corrupt":           {kerr.CorruptMessage, "", "CORRUPT_MESSAGE"},
		"corrupt, followed": {kerr.CorruptMessage, "--follow", "to_offset"},
		"trimmed meanwhile": {kerr.OffsetOutOfRange, "", "OFFSET_OUT_OF_RANGE"},
		"disk stays broken": {kerr.KafkaStorageError, "--timeout=1s", "KAFKA_STORAGE_ERROR"},
		"silence":           {nil, "--timeout=1s", "sent nothing"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := scriptedBroker{batches: []kmsg.RecordBatch{scriptedBatch(0, 1, 0, "a", "b")}, end: 5, fetchErr: test.fetchErr}
			got := broker.start(t).run(strings.Fields("consume t " + test.flags)...)
			got.fails(exitFailure, `partition 0 of topic "t"`, "offset 2", test.want)
			if got.stdout != "a\nb\n" {
				t.Errorf("printed %q before the failure", got.stdout)
			}
		})
	}
}
