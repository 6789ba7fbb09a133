package quorum

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func (c *cluster) staysEmpty(reason string, ids ...int32) {
	c.t.Helper()
	time.Sleep(10 * timeout)
	for _, id := range ids {
		n := c.nodes[id]
		if exists, _ := Exists(n.disk.Mount(), testDir); exists || n.Err() != nil || !n.said(reason) {
			c.t.Fatalf("node %d has a log (%v), has ended (%v) or has not said %q", id, exists, n.Err(), reason)
		}
	}
}

func TestFoundingWaitsForEverySeed(t *testing.T) {
	withSeeds(t, 3, 1, func(_ *testing.T, c *cluster) {
		c.start(1, 2)
		c.staysEmpty("n3:1, which may hold the cluster's metadata, does not answer", 1, 2)
		c.start(3)
		c.eventually("a leader", 400*time.Millisecond, func() bool { return c.leading() != 0 })
		c.awaitVoters(1, 2, 3)
	})
}

func TestFoundingIsRefused(t *testing.T) {
	for reason, tweak := range map[string]func(*Config){
		"may not found":      func(cfg *Config) { cfg.MayFound = cfg.Self.NodeID != 3 },
		"different clusters": func(cfg *Config) { cfg.ClusterID = []string{"", "a", "b"}[cfg.Self.NodeID-1] },
	} {
		withSeeds(t, 3, 1, func(_ *testing.T, c *cluster) {
			c.tweak = tweak
			c.start(1, 2, 3)
			c.staysEmpty(reason, 1, 2, 3)
		})
	}
}

func TestBootstrapServersFoundTheClusterThatOneOfThemKnows(t *testing.T) {
	withSeeds(t, 3, 1, func(t *testing.T, c *cluster) {
		for i := range c.seeds {
			c.seeds[i].NodeID = -1
		}
		c.tweak = func(cfg *Config) {
			if cfg.Self.NodeID == 3 {
				cfg.ClusterID, cfg.Genesis = "given", func() (string, []byte, error) { return "given", []byte("[]"), nil }
			}
		}
		c.start(1, 2, 3, 4, 100)
		c.agree()
		c.awaitVoters(1, 2, 3)
		if id, _ := c.nodes[1].identity(); id != "given" {
			t.Errorf("founded %q", id)
		}
	})
}

func TestACrashAtAnyPointOfFoundingLeavesOneCluster(t *testing.T) {
	for _, victims := range [][]int32{{1}, {2, 3}, {1, 2, 3}} {
		for op, more := int64(1), true; more && !t.Failed(); op++ {
			withSeeds(t, 3, uint64(op), func(_ *testing.T, c *cluster) {
				var struck atomic.Bool
				for _, id := range victims {
					var count atomic.Int64
					d := c.node(id).disk
					d.SetHook(func(o simdisk.Op) error {
						if o.Kind.Mutates() && o.Kind != simdisk.OpReserve && count.Add(1) == op {
							struck.Store(true)
							d.PowerCut()
						}
						return nil
					})
				}
				for id := range int32(3) {
					_ = c.open(id + 1)
				}
				time.Sleep(timeout / 2)
				more = struck.Load()
				for _, id := range victims {
					c.kill(id)
					c.nodes[id].disk.SetHook(nil)
				}
				c.start(victims...)
				time.Sleep(timeout / 2)
				c.commit("a")
				c.agree("a")
				c.awaitVoters(1, 2, 3)
			})
		}
	}
}

func TestAWipedVoterReplacesItself(t *testing.T) {
	for id := range int32(3) {
		withThree(t, func(t *testing.T, c *cluster) {
			id++
			old := c.nodes[id].self.GetRaftId()
			c.wipe(id)
			c.start(id)
			c.agree("first")
			c.awaitVoters(1, 2, 3)
			if byRaftID(c.nodes[c.leader()].board.read().roster, old) != nil {
				t.Error("the old raft id is still a member")
			}
			c.agree("first")
			c.kill(id%3 + 1)
			c.commit("second")
			c.agree("first", "second")
		})
	}
}

func TestAWipedVoterDoesNotHelpAStaleOneToLead(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		leader := c.leader()
		stale, wiped := c.followers()
		c.kill(stale)
		c.commit("second")
		c.kill(leader)
		c.wipe(wiped)
		c.start(stale, wiped)
		if c.staysEmpty("no leader", wiped); c.leading() != 0 {
			t.Fatal("there is a leader")
		}
		c.start(leader)
		c.agree("first", "second")
	})
}

