package node_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/storage"
)

const twoDirs = "log.dirs=/a,/b"

func describeDirs(n *tn.Node) []kmsg.DescribeLogDirsResponseDir {
	return tn.Do[*kmsg.DescribeLogDirsResponse](n.Client(), &kmsg.DescribeLogDirsRequest{Version: 5}).Dirs
}

// partitionsIn returns the partitions of the only topic that a directory holds.
func partitionsIn(n *tn.Node, path string) (indexes []int32) {
	for _, dir := range describeDirs(n) {
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				if dir.Dir == path {
					indexes = append(indexes, p.Partition)
				}
			}
		}
	}
	return indexes
}

func breakDir(n *tn.Node, dir string) {
	n.Disk.SetHook(func(op simdisk.Op) error {
		if strings.HasPrefix(op.Path, dir) {
			return syscall.EIO
		}
		return nil
	})
}

func restartWith(t *testing.T, n *tn.Node, between func(disk.FS) error, settings ...string) {
	t.Helper()
	must(t, tryRestart(t, n, between, settings...))
}

func tryRestart(t *testing.T, n *tn.Node, between func(disk.FS) error, settings ...string) error {
	t.Helper()
	if n.Stop(); between != nil {
		n.Disk.SetHook(nil)
		must(t, between(n.Disk.Mount()))
	}
	n.Configure(settings...)
	err := n.TryStart(context.Background())
	time.Sleep(time.Second)
	return err
}

func replaceDir(dir string) func(disk.FS) error {
	return func(fsys disk.FS) error {
		return errors.Join(fsys.RemoveAll(dir), fsys.Mkdir(dir), disk.Replace(fsys, dir+"/"+storage.NewDirMarker, nil))
	}
}

func copyFiles(fsys disk.FS, from, to string, names ...string) error {
	err := disk.MkdirAll(fsys, to)
	for _, name := range names {
		data, readErr := disk.ReadFile(fsys, from+"/"+name)
		err = errors.Join(err, readErr, disk.Replace(fsys, to+"/"+name, data))
	}
	return err
}

func offlinePartitions(n *tn.Node, topic string) (indexes []int32) {
	req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	for _, p := range tn.Do[*kmsg.MetadataResponse](n.Client(), req).Topics[0].Partitions {
		if len(p.OfflineReplicas) > 0 {
			indexes = append(indexes, p.Partition)
		}
	}
	return indexes
}

func TestDirectoriesCanBeAddedReorderedAndRemoved(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("old", 2)
		n.Write("old", 0, "x")
		restartWith(t, n, nil, twoDirs)
		for _, dir := range []string{"/a", "/b"} {
			identity, err := disk.ReadFile(n.Disk.Mount(), dir+"/klamm.properties")
			must(t, err)
			tn.Equal(t, "closed to earlier releases", strings.Contains(string(identity), "format.version=5"), true)
		}
		n.Create("t", 10)
		tn.Equal(t, "replicas in the new directory", len(partitionsIn(n, "/b")), 5)
		restartWith(t, n, nil, "log.dirs=/b,/a")
		tn.Equal(t, "replicas that were never written stay", len(partitionsIn(n, "/b")), 5)
		n.Delete("t")
		restartWith(t, n, nil, "log.dirs=/a")
		tn.Equal(t, "records", n.Read("old", 0, 0), []string{"x"})
		tn.Equal(t, "offset", n.Write("old", 1, "y"), 0)
	}, "log.dirs=/a")
}

func TestADirectoryWithReplicasIsGivenUpOnlyOnTheOperatorsWord(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		n.Write("t", 1, "x")
		refuses := func() {
			t.Helper()
			if err := tryRestart(t, n, nil, "log.dirs=/a"); !strings.Contains(fmt.Sprint(err), "/a/klamm.forget") {
				t.Fatalf("a start without /b gave %v", err)
			}
		}
		refuses()
		refuses()
		restartWith(t, n, nil, twoDirs)
		tn.Equal(t, "offset with the directory back", n.Write("t", 1, "y"), 1)
		restartWith(t, n, func(fsys disk.FS) error {
			return errors.Join(fsys.RemoveAll("/b"), disk.Replace(fsys, "/a/"+storage.ForgetMarker, nil))
		}, "log.dirs=/a")
		tn.Equal(t, "offset after giving it up", n.Write("t", 1, "z"), 0)

		// The word counts once.
		restartWith(t, n, nil, twoDirs)
		n.Create("u", 4)
		refuses()
	}, twoDirs)
}

