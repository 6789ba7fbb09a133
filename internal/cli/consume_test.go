package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

// trim deletes the records of partition 0 of topic "t" before offset.
func (s shell) trim(offset int64) {
	s.t.Helper()
	s.run("topic", "trim", "t", "-p", "0", "--before", fmt.Sprint(offset)).ok()
}

func TestConsumeFromEachKindOfPosition(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1), klammtest.WithConfig("log.retention.ms", "-1"))
	for n := range 5 {
		sh.pipe(fmt.Sprintf(`{"value":"%d","timestamp":"202%d-01-01T00:00:00Z"}`, n, n), "produce", "t", "--json").ok()
	}
	sh.pipe("5\n", "produce", "t").ok()
	sh.trim(2)

	for from, first := range map[string]int{
		"start": 2, "2": 2, "4": 4, "6": 6, "-1": 5, "-100": 2, "1d": 5,
		"2019-01-01T00:00:00Z": 2, "2022-06-01T00:00:00Z": 3, "2023-01-01T00:00:00Z": 3, "2200-01-01T00:00:00Z": 6,
	} {
		sh.run("consume", "t", "--from", from).prints(numberLines(first, 5))
	}
	sh.run("consume", "t", "--from", "3", "-n", "1", "--meta").prints("t\t0\t3\t2023-01-01T00:00:00.000Z\t3\n")
	for _, from := range []string{"1", "7"} {
		sh.run("consume", "t", "--from", from).fails(exitFailure, "offset "+from+" is outside", "starts at 2 and ends at 6")
	}

	sh.trim(6)
	sh.run("consume", "t").prints("")
}

func TestConsumeSeveralTopicsWithEmptyPartitions(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("a", 3), klammtest.WithTopic("b", 2), klammtest.WithTopic("empty", 2))
	sh.pipe("1\n2\n", "produce", "a", "-p", "0").ok()
	sh.pipe("3\n", "produce", "a", "-p", "2").ok()
	sh.pipe("4\n", "produce", "b", "-p", "1").ok()
	for flags, want := range map[string]string{
		"a b empty": "1 2 3 4", "a b --committed": "1 2 3 4", "a -p 0,1 -p 0": "1 2", "a --from -1": "2 3", "empty": "",
	} {
		got := strings.Fields(sh.run(strings.Fields("consume " + flags)...).ok())
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("consume %s: got %q, want %q", flags, got, want)
		}
	}
	sh.run("consume", "a", "b", "-p", "2").fails(exitFailure, `topic "b" has no partition 2`)
	sh.run("consume", "a", "--from", "2").fails(exitFailure, "--partition")
}

func TestConsumeStopsAtTheEndAsItStoodAtLaunch(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.pipe(numberLines(1, 200_000), "produce", "t").ok()
	consumer := sh.start("consume", "t")
	consumer.expect("1") // It now waits for the pipe, with fetches still to make.
	sh.pipe("late\n", "produce", "t").ok()
	consumer.wait().prints(numberLines(2, 200_000))
}

func TestFollowTakesUpNewPartitions(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.pipe("old\nlast\n", "produce", "t").ok()
	consumer := sh.start("consume", "t", "--follow", "--from", "-1")
	consumer.expect("last")
	sh.run("topic", "alter", "t", "-p", "2").ok()
	sh.pipe("new\n", "produce", "t", "-p", "1").ok()
	consumer.expect("new")
	consumer.interrupt()
	consumer.wait().prints("")
}

func TestFollowEndsWhenTheTopicIsDeleted(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.pipe("a\n", "produce", "t").ok()
	consumer := sh.start("consume", "t", "--follow")
	consumer.expect("a")
	sh.run("topic", "delete", "t").ok()
	consumer.wait().fails(exitFailure, `topic "t" was deleted`)
}
