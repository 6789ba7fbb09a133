package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

func (s shell) group(name string) admin.GroupDescription {
	s.t.Helper()
	return decodeOutput[[]admin.GroupDescription](s.run("group", "describe", name, "--json"))[0]
}

// hasOffsets checks a group's offsets, written as in "t:0=5 t:1=0".
func (s shell) hasOffsets(group, want string) {
	s.t.Helper()
	var got []string
	for _, p := range s.group(group).Partitions {
		got = append(got, fmt.Sprintf("%s:%d=%s", p.Topic, p.Partition, optionalCell(p.Committed)))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("group %s has the offsets %q, want %q", group, got, want)
	}
}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range []string{admin.ClassicGroup, admin.ConsumerGroup} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

func TestGroupLifeCycle(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		sh := startShell(t, klammtest.WithTopic("t", 2), klammtest.WithTopic("old", 1))
		sh.run("group", "list", "--json").prints("[]\n")
		sh.pipe("a\nb\n", "produce", "old").ok()
		sh.run("group", "reset", "g", "old", "--to", "start").notes("Created group g")
		sh.pipe("x\n", "produce", "t", "-p", "1").ok()
		member := sh.start("consume", "t", "-f", "-g", "g", "--group-protocol", protocol)
		member.expect("x")
		sh.pipe("y\n", "produce", "t", "-p", "0").ok()
		member.expect("y") // So x is committed.

		d := sh.group("g")
		if d.Type != protocol || len(d.Members) != 1 || assignmentCell(d.Members[0].Assignment) != "t:0,1" {
			t.Fatalf("the group is %+v", d)
		}
		sh.run("group", "describe", "g").shows("State: Stable", "t:0,1", "old 0 0 2 2 -", "t 1 1 1 0 "+d.Members[0].Member)
		sh.run("group", "list", "--state", "STABLE", "--type", protocol, "-t", "old").shows("g " + protocol + " Stable 1")
		for _, filter := range []string{"--state=empty", "--type=share", "--topic=other"} {
			sh.run("group", "list", filter, "--json").prints("[]\n")
		}
		sh.run("group", "reset", "g", "--to", "start").fails(exitFailure, "while it has members", "group describe g")
		sh.run("group", "reset", "g", "--to", "start", "--dry-run").notes("has 1 member").shows("t 1 1 0 1")
		sh.run("group", "delete", "g").fails(exitFailure, "while it has members")
		sh.run("group", "delete", "g", "-t", "t").fails(exitFailure, "subscribed")
		sh.run("group", "delete", "g", "-t", "old").prints("Deleted the offsets of group g in topic old.\n")
		sh.run("group", "delete", "g", "-t", "old").fails(exitFailure, "no offsets in topic")
		sh.run("group", "delete", "g", "-t", "old", "--if-exists").prints("Group g has no offsets in topic old.\n")

		member.stop().ok()
		sh.hasOffsets("g", "t:0=1 t:1=1")
		sh.run("group", "reset", "g", "--shift", "-1").ok()
		sh.run("group", "list").shows("g " + protocol + " Empty 0 2")
		sh.run("group", "describe", "nope", "g").shows("Group: g").fails(exitFailure, `group "nope" does not exist`)
		sh.run("group", "delete", "nope", "g").shows("Deleted group g.").fails(exitFailure, `group "nope" does not exist`)
		sh.run("group", "delete", "g", "--if-exists", "--json").shows(`"status": "missing"`).ok()

		sh.run("topic", "list", "--internal").shows(admin.OffsetsTopic)
		if listed := sh.run("topic", "list").ok(); strings.Contains(listed, admin.OffsetsTopic) {
			t.Errorf("an internal topic is listed:\n%s", listed)
		}
	})
}

func TestGroupDescribeMarksTheClassicMemberOfAMixedGroup(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("a", 1), klammtest.WithTopic("b", 1))
	for _, member := range [][2]string{{"a", admin.ConsumerGroup}, {"b", admin.ClassicGroup}} {
		sh.pipe("x\n", "produce", member[0]).ok()
		sh.start("consume", member[0], "-f", "-g", "g", "--group-protocol", member[1]).expect("x")
	}
	sh.run("group", "describe", "g").shows("Type: consumer", "- klamm /127.0.0.1 a:0", "classic klamm /127.0.0.1 b:0").ok()
}

