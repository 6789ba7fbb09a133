package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

func (s shell) reassign(args ...string) exit {
	return s.run(append([]string{"partition", "reassign"}, args...)...)
}

func (s shell) replicasAre(want ...string) {
	s.t.Helper()
	var got []string
	for _, p := range s.describe("t").Partitions {
		got = append(got, brokersCell(p.Replicas))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the replicas are %q, want %q", got, want)
	}
}

// throttleIs checks the throttle's settings on topic t and on broker 3.
func (s shell) throttleIs(want string) {
	s.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(s.brokers, ",")...))
	if err != nil {
		s.t.Fatal(err)
	}
	defer client.Close()
	var got []string
	if !settle(s.t.Context(), func() bool {
		topic, _ := kadm.NewClient(client).DescribeTopicConfigs(s.t.Context(), "t")
		broker, _ := kadm.NewClient(client).DescribeBrokerConfigs(s.t.Context(), 3)
		got = nil
		for _, resource := range append(topic, broker...) {
			for _, config := range resource.Configs {
				if strings.Contains(config.Key, "throttled") && strings.HasPrefix(config.Source.String(), "DYNAMIC") {
					got = append(got, strings.Replace(config.Key, ".replication.throttled", "", 1)+"="+config.MaybeValue())
				}
			}
		}
		slices.Sort(got)
		return strings.Join(got, " ") == want
	}) {
		s.t.Errorf("the throttle is %q, want %q", got, want)
	}
}

func TestReassignMovesByFlagsFileAndDrain(t *testing.T) {
	t.Parallel()
	_, sh := startNodes(t, 3, klammtest.WithTopic("t", 2))
	sh.pipe("a\n", "produce", "t", "-p", "0").ok()
	sh.reassign("--drain", "1").fails(exitFailure, "already has a replica of 2 partitions", "add a broker")
	sh.reassign("t", "--to", "1,2", "--wait").notes("Moved 2 partitions.")
	sh.reassign("t", "--to", "1,2").notes("Nothing needs to move.").prints("")

	sh.reassign("--drain", "1", "--dry-run").notes("dry run").prints(`TOPIC  PARTITION  FROM  TO   ADDING  REMOVING
t      0          1,2   3,2  3       1
t      1          1,2   3,2  3       1
`)
	plan := sh.reassign("--drain", "1", "--dry-run", "--json").ok()
	sh.replicasAre("1,2", "1,2")
	sh.pipe(plan, "partition", "reassign", "--file", "-", "--throttle", "10MB").notes("Throttled to 10 MB", "Moved 2", "Removed the throttle.")
	sh.replicasAre("3,2", "3,2")
	sh.throttleIs("")
	sh.reassign("--drain", "2", "--wait").ok()
	sh.reassign("t", "-p", "1", "--to", "2").notes("Started moving 1 partition")
	sh.reassign("--wait").ok()
	sh.replicasAre("3,1", "2")
	sh.run("consume", "t").prints("a\n")

	sh.reassign("nope", "--to", "1").fails(exitFailure, `topic "nope" does not exist`)
	sh.reassign("t", "-p", "2", "--to", "1").fails(exitFailure, "no partition 2, only 0 to 1")
	sh.reassign("t", "--to", "1,7").fails(exitFailure, "broker 7, which is not registered")
	sh.reassign("--drain", "7").fails(exitFailure, "there is no broker 7")
	sh.reassign("--list", "--json").notes("No partition is moving.").shows(`"partitions": []`)
}

func TestASlowMoveIsListedCanceledAndResumed(t *testing.T) {
	t.Parallel()
	_, sh := startNodes(t, 3, klammtest.WithTopic("t", 2))
	sh.reassign("t", "--to", "1,2", "--wait").ok()
	for _, partition := range []string{"0", "1"} {
		sh.pipe(strings.Repeat(strings.Repeat("x", 100_000)+"\n", 25), "produce", "t", "-p", partition).ok()
	}
	waiting := sh.start("partition", "reassign", "t", "--to", "3,2", "--throttle", "1kB")
	waiting.expect("TOPIC  PARTITION  FROM  TO   ADDING  REMOVING")
	waiting.stop().endsWith("interrupted; the moves and any throttle go on")
	sh.throttleIs("follower.rate=1000 follower.replicas=0:3,1:3 leader.rate=1000 leader.replicas=0:1,0:2,1:1,1:2")
	sh.reassign("t", "-p", "1", "--list").prints("TOPIC  PARTITION  FROM  TO   ADDING  REMOVING\nt      1          2,1   3,2  3       1\n")
	sh.run("topic", "describe", "t").shows("ISR ADDING REMOVING", "3,2,1")
	sh.run("cluster", "status").shows("Moving: 2 partitions", "0 under-replicated").ok()
	sh.reassign("--wait", "--timeout", "300ms").endsWith("no progress in 300ms", "2 partitions left")

	sh.reassign("t", "-p", "0", "--cancel").notes("Canceled 1 move.")
	sh.throttleIs("follower.rate=1000 follower.replicas=1:3 leader.rate=1000 leader.replicas=1:1,1:2")
	sh.reassign("--throttle", "1GB").notes("Moved 1 partition.", "Removed the throttle.")
	sh.throttleIs("")
	sh.replicasAre("2,1", "3,2")
}

func TestPartitionCommandsRefuseMixedFlags(t *testing.T) {
	for line, want := range map[string]string{
		"reassign":                         "say what to move",
		"reassign t":                       "say what to move",
		"reassign --to 1":                  "need a topic",
		"reassign t --to 1,1":              "broker 1 is listed twice",
		"reassign t --drain 1":             "take no topic",
		"reassign t 0 --to 1":              "partitions go in -p",
		"reassign --cancel":                "say what to cancel",
		"reassign --all --wait":            "only with --cancel",
		"reassign --list --wait":           "cannot be used together",
		"reassign --drain 1 --file x":      "cannot be used together",
		"reassign --drain 1 --throttle 50": "at least 1kB",
		"elect":                            "name a topic, or use --all",
		"elect t --all":                    "name a topic, or use --all",
		"elect --all -p 1":                 "cannot be used together",
	} {
		// The address is refused too, should a check ever let the command get that far.
		shell{t, "none://"}.run(strings.Fields("partition "+line)...).fails(exitUsage, want)
	}
}
