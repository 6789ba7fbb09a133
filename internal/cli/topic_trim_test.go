package cli

import (
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

func TestTopicTrim(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 2), klammtest.WithConfig("log.retention.ms", "-1"))
	trimT := func(args ...string) exit { return sh.run(append([]string{"topic", "trim", "t"}, args...)...) }
	for _, year := range []string{"2020", "2021", "2022", "2023"} {
		sh.pipe(`{"value":"`+year+`","timestamp":"`+year+`-01-01T00:00:00Z"}`+"\n", "produce", "t", "-p", "0", "--json").ok()
	}
	sh.pipe("now\n", "produce", "t", "-p", "1").ok()

	trimT("--before", "end", "--dry-run").shows("t 0 0 4 4", "t 1 0 1 1").notes("Dry run")
	trimT("--before", "2").fails(exitFailure, `partition 1 of topic "t" ends at 1`, "nothing was deleted")
	trimT("--before", "1", "-p", "0").shows("OLD-START NEW-START END t 0 0 1 4").ok()
	trimT("--before", "2021-06-01T00:00:00Z").shows("t 0 1 2 4", "t 1 0 0 1").ok()
	trimT("--before", "1", "-p", "0").shows("t 0 2 2 4").ok() // A script can run twice.
	sh.run("consume", "t", "-p", "0").prints("2022\n2023\n")
	trimT("--before", "-1").shows("t 0 2 3 4", "t 1 0 0 1").ok()
	trimT("--before", "1h").shows("t 0 3 4 4", "t 1 0 0 1").ok()
	sh.run("consume", "t").prints("now\n")
	trimT("--before", "end", "-p", "1", "--json").shows(`[ { "topic": "t", "partition": 1, "old_start": 0, "new_start": 1, "end": 1 } ]`).ok()
	sh.run("consume", "t").prints("")

	trimT().fails(exitUsage, "give --before")
	trimT("u", "--before", "end").fails(exitUsage, "too many")
	trimT("--before", "end", "-p", "2").fails(exitFailure, "no partition 2")
	sh.run("topic", "trim", "u", "--before", "end").fails(exitFailure, "does not exist")
	sh.run("group", "reset", "g", "t", "--to", "end").ok()
	sh.run("topic", "trim", "__consumer_offsets", "--before", "end").fails(exitFailure, "is internal")
	sh.run("topic", "alter", "t", "-c", "cleanup.policy=compact").ok()
	trimT("--before", "end", "--json").shows(`"new_start": null`).fails(exitFailure, "cleanup.policy does not include delete")
}
