package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
)

func TestLogDumpDecodesTheOffsetsTopic(t *testing.T) {
	offsetKey := (&kmsg.OffsetCommitKey{Version: 1, Group: "g\x1b", Topic: "t", Partition: 2}).AppendTo(nil)
	offset := (&kmsg.OffsetCommitValue{Version: 4, Offset: 42, LeaderEpoch: 3, Metadata: "m", CommitTimestamp: 7}).AppendTo(nil)
	groupKey := (&kmsg.GroupMetadataKey{Version: 2, Group: "g"}).AppendTo(nil)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{0, 2}}}}
	group := (&kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: "consumer", Generation: 5, Protocol: new("range"), Leader: new("a"),
		Members: []kmsg.GroupMetadataValueMember{{MemberID: "a", InstanceID: new("i"), ClientID: "c", ClientHost: "/h", Assignment: assignment.AppendTo(nil)}},
	}).AppendTo(nil)
	segment := dumpTestBatch(t, 0, record.BuildOptions{},
		record.Record{Key: offsetKey, Value: offset}, record.Record{Key: offsetKey},
		record.Record{Key: groupKey, Value: group}, record.Record{Key: groupKey},
		record.Record{Key: []byte{0, 99}, Value: []byte{0, 0}}, record.Record{Key: groupKey, Value: group[:9]}, record.Record{})
	dump := func(topic string, flags ...string) exit {
		dir := filepath.Join(t.TempDir(), topic+"-7")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		writeDumpFile(t, filepath.Join(dir, "0.log"), segment)
		return execute(t, nil, append([]string{"log", "dump", "--records", dir}, flags...)...)
	}

	dump(admin.OffsetsTopic).shows(
		`group="g\x1b" topic="t" partition=2 committed=42 leader-epoch=3 metadata="m"`, `partition=2 deleted`,
		`group="g" generation=5 protocol-type="consumer" assignor="range" leader="a" members=1 member="a" instance="i" client="c" host="/h" assignment="t:0,2"`,
		`group="g" deleted`, `key="\x00c" value="\x00\x00"`, `key="\x00\x02\x00\x01g" value="\x00\x03`, `key=null value=null`,
	).ok()
	dump(admin.OffsetsTopic, "--json").shows(
		`"topic":"t","partition":2,"offset":{"committed":42,"leader_epoch":3,"metadata":"m","timestamp":7}}`,
		`"assignment":{"t":[0,2]}`, `"decoded":{"type":"group","group":"g"}`,
	).ok()
	if out := dump(admin.OffsetsTopic + "-copy").ok(); strings.Contains(out, "group=") {
		t.Errorf("another topic was decoded:\n%s", out)
	}
}