func TestTwoWipedVotersWaitForAForcedRecovery(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		c.kill(3)
		c.wipe(1, 2)
		c.start(1, 2)
		c.staysEmpty("does not answer", 1, 2)
		c.start(3)
		if c.staysEmpty("klamm quorum recover", 1, 2); !c.nodes[3].said("klamm quorum recover") {
			t.Fatal("the survivor gives no advice")
		}
		c.kill(3)
		must(t, ForceSoleVoter(c.nodes[3].disk.Mount(), testDir))
		c.start(3)
		c.agree("first")
		c.awaitVoters(1, 2, 3)
	})
}

func TestAForcedRecoveryShutsOutTheOldHistory(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		c.start(100)
		behind, other := c.followers()
		leader := c.leader()
		c.kill(behind)
		c.commit("lost")
		c.agree("first", "lost")
		c.kill(leader, other)
		must(t, ForceSoleVoter(c.nodes[behind].disk.Mount(), testDir))
		c.start(behind, other)
		c.awaitEnd(other, "recovered by force", "empty its")
		c.awaitEnd(100, "recovered by force", "restart it")
		c.commit("new")
		c.awaitVoters(behind)
		c.start(100)
		c.agree("first", "new")
	})
}

func TestAStrangerEndsAndTheQuorumGoesOn(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		ours, _ := c.nodes[1].identity()
		c.tweak = func(cfg *Config) { cfg.ClusterID = "theirs" }
		c.start(4, 100)
		c.awaitEnd(4, ours, "theirs")
		c.awaitEnd(100, ours, "theirs")

		// A voter comes back with the disk of a lone node, which leads a cluster of its own.
		c.wipe(3)
		c.tweak = func(cfg *Config) { cfg.Seeds = nil }
		c.start(3)
		theirs, _ := c.nodes[3].identity()
		c.tweak = func(*Config) {}
		c.kill(1, 2)
		c.start(1)
		time.Sleep(5 * timeout)
		c.start(2)
		c.kill(3)
		c.start(3)
		c.awaitEnd(3, ours, theirs)
		c.commit("second")
		c.agree("first", "second")
	})
}

func TestASecondProcessCannotTakeARunningVotersPlace(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		twin, _ := c.followers()
		c.tweak = func(cfg *Config) { cfg.Self.NodeID = twin }
		c.start(4)
		c.staysEmpty("another running controller has this node id", 4)
		c.awaitVoters(1, 2, 3)
	})
}

func TestALogWithoutARosterOpensAndGrows(t *testing.T) {
	withSeeds(t, 1, 1, func(t *testing.T, c *cluster) {
		c.start(1)
		c.commit("old")
		c.kill(1)
		fsys := c.nodes[1].disk.Mount()
		found, _, err := newMirror(fsys, testDir).read()
		must(t, err)
		found.state.roster = nil
		data, err := found.state.encode()
		must(t, err)
		must(t, disk.Replace(fsys, testWAL, data))
		must(t, disk.Replace(fsys, testCopy, data))

		c.tweak = func(cfg *Config) { cfg.ClusterID, cfg.AutoJoin = "kept", true }
		c.start(1, 2, 3)
		c.awaitVoters(1, 2, 3)
		c.agree("old")
		c.kill(1)
		c.commit("new")
		c.start(1)
		c.agree("old", "new")
		if log, err := ReadLog(c.nodes[1].disk.Mount(), testDir); err != nil || log.ClusterID != "kept" || len(log.Members) != 3 {
			t.Errorf("read %+v, %v", log, err)
		}
	})
}

func TestAClusterFoundedAgainUnderItsIDIsAStranger(t *testing.T) {
	withSeeds(t, 3, 1, func(_ *testing.T, c *cluster) {
		named := func(cfg *Config) {
			cfg.ClusterID, cfg.Genesis = "fixed", func() (string, []byte, error) { return "fixed", []byte("[]"), nil }
		}
		c.tweak = named
		c.start(1, 2, 3, 100)
		c.commit("old")
		c.agree("old")

		// One that founds alone neither ends the others nor draws a newcomer away.
		c.wipe(1)
		c.tweak = func(cfg *Config) { named(cfg); cfg.Seeds = nil }
		c.start(1)
		c.tweak = named
		c.start(4)
		time.Sleep(5 * timeout)
		c.kill(1)
		c.agree("old")

		c.wipe(1, 2, 3, 4)
		c.start(1, 2, 3)
		c.commit(numbered(20)...)
		c.awaitEnd(100, "founded again")
	})
}
