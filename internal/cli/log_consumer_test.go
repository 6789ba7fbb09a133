package cli

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

func TestLogDumpDecodesConsumerGroups(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	node := f.start(1, bothRoles, "offsets.topic.num.partitions=1")
	ready(node)
	sh := f.shell(1)
	sh.run("topic", "create", "t", "-p", "2").ok()
	sh.run("group", "reset", "other", "t", "--to", "start").ok() // Makes the offsets topic.
	c := sh.connect()
	topics, err := c.Topics(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	for _, req := range []*kmsg.ConsumerGroupHeartbeatRequest{
		{RebalanceTimeoutMillis: 9000, SubscribedTopicNames: []string{"t"}, SubscribedTopicRegex: new("t.*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}},
		{MemberEpoch: -1, RebalanceTimeoutMillis: -1},
	} {
		req.Group, req.MemberID = "g", "m\x1b"
		resp, err := req.RequestWith(t.Context(), c.client)
		if err != nil || resp.ErrorCode != 0 {
			t.Fatal(resp, err)
		}
	}
	node.stop()

	dir, id := filepath.Join(f.dataDir(1), admin.OffsetsTopic+"-0"), metadata.ID(topics["t"].ID).String()
	execute(t, nil, "log", "dump", "--records", dir).shows(
		`consumer-group group="g" epoch=`, `consumer-member group="g" member="m\x1b" client="klamm"`, `regex="t.*" topics="t"`,
		`consumer-regex group="g" regex="t.*" topics="t"`, `consumer-target group="g" member="m\x1b" assigned="`+id+`:0,1"`,
		`consumer-assignment group="g" member="m\x1b" epoch=`, `consumer-member group="g" member="m\x1b" deleted`,
	).ok()
	execute(t, nil, "log", "dump", "--records", "--json", dir).shows(`"type":"consumer-assignment"`, `"assigned":{"`+id+`":[0,1]}`).ok()
	if cut := parseConsumerRecord(record.Record{Key: []byte("\x00\x05\x00\x01g\x00\x01m"), Value: []byte{0, 0, 9}}); cut != nil {
		t.Errorf("a member that is cut short was decoded as %s", cut)
	}
}
