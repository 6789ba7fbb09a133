//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
)

// A write that comes between the leader's death and the next rebalance waits for the new leader.
func TestConnectWriteOutlastsTheLeader(t *testing.T) {
	brokers, input := startNode(t), writeFile(t, "one\n")
	properties := "session.timeout.ms=3000\nklamm.file.roots=" + filepath.Dir(input)
	leader := startDistributed(t, brokers, properties)
	follower := startDistributed(t, brokers, properties)
	source := map[string]string{"connector.class": "FileStreamSource", "file": input, "topic": "lines"}
	follower.run(t, "before", 1, source)

	leader.kill()
	follower.run(t, "after", 1, source)
	follower.await(t, func() error {
		var status connectStatus
		err := follower.try(t, http.MethodGet, "/connectors/before/status", nil, &status)
		if err == nil && (len(status.Tasks) != 1 || status.Tasks[0] != connectState{State: "RUNNING", Worker: follower.id}) {
			err = fmt.Errorf("the task has not moved: %+v", status)
		}
		return err
	})
	follower.stopCleanly(t)
}