func TestAReplicaThatCameBackWhileItsDiskWasOfflineIsNotTakenFromThatDisk(t *testing.T) {
	for _, unmounted := range []bool{false, true} {
		tn.RunRoles(t, []string{tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
			c.Create("t", []int32{1, 2})
			one, two := c.Node(1), c.Node(2)
			reassign := func(to int32) {
				req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
				req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{to}}}}}
				tn.Do[*kmsg.AlterPartitionAssignmentsResponse](two.Client(), req)
				tn.Eventually(t, "the reassignment", func() bool { return slices.Equal(c.Partition("t").Replicas, []int32{to}) })
				time.Sleep(time.Second)
			}
			one.Write("t", 0, "x")
			old := one.Replica("t").Dir().Path()
			breakDir(one, old)
			one.Client().Produce(tn.Produce("t", 0, -1, tn.Batch("refused")))
			c.AwaitISR("t", 2).Write("t", 0, "y")
			reassign(2)
			reassign(1)
			if current := one.Replica("t").Dir().Path(); unmounted {
				restartWith(t, one, func(fsys disk.FS) error { return fsys.Rename(current, "/unmounted") })
				tn.Equal(t, "the leader with only the old copy", c.Partition("t").Leader, metadata.NoLeader)
				restartWith(t, one, func(fsys disk.FS) error { return fsys.Rename("/unmounted", current) })
			} else {
				restartWith(t, one, func(disk.FS) error { return nil })
			}
			tn.Equal(t, "the next offset", c.AwaitISR("t", 1).Write("t", 0, "z"), 2)
		}, twoDirs, "metadata.log.dir=/meta", "min.insync.replicas=1")
	}
}

func TestDirectoriesThatDoNotFitStopTheStart(t *testing.T) {
	for want, c := range map[string]struct {
		harm     func(disk.FS) error
		settings string
	}{
		"one is a copy of the other": {func(fsys disk.FS) error { return copyFiles(fsys, "/b", "/c", "klamm.properties") }, "log.dirs=/a,/b,/c"},
		"belongs to node 7": {func(fsys disk.FS) error {
			return errors.Join(fsys.Mkdir("/c"), storage.WriteIdentity(fsys, "/c", storage.Identity{ClusterID: "c", NodeID: 7, DirectoryID: metadata.ID{9}}))
		}, "log.dirs=/a,/b,/c"},
		"t-0 is in both /a and /b": {func(fsys disk.FS) error { return copyFiles(fsys, "/a/t-0", "/b/t-0", "partition.metadata") }, twoDirs},
		"/a is empty or missing":   {func(fsys disk.FS) error { return fsys.RemoveAll("/a") }, twoDirs},
		"/b holds no metadata":     {func(fsys disk.FS) error { return fsys.RemoveAll("/a") }, "log.dirs=/b,/a"},
		"/a holds a metadata log":  {nil, "metadata.log.dir=/b"},
	} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			n.Write("t", 0, "x")
			if err := tryRestart(t, n, c.harm, c.settings); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}, twoDirs)
	}
}

func TestTheOnlyReplicaStaysOfflineUntilItsDiskIsBackOrReplaced(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 4)
		tn.Equal(t, "partitions in /b", partitionsIn(n, "/b"), []int32{1, 3})
		n.Write("t", 1, "x")
		breakDir(n, "/b")
		tn.Code(t, "a write", n.Client().Produce(tn.Produce("t", 1, -1, tn.Batch("y"))).ErrorCode, kerr.KafkaStorageError)
		time.Sleep(time.Second)
		isOffline := func() {
			t.Helper()
			must(t, n.Err())
			tn.Equal(t, "offline partitions", offlinePartitions(n, "t"), []int32{1, 3})
			tn.Equal(t, "leader", n.Image().Topic("t").Partitions[3].Leader, metadata.NoLeader)
			tn.Code(t, "the directory", describeDirs(n)[1].ErrorCode, kerr.KafkaStorageError)
			tn.Equal(t, "offline directories", n.Metric("klamm_log_dir_offline"), 1)
			n.Write("t", 0, "goes on")
		}
		isOffline()
		n.Create("later", 2)
		restartWith(t, n, nil)
		isOffline()
		tn.Equal(t, "offline partitions of a later topic", len(offlinePartitions(n, "later")), 0)
		restartWith(t, n, func(fsys disk.FS) error { return errors.Join(fsys.Rename("/b", "/unmounted"), fsys.Mkdir("/b")) })
		isOffline()

		restartWith(t, n, func(fsys disk.FS) error { return errors.Join(fsys.RemoveAll("/b"), fsys.Rename("/unmounted", "/b")) })
		tn.Equal(t, "offline partitions", len(offlinePartitions(n, "t")), 0)
		tn.Equal(t, "offset with the disk back", n.Write("t", 1, "z"), 1)
		restartWith(t, n, replaceDir("/b"))
		tn.Equal(t, "offset on a new disk", n.Write("t", 1, "z"), 0)
	}, twoDirs, "metadata.log.dir=/meta")
}

