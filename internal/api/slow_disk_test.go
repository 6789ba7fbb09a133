package api_test

import (
	"path"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// slowDown makes each operation of a kind on files with an extension take a while.
func slowDown(n *tn.Node, kind simdisk.OpKind, ext string, by time.Duration) {
	n.Disk.SetHook(func(op simdisk.Op) error {
		if op.Kind == kind && path.Ext(op.Path) == ext {
			time.Sleep(by)
		}
		return nil
	})
}

func TestDeleteRecordsStopsAtItsTimeOut(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, "a", "b", "c")
		req := tn.DeleteRecords("t", 1)
		req.TimeoutMillis = 1000
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.DeleteRecordsRequestTopicPartition{Offset: 2})
		slowDown(n, simdisk.OpSync, ".marks", 2*time.Second)
		results := tn.Do[*kmsg.DeleteRecordsResponse](n.Client(), req).Topics[0].Partitions
		n.Disk.SetHook(nil)
		tn.Code(t, "the first", results[0].ErrorCode, nil)
		tn.Code(t, "the second", results[1].ErrorCode, kerr.RequestTimedOut)
		tn.Equal(t, "starts", []int64{results[0].LowWatermark, results[1].LowWatermark}, []int64{1, -1})
	})
}
