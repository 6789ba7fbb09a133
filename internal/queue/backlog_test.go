package queue_test

import (
	"testing"
	"time"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestABacklogIsReportedAfterTheLastConsumerHasGone(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, "a", "b", "c")
		a := r.sharer("a", 0)
		a.Take()
		tn.Equal(t, "accepting above the start", a.Ack(1, 1, tn.Accept), "")
		a.Request.ShareSessionEpoch = -1
		a.Take()
		time.Sleep(2 * time.Minute)
		tn.Equal(t, "open partitions", r.Metric("klamm_queue_partitions"), 0)
		r.Write("t", 0, "d")
		tn.Equal(t, "backlog", r.Metric("klamm_group_lag_records"), 3)
	})
}
