package cli

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

func startShell(t *testing.T, options ...klammtest.Option) shell {
	t.Helper()
	return shell{t, strings.Join(klammtest.Start(t, options...).Addrs(), ",")}
}

func (s shell) describe(topic string) topicDescription {
	s.t.Helper()
	return decodeOutput[[]topicDescription](s.run("topic", "describe", topic, "--json"))[0]
}

func TestTopicLifeCycle(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	sh.run("topic", "list", "--json").prints("[]\n")
	sh.run("topic", "create", "orders", "audit", "-p", "2", "-r", "1", "-c", "cleanup.policy=compact,delete", "-c", "retention.ms=3600000").
		prints("Created topic orders.\nCreated topic audit.\n")
	sh.run("topic", "list").prints("TOPIC   PARTITIONS  REPLICAS\naudit   2           1\norders  2           1\n")

	sh.pipe("a\nb\n", "produce", "orders", "-k", "k", "-p", "1").ok()
	sh.run("topic", "describe", "orders").prints(`Topic:  orders
ID:     ` + sh.describe("orders").ID + `

PARTITION  LEADER  REPLICAS  ISR  START  END
0          1       1         1    0      0
1          1       1         1    0      2

SETTING         VALUE
cleanup.policy  compact,delete
retention.ms    3600000
`)

	for range 2 {
		sh.run("topic", "alter", "orders", "-p", "3", "-c", "retention.bytes=1000000", "--delete-config", "retention.ms").
			prints("Altered topic orders.\n")
	}
	got := sh.describe("orders")
	want := map[string]*string{"cleanup.policy": new("compact,delete"), "retention.bytes": new("1000000")}
	if len(got.Partitions) != 3 || !reflect.DeepEqual(got.Configs, want) {
		t.Errorf("after alter: %+v", got)
	}
	if all := sh.run("topic", "describe", "orders", "--all-configs").ok(); !strings.Contains(all, "segment.bytes") {
		t.Errorf("--all-configs shows no defaults:\n%s", all)
	}

	sh.run("topic", "delete", "orders", "audit").prints("Deleted topic orders.\nDeleted topic audit.\n")
	sh.run("topic", "list", "--json").prints("[]\n")
}

func TestMissingTopicsAreSaidToBeMissing(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	for _, line := range []string{"topic describe x", "topic delete x", "topic alter x -p 2", "topic alter x -c retention.ms=1", "consume x", "consume x -f"} {
		sh.run(strings.Fields(line)...).fails(exitFailure, `topic "x" does not exist`)
	}
	sh.run("topic", "delete", "x", "--if-exists").prints("Topic x does not exist.\n")
	sh.run("topic", "alter", "x", "-p", "2", "--if-exists").prints("Topic x does not exist.\n")
	sh.run("topic", "list", "--json").prints("[]\n")
}

func TestOneRefusedTopicDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("old", 1))
	got := sh.run("topic", "create", "old", "new")
	got.fails(exitFailure, `"old"`, "TOPIC_ALREADY_EXISTS", "--if-not-exists")
	if got.stdout != "Created topic new.\n" {
		t.Errorf("printed %q", got.stdout)
	}
	outcomes := decodeOutput[[]topicOutcome](sh.run("topic", "create", "old", "newer", "--if-not-exists", "--json"))
	if want := []topicOutcome{{"old", topicExists, ""}, {"newer", topicCreated, ""}}; !slices.Equal(outcomes, want) {
		t.Errorf("got %+v, want %+v", outcomes, want)
	}
}

func TestRefusalsShowTheBrokersWords(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 2))
	sh.run("topic", "create", "x", "-c", "retention.ms=soon").fails(exitFailure, "retention.ms", "soon", "INVALID_CONFIG")
	sh.run("topic", "create", "x", "-r", "3").fails(exitFailure, "INVALID_REPLICATION_FACTOR")
	got := sh.run("topic", "create", "a\x1b[2J")
	if got.fails(exitFailure, "INVALID_TOPIC_EXCEPTION"); strings.Contains(got.stderr, "\x1b") {
		t.Errorf("an escape sequence reached the terminal: %q", got.stderr)
	}

	sh.run("topic", "alter", "t", "-p", "1", "-c", "retention.ms=5").fails(exitFailure, "INVALID_PARTITIONS")
	sh.run("topic", "alter", "t", "-p", "3", "-c", "retention.ms=soon").fails(exitFailure, "INVALID_CONFIG")
	sh.run("topic", "alter", "t", "-p", "3", "--delete-config", "retention.mss").fails(exitFailure, `no setting "retention.mss"`)
	if after := sh.describe("t"); len(after.Partitions) != 2 || len(after.Configs) != 0 {
		t.Errorf("a refused alter changed the topic: %+v", after)
	}
}
