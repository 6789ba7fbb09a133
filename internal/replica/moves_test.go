package replica_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	threeDirs = "log.dirs=/data,/b,/c"
	moveRate  = "replica.alter.log.dirs.io.max.bytes.per.second="
)

func moveTo(n *tn.Node, topic, dir string) int16 {
	req := &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
		{Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{0}}}},
	}}
	return tn.Do[*kmsg.AlterReplicaLogDirsResponse](n.Client(), req).Topics[0].Partitions[0].ErrorCode
}

// placeOf returns a replica's directory followed by any that it is moving to, and the copy there.
func placeOf(n *tn.Node, topic string) (place string, future kmsg.DescribeLogDirsResponseDirTopicPartition) {
	req := &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	for _, dir := range tn.Do[*kmsg.DescribeLogDirsResponse](n.Client(), req).Dirs {
		for _, t := range dir.Topics {
			if p := t.Partitions[0]; p.IsFuture {
				place, future = place+">"+dir.Dir, p
			} else {
				place = dir.Dir + place
			}
		}
	}
	return place, future
}

func awaitPlace(t *testing.T, n *tn.Node, topic, want string) time.Duration {
	t.Helper()
	return tn.Eventually(t, topic+" being in "+want, func() bool {
		place, _ := placeOf(n, topic)
		return place == want
	})
}

// fillIn makes a topic with 2 MB in a directory.
func fillIn(t *testing.T, n *tn.Node, topic, dir string) {
	t.Helper()
	tn.Code(t, "naming the directory beforehand", moveTo(n, topic, dir), kerr.UnknownTopicOrPartition)
	n.Create(topic, 1)
	for range 20 {
		n.Write(topic, 0, strings.Repeat("x", 100_000))
	}
	place, _ := placeOf(n, topic)
	tn.Equal(t, "the directory", place, dir)
}

func hasRemnants(t *testing.T, n *tn.Node, dir string) bool {
	t.Helper()
	entries, err := n.Disk.Mount().ReadDir(dir)
	tn.Equal(t, "listing", err, nil)
	return strings.Contains(fmt.Sprint(entries), ".future") || strings.Contains(fmt.Sprint(entries), ".leaving")
}

func TestReplicasChangeDirectoriesUnderWrites(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader, before := c.Node(1), c.Partition("t")
		for _, n := range c.Nodes[:3] {
			n.Disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpSyncDir {
					time.Sleep(5 * time.Millisecond) // So that writes arrive during each switch.
				}
				return nil
			})
		}
		var want []string
		for _, dir := range []string{"/b", "/c", "/data", "/b"} {
			for _, n := range c.Nodes[:3] {
				tn.Code(t, "the move", moveTo(n, "t", dir), nil)
				for place := ""; place != dir; place, _ = placeOf(n, "t") {
					want = append(want, fmt.Sprint(len(want)))
					leader.Write("t", 0, want[len(want)-1])
					time.Sleep(time.Millisecond)
				}
			}
		}
		tn.Equal(t, "the leader and in-sync replicas", c.Partition("t"), before)
		awaitEverywhere(t, c, want...)
		c.Node(2).Kill()
		c.Start(c.Node(2))
		awaitPlace(t, c.Node(2), "t", "/b")
		awaitEverywhere(t, c, want...)
	}, threeDirs)
}

func TestMovesBetweenDirectories(t *testing.T) {
	run := func(name string, test func(t *testing.T, n *tn.Node)) {
		t.Run(name, func(t *testing.T) {
			tn.Run(t, func(t *testing.T, n *tn.Node) {
				fillIn(t, n, "t", "/c")
				tn.Code(t, "the move", moveTo(n, "t", "/b"), nil)
				time.Sleep(5 * time.Second)
				test(t, n)
			}, threeDirs, moveRate+"100000", "num.replica.alter.log.dirs.threads=1")
		})
	}
	run("keep to the rate, take turns and show their lag", func(t *testing.T, n *tn.Node) {
		fillIn(t, n, "u", "/c")
		tn.Code(t, "a second move", moveTo(n, "u", "/b"), nil)
		place, future := placeOf(n, "t")
		tn.Equal(t, "the first", fmt.Sprint(place, " ", future.Size, " ", future.OffsetLag), "/c>/b 524288 15")
		if took := awaitPlace(t, n, "t", "/b"); took < 14*time.Second || took > 16*time.Second {
			t.Errorf("the last 1.5 MB at 100 kB/s took %v", took)
		}
		_, future = placeOf(n, "u")
		tn.Equal(t, "the second has only begun", future.OffsetLag >= 17, true)
		n.Set(kmsg.ConfigResourceTypeBroker, "", moveRate+"1000000000")
		tn.Equal(t, "a higher rate counts at once", awaitPlace(t, n, "u", "/b") < 2*time.Second, true)
	})
	run("can be redirected, and canceled even in a cordoned directory", func(t *testing.T, n *tn.Node) {
		tn.Code(t, "redirecting", moveTo(n, "t", "/data"), nil)
		tn.Equal(t, "time to show", awaitPlace(t, n, "t", "/c>/data"), 0)
		n.Set(kmsg.ConfigResourceTypeBroker, fmt.Sprint(n.Replicas().Settings().Broker().NodeID), "cordoned.log.dirs=/b,/c")
		tn.Code(t, "a cordoned directory", moveTo(n, "t", "/b"), kerr.InvalidReplicaAssignment)
		tn.Code(t, "an unknown one", moveTo(n, "t", "/d"), kerr.LogDirNotFound)
		tn.Code(t, "canceling", moveTo(n, "t", "/c"), nil)
		time.Sleep(time.Minute)
		tn.Equal(t, "time to show", awaitPlace(t, n, "t", "/c"), 0)
		tn.Equal(t, "remnants", hasRemnants(t, n, "/b") || hasRemnants(t, n, "/data"), false)
	})
	run("end with their topic", func(t *testing.T, n *tn.Node) {
		n.Delete("t")
		tn.Equal(t, "remnants", hasRemnants(t, n, "/b"), false)
	})
	run("end with a restart", func(t *testing.T, n *tn.Node) {
		n.Kill()
		n.Restart()
		tn.Equal(t, "time to show", awaitPlace(t, n, "t", "/c"), 0)
		tn.Equal(t, "remnants", hasRemnants(t, n, "/b"), false)
	})
	run("leave the replica serving if the destination fails", func(t *testing.T, n *tn.Node) {
		n.Disk.SetHook(func(op simdisk.Op) error {
			if strings.HasPrefix(op.Path, "/b") {
				return syscall.EIO
			}
			return nil
		})
		time.Sleep(time.Minute)
		awaitPlace(t, n, "t", "/c")
		tn.Equal(t, "the next offset", n.Write("t", 0, "y"), 20)
		tn.Code(t, "an offline directory", moveTo(n, "t", "/b"), kerr.KafkaStorageError)
	})
}