func TestATopicDeletedWhileADirectoryIsOfflineGoesOnItsReturn(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		n.Write("t", 1, "x")
		breakDir(n, "/b")
		n.Delete("t")
		n.Create("t", 2)
		n.Write("t", 1, "y")
		restartWith(t, n, nil)
		restartWith(t, n, func(disk.FS) error { return nil })
		tn.Equal(t, "offline directories", n.Metric("klamm_log_dir_offline"), 0)
		tn.Equal(t, "records", n.Read("t", 1, 0), []string{"y"})
	}, twoDirs)
}

func TestAReplacedDirectoryIsRefilledAndWinsNoElection(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2})
		one, two := c.Node(1), c.Node(2)
		one.Write("t", 0, "x")
		breakDir(one, one.Replica("t").Dir().Path())
		one.Client().Produce(tn.Produce("t", 0, -1, tn.Batch("refused")))
		c.AwaitISR("t", 2).Write("t", 0, "y")
		active := c.Controller()
		active.Kill()
		c.Start(active)
		c.AwaitISR("t", 2)
		tn.Equal(t, "offline after a failover", c.Partition("t").Offline, []int32{1})
		restartWith(t, one, replaceDir(one.Replica("t").Dir().Path()))
		c.AwaitISR("t", 1, 2)

		// Its clean stop as the last in sync must not vouch for a replica that is gone.
		two.Stop()
		c.AwaitISR("t", 1)
		one.Stop()
		must(t, replaceDir(one.Replica("t").Dir().Path())(one.Disk.Mount()))
		c.Start(one)
		time.Sleep(time.Minute)
		tn.Equal(t, "leader", c.Partition("t").Leader, metadata.NoLeader)
		c.Start(two)
		c.AwaitISR("t", 1, 2)
		tn.Eventually(t, "the copy", func() bool { return slices.Equal(one.Committed("t"), []string{"x", "y"}) })
	}, twoDirs, "metadata.log.dir=/meta", "min.insync.replicas=1")
}

func TestABrokerKeepsItsIdentityWhenItsDirectoriesAreReordered(t *testing.T) {
	tn.RunRoles(t, []string{tn.ControllerOnly, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(2)
		before := n.Image().Broker(2).DirectoryID
		restartWith(t, n, nil, "log.dirs=/b,/a")
		tn.Equal(t, "id", n.Image().Broker(2).DirectoryID, before)
	}, twoDirs)
}

func TestEveryDirectoryIsEncrypted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.setKeys("first")
		n := r.start("log.dirs=/data,/b", "cordoned.log.dirs=/data")
		r.fillTopic("t", nil, "a secret")
		must(t, n.Close())
		segment, err := disk.ReadFile(r.disk.Mount(), "/b/t-0/00000000000000000000.log")
		must(t, err)
		keys, err := crypt.Survey(r.disk.Mount(), "/b", storage.IsPlainFile)
		must(t, err)
		if strings.Contains(string(segment), "a secret") || keys["first"] == 0 {
			t.Errorf("the second directory has the keys %v and the segment %q", keys, segment)
		}
	})
}

func TestCordonedDirectoriesTakeNoNewReplicas(t *testing.T) {
	tn.RunCluster(t, 2, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(1)
		cordon := func(value string) int16 {
			req := tn.Set(kmsg.ConfigResourceTypeBroker, "1", "cordoned.log.dirs="+value)
			defer time.Sleep(time.Second)
			return tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), req).Resources[0].ErrorCode
		}
		tn.Code(t, "an unknown directory", cordon("/c"), kerr.InvalidRequest)
		tn.Code(t, "* and more", cordon("*,/a"), kerr.InvalidRequest)
		tn.Code(t, "one directory", cordon("/a"), nil)
		n.Create("t", 4)
		tn.Equal(t, "replicas", [2]int{len(partitionsIn(n, "/a")), len(partitionsIn(n, "/b"))}, [2]int{0, 2})
		tn.Equal(t, "described as cordoned", [2]bool{describeDirs(n)[0].IsCordoned, describeDirs(n)[1].IsCordoned}, [2]bool{true, false})
		tn.Code(t, "all", cordon("*"), nil)
		n.Create("u", 4)
		tn.Equal(t, "replicas on a cordoned broker", n.Metric("klamm_log_dir_replicas"), 2)
		tn.Code(t, "none", cordon(""), nil)
		n.Create("v", 4)
		tn.Equal(t, "replicas afterwards", n.Metric("klamm_log_dir_replicas"), 4)
	}, twoDirs, "default.replication.factor=1")
}
