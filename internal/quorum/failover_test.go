package quorum

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// knownToAll reports whether every running node but one names the leader.
func (c *cluster) knownToAll(except int32) bool {
	leader := c.leading()
	for id, n := range c.nodes {
		if n.Quorum != nil && id != except {
			if l, _ := n.Leader(); l.NodeID != leader || l.Address != addressOf(leader) {
				return false
			}
		}
	}
	return true
}

func TestANewLeaderStandsInTime(t *testing.T) {
	for name, tc := range map[string]struct {
		limit  time.Duration
		strike func(c *cluster, leader int32)
	}{
		"dead":      {150 * time.Millisecond, func(c *cluster, leader int32) { c.kill(leader) }},
		"restarted": {150 * time.Millisecond, func(c *cluster, leader int32) { c.kill(leader); c.start(leader) }},
		"silent":    {timeout + 300*time.Millisecond, (*cluster).isolate},
		"resigned":  {20 * time.Millisecond, func(c *cluster, leader int32) { c.nodes[leader].Resign(c.t.Context()) }},
		"all":       {200 * time.Millisecond, func(c *cluster, _ int32) { c.kill(1, 2, 3); c.start(3, 2, 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			withThree(t, func(_ *testing.T, c *cluster) {
				c.start(100)
				for round := range 10 {
					time.Sleep(3*timeout + time.Duration(round)*13*time.Millisecond)
					old, _ := c.nodes[c.leader()].Leader()
					began := time.Now()
					tc.strike(c, old.NodeID)
					c.eventually("a new leader", tc.limit-time.Since(began), func() bool {
						l, _ := c.nodes[100].Leader()
						return l.Term > old.Term && c.knownToAll(old.NodeID)
					})
					if c.heal(); c.nodes[old.NodeID].Quorum == nil {
						c.start(old.NodeID)
					}
				}
				c.agree("first")
			})
		})
	}
}

func TestSlowDisksAndAStrayFollowerCauseNoElection(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		before, _ := c.nodes[c.leader()].Leader()
		stray, _ := c.followers()
		c.isolate(stray)
		time.Sleep(10 * timeout)
		c.heal()
		for _, n := range c.nodes {
			n.disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpSync {
					time.Sleep(3 * timeout)
				}
				return nil
			})
		}
		c.commit(numbered(10)...)
		if after, _ := c.nodes[c.leader()].Leader(); after != before {
			t.Errorf("the leadership went from %+v to %+v", before, after)
		}
	})
}

func TestVotersWithSlowDisksStillElect(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		c.kill(c.leader())
		for _, n := range c.nodes {
			n.disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpSync {
					time.Sleep(timeout)
				}
				return nil
			})
		}
		c.commit("second")
	})
}

func TestADeposedLeaderAnswersNothingAndLosesItsTail(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		old := c.leader()
		follower, _ := c.followers()
		_, err := c.nodes[follower].Propose(t.Context(), []byte("refused"))
		wantErr(t, err, ErrNotLeader)
		c.isolate(old)
		ctx, cancel := context.WithTimeout(t.Context(), timeout/2)
		defer cancel()
		wantErr(t, c.nodes[old].CatchUp(ctx), context.DeadlineExceeded)
		_, err = c.nodes[old].Propose(t.Context(), []byte("doomed"))
		wantErr(t, err, ErrLeadershipLost)
		c.commit("second")
		c.heal()
		c.agree("first", "second")
	})
}

