package node_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/storage/tier"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

func TestObjectsThatOnlyLostMetadataKnewAreKept(t *testing.T) {
	for name, recovered := range map[string]bool{"after a recovery": true, "after a bare restore": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, store := tn.NewCluster(t, []string{tn.Combined}, "klamm.tier.url=s3://bucket", "remote.log.manager.task.interval.ms=1000"), objectstest.New()
				n := c.Node(1)
				n.Objects = store
				c.Start(n)
				freeze := func(value string) {
					end := n.Write("t", 0, value) + 1
					tn.Eventually(t, "the upload", func() bool { return n.Replica("t").Status().LocalStart == end })
				}
				n.Create("t", 1, "remote.storage.enable=true", "local.retention.ms=1000")
				freeze("a")
				first := n.Image().TierID()
				n.Restart()
				tn.Equal(t, "the tier id after a restart", n.Image().TierID(), first)
				version := n.Image().Version
				n.Stop()

				// The metadata knows nothing of this topic, and soon grows past its first object.
				plant := func(version uint64) string {
					name := tier.ObjectName(first, metadata.PartitionKey{Topic: metadata.ID{1}}, &metadata.TieredSegment{Version: version}) + tier.LogSuffix
					store.Set(name, []byte("lost"))
					return name
				}
				lost := []string{plant(version)}
				if recovered {
					must(t, quorum.ForceSoleVoter(n.Disk.Mount(), dataDir+"/"+metadata.LogName))
				} else {
					lost = append(lost, plant(version+10))
				}
				c.Start(n)
				freeze("b")
				tn.Equal(t, "a new tier id", n.Image().TierID() != first, true)
				tn.Equal(t, "the records", slices.Concat(n.Read("t", 0, 0)[:1], n.Read("t", 0, 1)), []string{"a", "b"})
				n.Delete("t")
				time.Sleep(time.Minute)
				n.Restart()
				time.Sleep(time.Minute)
				tn.Equal(t, "the objects", store.Names(), slices.Sorted(slices.Values(lost)))
			})
		})
	}
}
