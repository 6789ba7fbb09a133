package storage

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestTheLockKeepsASecondProcessOut(t *testing.T) {
	simulate(t, 1, func(n *node) {
		for _, ending := range endings {
			n.start()
			_, err := OpenDir(n.config())
			wantError(n.t, err, disk.ErrLocked)
			ending.end(n)
		}
	})
}

func TestAClaimLasts(t *testing.T) {
	forSeeds(t, 6, func(n *node, _ *rand.Rand) {
		n.start()
		_, claimed := n.dir.Identity()
		equal(n.t, "claimed", claimed, false)
		want := Identity{ClusterID: "c", NodeID: 3, DirectoryID: n.ids[0].TopicID}
		must(n.t, n.dir.claim(want))
		n.cutPower()
		n.start()
		got, _ := n.dir.Identity()
		equal(n.t, "identity", got, want)
	})
}

func TestAForeignDirectoryIsRefusedUntouched(t *testing.T) {
	for message, file := range map[string][2]string{
		"run a newer release": {identityName, "format.version=6\n"},
		"Apache Kafka":        {kafkaIdentityName, "version=1\n"},
		"is damaged":          {identityName, "format.version=1\nnode.id=x\n"},
	} {
		scenario(t, message, func(t testing.TB, n *node) {
			must(t, disk.MkdirAll(n.mount(), dataDir))
			n.overwrite(filepath.Join(dataDir, file[0]), []byte(file[1]))
			before := n.tree(dataDir)
			wantMessage(t, n.tryStart(), message)
			equal(t, "untouched", maps.Equal(n.tree(dataDir), before), true)
		})
	}
}

func TestUnknownPartitionDataStopsRecoveryUntouched(t *testing.T) {
	for name, forget := range map[string]func(n *node){
		"no such topic":          func(n *node) { n.ids = nil },
		"another id of the name": func(n *node) { n.ids = []PartitionID{partition("t", 2)} },
		"no topic and no id": func(n *node) {
			must(n.t, n.mount().Remove(n.file(topicIDName)))
			n.ids = nil
		},
	} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.ids = append(n.ids, partition("gone", 1))
			n.start()
			n.fill(3)
			_, err := n.logs[1].Append(plain(), time.Now())
			must(t, err)
			n.stop()
			n.deleted = tombstones{n.ids[1]}
			forget(n)
			before := n.tree(dataDir)
			wantMessage(t, n.tryStart(), dataDir+"/t-0 holds a partition")
			first, err := n.dir.firstPartition()
			must(t, err)
			equal(t, "first partition", first, "gone-0")
			pass(time.Hour)
			n.stop()
			equal(t, "untouched", maps.Equal(n.tree(dataDir), before), true)
		})
	}
}

func TestAnOperatorsDirectoriesAreLeftAlone(t *testing.T) {
	simulate(t, 1, func(n *node) {
		for _, name := range []string{"lost+found", "t-0.deleted", "ab.0.deleted"} {
			must(n.t, disk.MkdirAll(n.mount(), filepath.Join(dataDir, name)))
		}
		n.start()
		pass(time.Hour)
		equal(n.t, "names", strings.Join(n.names(dataDir, "d"), " "), "ab.0.deleted lost+found t-0.deleted")
	})
}

func TestDataThatMayBeADeletedTopicsIsSetAside(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		n.stop()
		old := n.contents(n.segment(0))
		must(n.t, n.mount().Remove(n.file(topicIDName)))
		n.deleted, n.ids, n.written = n.ids, []PartitionID{partition("t", 2)}, nil
		n.start()
		n.wantIntact()
		strays := n.names(dataDir, straySuffix)
		equal(n.t, "directories set aside", len(strays), 1)
		equal(n.t, "its segment", string(n.contents(filepath.Join(dataDir, strays[0], segmentName(0, segmentSuffix)))), string(old))
	})
}

func TestADeletionCutShortIsFinishedWhole(t *testing.T) {
	forSeeds(t, 60, func(n *node, rng *rand.Rand) {
		n.ids = []PartitionID{partition(strings.Repeat("t", 249), 1)}
		n.topic.FileDeleteDelay = 0
		n.start()
		n.fill(3)
		n.sync()
		// A slow sync gives the removal every chance to get ahead of it.
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSyncDir {
				time.Sleep(time.Second)
			}
			return nil
		})
		n.sim.CutPowerAfter(1 + rng.IntN(6))
		_ = n.recreate(0)
		pass(time.Minute)
		n.cutPower()
		n.start()
		pass(time.Minute)
		equal(n.t, "offsets", n.log.Offsets(), Offsets{})
		equal(n.t, "names", strings.Join(n.names(dataDir, ""), " "), lockName+" "+marksName)
	})
}

func TestDeletionWorksWhereRenamingNeedsSpace(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		n.failOn(simdisk.OpRename, "", syscall.ENOSPC)
		must(n.t, n.recreate(0))
		equal(n.t, "offset in the new topic", n.add(plain()).BaseOffset, 0)
	})
}

func TestOnlyALiveLogWithAnEpochTakesWrites(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(1)
		deleted := n.log
		must(n.t, n.recreate(0))
		closed, leaderless := n.log, n.dir.NewLog(n.spec(partition("new", 1)))
		_, err := leaderless.Append(plain(), time.Now())
		wantError(n.t, err, kerr.NotLeaderForPartition)
		n.stop()
		for _, l := range []*Log{deleted, closed} {
			_, err = l.Append(plain(), time.Now())
			wantError(n.t, err, kerr.NotLeaderForPartition)
			_, err = readOne(l, 0)
			wantError(n.t, err, kerr.NotLeaderForPartition)
		}
	})
}
