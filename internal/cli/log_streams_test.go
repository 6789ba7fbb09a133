package cli

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
)

func TestLogDumpDecodesStreamsGroups(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	node := f.start(1, roleBroker+","+roleController, "offsets.topic.num.partitions=1", "group.streams.initial.rebalance.delay.ms=0")
	ready(node)
	sh := f.shell(1)
	sh.run("topic", "create", "t", "-p", "2").ok()
	client := sh.connect().client.Broker(1)                      // The client does not route this request.
	sh.run("group", "reset", "other", "t", "--to", "start").ok() // Makes the offsets topic.
	beat := func(req *kmsg.StreamsGroupHeartbeatRequest) {
		req.Group, req.MemberID = "app", "m\x1b"
		if err := admin.Retry(t.Context(), func() error {
			resp, err := req.RequestWith(t.Context(), client)
			if err != nil {
				return err
			}
			return admin.Refused(resp.ErrorCode, resp.ErrorMessage)
		}); err != nil {
			t.Fatal(err)
		}
	}
	none := []kmsg.TaskIDs{}
	beat(&kmsg.StreamsGroupHeartbeatRequest{
		RebalanceTimeoutMillis: 9000, ProcessID: new("p"), ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"t"}}}},
	})
	beat(&kmsg.StreamsGroupHeartbeatRequest{MemberEpoch: -1, RebalanceTimeoutMillis: -1})
	node.stop()

	dir := filepath.Join(f.dataDir(1), admin.OffsetsTopic+"-0")
	execute(t, nil, "log", "dump", "--records", dir).shows(
		`streams-member group="app" member="m\x1b" client="klamm"`, `process="p"`, `streams-topology group="app" epoch=0 topics="t"`,
		`streams-group group="app" epoch=`, `streams-target-epoch group="app" epoch=`, `streams-target group="app" member="m\x1b" active="0_0,0_1"`,
		`streams-assignment group="app" member="m\x1b" epoch=`, `streams-member group="app" member="m\x1b" deleted`,
	).ok()
	execute(t, nil, "log", "dump", "--records", "--json", dir).shows(`"type":"streams-assignment"`, `"active":["0_0","0_1"]`).ok()
	if cut := parseStreamsRecord(record.Record{Key: []byte("\x00\x17\x00\x01g"), Value: []byte{0, 0, 0, 0, 0, 1, 9}}); cut != nil {
		t.Errorf("a topology that is cut short was decoded as %s", cut)
	}
}
