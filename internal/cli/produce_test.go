package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

// numberLines returns the numbers from first to last, one a line.
func numberLines(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}

func TestProducedLinesComeBack(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	lines := numberLines(1, 100_000) + "\n" + strings.Repeat("long", 200_000) + "\n\x00\xff"
	sh.pipe(lines, "produce", "created-on-use").prints("")
	sh.run("consume", "created-on-use").prints(lines + "\n")
}

func TestProduceWithEachCodecAndAcks(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	lines := numberLines(1, 1000)
	for codec, acks := range map[string]string{"none": "0", "gzip": "1", "snappy": "all", "lz4": "-1", "zstd": "all"} {
		sh.pipe(lines, "produce", codec, "--compression", codec, "--acks", acks).ok()
		sh.run("consume", codec, "--follow", "-n", "1000").prints(lines) // Only acks=all waits until they can be read.
	}
}

func TestProduceKeysAndHeaders(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1), klammtest.WithTopic("wide", 10))
	sh.pipe("a\t1\t2\r\n\n\t\n", "produce", "t", "--key-separator", `\t`, "-H", "h=x=y,z", "-H", "h=").ok()
	sh.pipe("v\n", "produce", "t", "-k", "fixed").ok()
	sh.run("consume", "t", "--headers", "--key-separator", "|").prints("h=x=y,z,h=\ta|1\t2\nh=x=y,z,h=\t|\n\tfixed|v\n")

	// Murmur2 of "abc" is 479470107, as in Kafka's clients.
	sh.pipe("v\n", "produce", "wide", "-k", "abc").ok()
	sh.run("consume", "wide", "-p", "7").prints("v\n")
	sh.pipe("v\n", "produce", "wide", "-p", "10").fails(exitFailure, "no partition 10, only 0 to 9")
}

func TestJSONLinesRoundTripThroughATopic(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 2), klammtest.WithTopic("narrow", 1), klammtest.WithConfig("log.retention.ms", "-1"))
	lines := `{"topic":"t","partition":1,"offset":0,"timestamp":1700000000123,"key":null,"value":"","headers":[]}
{"topic":"t","partition":1,"offset":1,"timestamp":0,"key":"","value":null,"headers":[{"key":"h","value":null},{"key":"h","value":""}]}
{"topic":"t","partition":1,"offset":2,"timestamp":-1,"key":{"base64":"/wA="},"value":"é\r\n\u0000\u001b\"","headers":[{"key":"","value":{"base64":"wyg="}}]}
`
	sh.pipe(lines, "produce", "t", "--json").ok()
	sh.run("consume", "t", "--json").prints(lines)

	sh.pipe(lines, "produce", "narrow", "--json").fails(exitFailure, "line 1", "no partition 1", "--repartition")
	sh.pipe(lines, "produce", "narrow", "--json", "--repartition").ok()
	sh.run("consume", "narrow", "--json").prints(strings.ReplaceAll(lines, `"t","partition":1`, `"narrow","partition":0`))
}

func TestProduceStopsAtTheFirstBadLine(t *testing.T) {
	t.Parallel()
	keyed := strings.Repeat(`{"key":"k","value":"v"}`+"\n", 40)
	tests := map[string]struct {
		config, flag, input, stored, want string
	}{
		"no separator":    {"retention.ms=-1", "--key-separator=:", "a:1\n\nb\nc:3\n", "1\n", `line 3: no key separator ":"`},
		"bad JSON":        {"retention.ms=-1", "--json", keyed + "{oops}\n" + keyed, strings.Repeat("v\n", 40), "line 41: not valid JSON"},
		"too large":       {"max.message.bytes=1000", "--acks=all", numberLines(1, 500) + strings.Repeat("x", 2000) + "\nafter\n", numberLines(1, 500), "line 501: refused"},
		"far too large":   {"retention.ms=-1", "--acks=1", "a\n" + strings.Repeat("x", 2<<20) + "\nafter\n", "a\n", "max.message.bytes"},
		"no key":          {"cleanup.policy=compact", "--json", keyed + `{"value":"x"}` + "\n" + keyed, strings.Repeat("v\n", 40), "line 41: refused: the record has no key"},
		"from the future": {"message.timestamp.after.max.ms=1000", "--json", keyed + `{"value":"x","timestamp":"2200-01-01T00:00:00Z"}`, strings.Repeat("v\n", 40), "line 41: refused: the timestamp 2200"},
	}
	brokers := startShell(t).brokers
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh, topic := shell{t, brokers}, strings.ReplaceAll(name, " ", "-")
			sh.run("topic", "create", topic, "-c", test.config).ok()
			sh.pipe(test.input, "produce", topic, test.flag).fails(exitFailure, test.want)
			sh.run("consume", topic, "--follow", "-n", fmt.Sprint(strings.Count(test.stored, "\n"))).ok()
			sh.run("consume", topic).prints(test.stored)
		})
	}
}

func TestProduceWithoutAutoCreation(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithConfig("auto.create.topics.enable", "false"))
	sh.pipe("a\n", "produce", "x").fails(exitFailure, `topic "x" does not exist`, "klamm topic create x")
}

func TestProduceSendsFromASlowPipeAndStopsCleanly(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	consumer, producer := sh.start("consume", "t", "--follow"), sh.start("produce", "t")
	producer.send("one\ntw")
	consumer.expect("one")
	producer.send("o\nthr")
	producer.send("e") // The pipe takes this only once the reader has passed on what came before.
	producer.interrupt()
	producer.wait().fails(exitFailure, "written up to line 2")
	consumer.expect("two")
	sh.run("consume", "t").prints("one\ntwo\n")
}
