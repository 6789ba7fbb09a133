package sim_test

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	failDir    faultKind = "failed directory"
	unmountDir faultKind = "unmounted directory"
	replaceDir faultKind = "replaced directory"

	offlineReplicas = "directories: replicas seen offline"
)

// otherDirs are the log directories beside dataDir, which has the metadata.
var otherDirs = []string{"/mnt/b/klamm", "/mnt/c/klamm"}

func TestFailedDirectoriesLoseNothing(t *testing.T) {
	campaign{
		pattern: "FailedDirectories", seeds: 3, scenario: runOnSeveralDirs,
		exercised: []string{offlineReplicas, movedReplicas, "faults: " + string(unmountDir), "faults: " + string(replaceDir)},
	}.run(t)
}

func runOnSeveralDirs(t *testing.T, seed uint64, history *sim.History, total *tally) {
	c := newPlainCluster(t, seed, history, total)
	c.tuning = append(c.tuning, config.Override{Key: "log.dirs", Value: dataDir + "," + strings.Join(otherDirs, ",")})
	for _, m := range c.members {
		var err error
		if m.settings, err = c.settings(m.id); err != nil {
			t.Fatal(err)
		}
	}
	c.morePlots = slices.Repeat([]plot{(*cluster).loseDir, (*cluster).loseDir, (*cluster).loseDirOfLastInSync, (*cluster).moveReplica, (*cluster).moveReplica}, len(plots)/2)
	c.run(c.createTopics, c.work)
}

// dirFault fails the operations under a directory.
type dirFault struct {
	dir string
	err error
	// sparesReads is a volume that has turned read-only.
	sparesReads bool
}

func (l *life) faultOfDir(op simdisk.Op) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.deadDir; f.err != nil && strings.HasPrefix(op.Path, f.dir) && (op.Kind.Mutates() || !f.sparesReads) {
		l.sick = true
		return f.err
	}
	return nil
}

func (m *member) setDirFault(kind faultKind, f dirFault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster.inflict(kind, "node %d, %s: %v", m.id, f.dir, f.err)
	m.deadDir = f
}

// replace gives a machine that is down a new disk for one directory.
func (m *member) replace(dir string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster.inflict(replaceDir, "node %d, %s", m.id, dir)
	m.deadDir, m.full = dirFault{}, false
	m.disk.SetHook(nil)
	m.disk.SetCapacity(simdisk.DefaultCapacity)
	fsys := m.disk.Mount()
	err := errors.Join(fsys.RemoveAll(dir), disk.MkdirAll(fsys, dir), disk.Replace(fsys, path.Join(dir, storage.NewDirMarker), nil), fsys.SyncDir(path.Dir(dir)))
	if err != nil {
		m.cluster.clients.stuck("replacing a directory: %v", err)
	}
}

// dirOf prefers the directory that holds a watched partition.
func (c *cluster) dirOf(m *member, index int32) string {
	if n := m.serving(); n != nil {
		if r := c.hosted(n, index); r != nil && r.Dir().Path() != dataDir {
			return r.Dir().Path()
		}
	}
	return pick(c.rng, otherDirs...)
}

// loseDir takes a directory from a replica, and may then restart the node without it or replace it.
func (c *cluster) loseDir() {
	index := c.anyWatched()
	replicas := c.replicasOf(index)
	m := pick(c.rng, replicas[0], pick(c.rng, replicas...))
	c.breakDir(m, c.dirOf(m, index))
}

// loseDirOfLastInSync does that to a leader whose followers are away.
func (c *cluster) loseDirOfLastInSync() {
	index := c.anyWatched()
	replicas := c.replicasOf(index)
	dir := c.dirOf(replicas[0], index)
	c.cut(replicas[:1], dataPlane, bothWays)
	c.sleepUpTo(2 * c.lag)
	c.breakDir(replicas[0], dir)
}

func (c *cluster) breakDir(m *member, dir string) {
	if c.rng.IntN(3) == 0 {
		c.end(m, pick(c.rng, stop, kill))
		m.setDirFault(unmountDir, dirFault{dir: dir, err: syscall.ENOENT})
		m.start()
	} else {
		// A read that fails is damage, after which the replica no longer counts.
		m.setDirFault(failDir, dirFault{dir: dir, err: syscall.EIO, sparesReads: c.rng.IntN(2) == 0 || !c.mayLoseRecords(m)})
	}
	time.Sleep(300 * time.Millisecond)
	c.sleepUpTo(c.session)
	if n := m.serving(); n != nil {
		c.tally.add(offlineReplicas, len(n.Replicas().Offline()))
	}
	switch c.rng.IntN(4) {
	case 0:
		c.restart(m, pick(c.rng, stop, kill, cutPower))
	case 1:
		c.strike(c.victim())
	}
	if c.rng.IntN(2) == 0 && c.mayLoseRecords(m) {
		c.end(m, pick(c.rng, stop, stop, kill))
		m.replace(dir)
		m.start()
	}
	c.sleepUpTo(time.Second)
}
