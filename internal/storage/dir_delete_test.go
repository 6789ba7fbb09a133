package storage

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
)

func TestAPartitionThatComesBackStartsAfresh(t *testing.T) {
	forSeeds(t, 20, func(n *node, rng *rand.Rand) {
		n.start()
		for range 6 {
			n.fill(5)
			n.sync()
			must(n.t, n.log.MoveStart(2))
			n.log.SaveHighWatermark(4)
			pass(pick(rng, 0, n.broker.Replication.CheckpointInterval))
			must(n.t, n.dir.Delete([]*Log{n.log}))
			n.log = n.dir.NewLog(n.spec(n.ids[0]))
			n.log.BeginEpoch(n.epoch)
			if rng.IntN(2) == 0 {
				n.cutPower()
				n.start()
			}
			equal(n.t, "offsets", n.log.Offsets(), Offsets{})
			equal(n.t, "saved high watermark", n.log.SavedHighWatermark(), 0)
		}
		pass(time.Hour)
		equal(n.t, "directories left", len(n.names(n.path, deletedSuffix)), 0)
		equal(n.t, "errors", len(n.journal.with("ERROR")), 0)
	})
}

// elsewhere is metadata that has one partition, on other brokers.
type elsewhere struct {
	tombstones
	id PartitionID
}

func (e elsewhere) Has(topic metadata.ID, partition int32) bool {
	return e.id.markKey() == markKey{topic, partition}
}

func (e elsewhere) HasName(topic string, partition int32) bool {
	return e.id.Topic == topic && e.id.Partition == partition
}

var _ Tombstones = (*metadata.Image)(nil)

func TestAPartitionPlacedElsewhereLeavesAtTheStart(t *testing.T) {
	for name, strays := range map[string]int{"with its id": 0, "without its id": 1} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			n.fill(3)
			n.stop()
			if strays > 0 {
				n.overwrite(n.file(topicIDName), nil)
			}
			start := func(known PartitionID) error {
				dir, err := OpenDir(n.config())
				must(t, err)
				_, err = dir.Recover(context.Background(), 0, nil, elsewhere{id: known})
				pass(0)
				must(t, dir.Close())
				return err
			}
			wantMessage(t, start(partition("u", 1)), "does not have")
			must(t, start(n.ids[0]))
			equal(t, "directories left", len(n.names(n.path, "-0"))+len(n.names(n.path, deletedSuffix)), 0)
			equal(t, "directories set aside", len(n.names(n.path, straySuffix)), strays)
			n.start()
			equal(t, "offsets when it comes back", n.log.Offsets(), Offsets{})
		})
	}
}