func TestAPowerCutWhileALogIsRewrittenIsNoDamage(t *testing.T) {
	// The deposed leader gets the new entries, or a snapshot if they were trimmed.
	for _, trimmed := range []bool{false, true} {
		for op, more := 1, true; more && !t.Failed(); op++ {
			withSeeds(t, 3, uint64(op), func(t *testing.T, c *cluster) {
				c.start(1, 2, 3)
				c.agree()
				old := c.leader()
				n := c.nodes[old]
				c.isolate(old)
				for range 5 {
					ctx, cancel := context.WithTimeout(t.Context(), latency)
					_, err := n.Propose(ctx, []byte("doomed"))
					cancel()
					wantErr(t, err, context.DeadlineExceeded)
				}
				time.Sleep(2 * timeout)
				c.commit("kept")
				if trimmed {
					c.trimLeader()
				}
				n.disk.CutPowerAfter(op)
				c.heal()
				time.Sleep(3 * timeout)
				if more = n.Err() != nil; !more {
					if installed := n.said("installed the leader's"); installed != trimmed {
						t.Errorf("installed a snapshot: %v", installed)
					}
					return
				}
				c.kill(old)
				c.start(old)
				if c.agree("kept"); n.said("repairing") {
					t.Errorf("a power cut at operation %d was taken for damage", op)
				}
			})
		}
	}
}

// trimLeader has the leader take a snapshot and keep no tail.
func (c *cluster) trimLeader() {
	q := c.nodes[c.leader()].Quorum
	applied := q.board.read().applied
	_, err := downloadSnapshot(c.t.Context(), q.at(storedAddress(q.self), timeout), applied, 1000)
	must(c.t, err)
	must(c.t, q.driver.Load().storage.Compact(applied))
}

func TestOnlyANodeFarBehindNeedsASnapshot(t *testing.T) {
	withSeeds(t, 3, 1, func(t *testing.T, c *cluster) {
		c.tweak = func(cfg *Config) { cfg.SnapshotBytes = 4000 }
		c.start(1, 2, 3, 100)
		c.agree()
		entries := numbered(200 + tailEntries + 200)
		for _, part := range [][2]int{{0, 200}, {200, len(entries)}} {
			behind, _ := c.followers()
			c.kill(behind)
			c.isolate(100)
			c.commit(entries[part[0]:part[1]]...)
			c.heal()
			c.start(behind)
			c.agree(entries[:part[1]]...)
			if got := c.nodes[behind].said("installed the leader's"); got != (part[0] > 0) {
				t.Errorf("%d entries behind, installed a snapshot: %v", part[1]-part[0], got)
			}
		}
		c.kill(1, 2, 3)
		c.start(1, 2, 3)
		c.agree(entries...)
	})
}

func TestACommitReachesEveryNodeInOneRoundTrip(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		c.start(100, 101)
		for i, e := range numbered(5) {
			time.Sleep(timeout + 17*time.Millisecond)
			c.commit(e)
			for _, n := range c.nodes {
				c.eventually("applied", 2*latency, func() bool { return len(n.state.read()) == i+2 })
			}
		}
	})
}

func TestAnObserverThatCannotReachTheLeaderFollowsAFollower(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		c.start(100)
		c.agree("first")
		c.sever(c.leader(), 100)
		c.commit("second")
		n := c.nodes[100]
		c.eventually("applied", timeout+10*latency, func() bool { return len(n.state.read()) == 2 })
		if files, _ := n.disk.Mount().ReadDir("/"); len(files) > 0 || len(n.Members()) != 3 || !c.knownToAll(0) {
			t.Errorf("the observer has files %v and members %v, or knows no leader", files, n.Members())
		}
	})
}

func TestMetricsShowTheQuorum(t *testing.T) {
	withSeeds(t, 1, 1, func(t *testing.T, c *cluster) {
		registry := prometheus.NewRegistry()
		c.tweak = func(cfg *Config) { cfg.Metrics = registry }
		c.start(1)
		c.commit("a")
		families, err := registry.Gather()
		must(t, err)
		got := map[string]float64{}
		for _, f := range families {
			got[f.GetName()] = f.GetMetric()[0].GetGauge().GetValue() + f.GetMetric()[0].GetCounter().GetValue()
		}
		for name, want := range map[string]float64{
			"term": 2, "leader": 1, "is_leader": 1, "commit_index": 3, "applied_index": 3, "lag_entries": 0, "elections_total": 1, "voters": 1,
		} {
			if value, ok := got["klamm_quorum_"+name]; !ok || value != want {
				t.Errorf("%s is %v (%v), want %v", name, value, ok, want)
			}
		}
	})
}
