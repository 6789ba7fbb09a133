package sim_test

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const movedReplicas = "directories: replicas seen moved"

// moveReplica asks for a replica to change its directory, and may strike at its node meanwhile.
func (c *cluster) moveReplica() {
	index := c.anyWatched()
	m := pick(c.rng, c.replicasOf(index)...)
	from := c.dirOf(m, index)
	to := pick(c.rng, slices.DeleteFunc(append([]string{dataDir}, otherDirs...), func(dir string) bool { return dir == from })...)
	request := kmsg.NewPtrAlterReplicaLogDirsRequest()
	request.Dirs = []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: to, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: c.watched[index].Topic, Partitions: []int32{c.watched[index].Index}}},
	}}
	send(c, m, "move between directories", request, func(r *kmsg.AlterReplicaLogDirsResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	c.sleepUpTo(pick(c.rng, 20*time.Millisecond, time.Second))
	if n := m.serving(); n != nil {
		if r := c.hosted(n, index); r != nil && r.Dir().Path() == to {
			c.tally.add(movedReplicas, 1)
		}
	}
	switch c.rng.IntN(4) {
	case 0:
		c.restart(m, pick(c.rng, kill, cutPower))
	case 1:
		c.breakDir(m, pick(c.rng, otherDirs...))
	}
}
