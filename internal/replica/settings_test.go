package replica_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestChangesOfDurabilityReachWritesUnderWay(t *testing.T) {
	for kind, name := range map[kmsg.ConfigResourceType]string{kmsg.ConfigResourceTypeTopic: "t", kmsg.ConfigResourceTypeBroker: ""} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			syncs := n.HoldSyncs("t")
			c := write(n, -1, tn.Batch("a"))
			c.ExpectSilence(time.Second)
			n.Set(kind, name, "klamm.durability=replicated")
			tn.Equal(t, "offset", c.Produced().BaseOffset, 0)

			n.Set(kind, name, "klamm.durability=fsync")
			c = write(n, -1, tn.Batch("b"))
			c.ExpectSilence(time.Second)
			tn.Equal(t, "end", n.Offset("t", replica.Latest), 1)
			syncs.Release()
			tn.Equal(t, "offset", c.Produced().BaseOffset, 1)
		})
	}
}

func TestChangesOfRetentionTakeEffect(t *testing.T) {
	for _, change := range []*kmsg.IncrementalAlterConfigsRequest{
		tn.Set(kmsg.ConfigResourceTypeTopic, "t", "retention.ms=1000"),
		tn.Set(kmsg.ConfigResourceTypeBroker, "1", "log.retention.ms=1000"),
	} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			n.Write("t", 0, "a", "b")
			time.Sleep(5 * time.Second)
			tn.Equal(t, "start", n.Offset("t", replica.Earliest), 0)
			tn.Do[kmsg.Response](n.Client(), change)
			time.Sleep(2 * time.Second)
			tn.Equal(t, "start and end", []int64{n.Offset("t", replica.Earliest), n.Offset("t", replica.Latest)}, []int64{2, 2})
		}, "log.retention.check.interval.ms=1000")
	}
}

func TestAFullDiskDoesNotWaitForTheRetentionCheck(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1, "internal.segment.bytes=1000")
		value := strings.Repeat("x", 800)
		for range 10 {
			n.Write("t", 0, value)
		}
		time.Sleep(time.Minute) // The first check is over, and the next is minutes away.
		n.Disk.SetCapacity(n.Disk.Used())
		write := func() int16 { return n.Client().Produce(tn.Produce("t", 0, -1, tn.Batch(value))).ErrorCode }
		n.Set(kmsg.ConfigResourceTypeTopic, "t", "retention.bytes=1500")
		time.Sleep(2 * time.Second)
		tn.Equal(t, "start", n.Offset("t", replica.Earliest), 8)
		tn.Code(t, "writing again", write(), nil)
	})
}