func TestGroupResetGoesToEachKindOfPosition(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1), klammtest.WithConfig("log.retention.ms", "-1"))
	for n := range 6 {
		sh.pipe(fmt.Sprintf(`{"value":"%d","timestamp":"201%d-01-01T00:00:00Z"}`, n, n), "produce", "t", "--json").ok()
	}
	sh.trim(2)
	for _, step := range []struct {
		flag    string
		want    int64
		clamped string
	}{
		{"--to=start", 2, ""}, {"--to=end", 6, ""}, {"--to=3", 3, ""}, {"--to=0", 2, "start"}, {"--to=7", 6, "end"},
		{"--to=-1", 5, ""}, {"--to=-100", 2, "start"}, {"--to=2013-06-01T00:00:00Z", 4, ""}, {"--to=1h", 6, ""},
		{"--shift=-3", 3, ""}, {"--shift=1", 4, ""}, {"--shift=9223372036854775807", 6, "end"}, {"--shift=-9223372036854775808", 2, "start"},
	} {
		got := decodeOutput[[]admin.OffsetMove](sh.run("group", "reset", "g", "t", step.flag, "--json"))
		if len(got) != 1 || got[0].New != step.want || got[0].Clamped != step.clamped || got[0].Lag != 6-step.want {
			t.Errorf("%s gave %+v, want %d %s", step.flag, got, step.want, step.clamped)
		}
		sh.hasOffsets("g", fmt.Sprintf("t:0=%d", step.want))
	}
	sh.run("group", "reset", "g", "--to", "9", "--dry-run").notes("nothing was changed").shows("t 0 2 6 0 clamped to the end")
	sh.hasOffsets("g", "t:0=2")
}

func TestGroupResetTouchesOnlyWhatIsNamed(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("a", 2), klammtest.WithTopic("b", 1))
	for _, where := range []string{"a -p 0", "a -p 1", "b"} {
		sh.pipe("1\n2\n3\n", strings.Fields("produce "+where)...).ok()
	}
	sh.run("group", "reset", "g", "a", "--to", "end", "--dry-run").notes("would be created")
	sh.run("group", "reset", "g", "--to", "end").fails(exitFailure, "does not exist")
	sh.run("group", "reset", "g", "a", "nope", "--to", "end").fails(exitFailure, `topic "nope" does not exist`)
	sh.run("group", "reset", "g", "a", "b", "-p", "1", "--to", "end").fails(exitFailure, "no partition 1")

	sh.run("group", "reset", "g", "a", "-p", "1", "--to", "1").notes("Created group")
	sh.run("group", "reset", "g", "--shift", "1").notes("left out 1 partition")
	sh.run("group", "reset", "g", "b", "--shift", "1").fails(exitFailure, "no offsets there")
	sh.run("group", "reset", "g", "b", "--to", "end").ok()
	sh.hasOffsets("g", "a:1=2 b:0=3")
	sh.run("group", "reset", "g", "--to", "start").ok()
	sh.hasOffsets("g", "a:0=0 a:1=0 b:0=0")
}

func TestGroupConfig(t *testing.T) {
	t.Parallel()
	const key = "consumer.session.timeout.ms"
	_, sh := startNodes(t, 3)
	sh.run("group", "config", "g").shows(key + " 45000 broker")
	sh.run("group", "config", "g", "-c", key+"=50000").shows(key + " 50000 group")
	sh.run("group", "config", "g", "-c", key+"=1").fails(exitFailure, key, "45000")
	sh.run("group", "config", "g", "--delete-config", "nope").fails(exitFailure, `no setting "nope"`)
	sh.run("group", "config", "other").shows(key + " 45000 broker")
	sh.run("group", "config", "g", "--delete-config", key).shows(key + " 45000 broker")
}

func TestGroupOutlastsItsCoordinatorAndAdmitsAnUnknownLag(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 3)
	sh.run("topic", "create", "t", "-p", "3", "-r", "1").ok()
	sh.run("group", "reset", "g", "t", "--to", "start").ok()
	old := sh.group("g").Coordinator
	// This connection has learnt of the coordinator before it stops.
	early := shell{t, c.Addrs()[old%3]}.connect()
	ctx, cancel := context.WithTimeout(t.Context(), defaultTimeout)
	defer cancel()
	before := early.Groups(ctx, "g")[0]
	c.Stop(old)
	if after := early.Groups(ctx, "g")[0]; before.Coordinator != old || after.Err != nil || after.Coordinator == old {
		t.Errorf("the group was %+v, and is %+v", before, after)
	}
	sh.run("group", "describe", "g").notes("unknown").shows("Lag: -", "0 - - -", "0 0 0 -")
	sh.hasOffsets("g", "t:0=0 t:1=0 t:2=0")
}

func TestGroupCommandLinesThatAreWrong(t *testing.T) {
	t.Parallel()
	for line, phrase := range map[string]string{
		"group describe":                        "name a group",
		"group delete g g":                      "named twice",
		"group delete g --topic=":               "--topic is empty",
		"group list --state stale":              "Stable",
		"group list --type new":                 "classic",
		"group reset g":                         "--to or --shift",
		"group reset g --to 1 --shift 1":        "cannot be used together",
		"group reset g --to yesterday":          "--to takes",
		"group reset g -p 0 --to 1":             "needs a topic",
		"group config g a=b":                    "-c key=value",
		"consume t --group=":                    "--group is empty",
		"consume t -g g -p 0":                   "the group decides",
		"consume t -g g --group-protocol newer": "classic or consumer",
		"consume t --group-protocol consumer":   "needs --group",
	} {
		// Without brokers, a line that passed would fail on those instead.
		shell{t, ""}.run(strings.Fields(line)...).fails(exitUsage, phrase)
	}
}
