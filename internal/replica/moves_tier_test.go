package replica_test

import (
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestATieredReplicaChangesDirectoriesWithItsOrigin(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		sequenced := tn.Produce("t", 0, -1, tn.Sequenced(7, 0, 0, "a"))
		c.Node(1).Client().Produce(sequenced)
		c.freeze(1, "b")
		reassign(t, c.Node(1), "t", 2)
		n := c.AwaitISR("t", 2)
		time.Sleep(time.Second)
		for _, dir := range []string{"/b", "/c"} {
			tn.Code(t, "the move", moveTo(n, "t", dir), nil)
			awaitPlace(t, n, "t", dir)
		}
		_, err := disk.ReadFile(n.Disk.Mount(), "/c/t-0/klamm.origin")
		tn.Equal(t, "reading the origin", err, nil)
		n.Kill()
		c.Start(n)
		tn.Equal(t, "the offset of a repeated batch", c.AwaitISR("t", 2).Client().Produce(sequenced).BaseOffset, 0)
		n.Write("t", 0, "c")
		tn.Code(t, "the move of a segment to upload", moveTo(n, "t", "/b"), nil)
		awaitPlace(t, n, "t", "/b")
		c.freeze(2, "d")
		tn.Equal(t, "the records", readOn(t, n, 0), "abcd")
	}, threeDirs)
}
