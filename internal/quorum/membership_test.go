package quorum

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

var anyDirectory [16]byte

func TestALearnerIsPromotedDemotedAndUnregistered(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		ctx, leader := t.Context(), c.nodes[c.leader()]
		follower, _ := c.followers()
		wantErr(t, leader.AddVoter(ctx, 4, anyDirectory), ErrUnknownMember)
		c.start(4)
		c.agree("first")
		c.awaitVoters(1, 2, 3)
		wantErr(t, c.nodes[follower].AddVoter(ctx, 4, anyDirectory), ErrNotLeader)
		wantErr(t, leader.AddVoter(ctx, 4, [16]byte{9}), ErrUnknownMember)
		wantErr(t, leader.RemoveVoter(ctx, 4, anyDirectory), ErrVoterNotFound)
		c.kill(4)
		time.Sleep(timeout)
		wantErr(t, leader.AddVoter(ctx, 4, anyDirectory), ErrNotCaughtUp)
		c.start(4)
		must(t, leader.AddVoter(ctx, 4, [16]byte{4}))
		c.awaitVoters(1, 2, 3, 4)
		wantErr(t, leader.AddVoter(ctx, 4, anyDirectory), ErrDuplicateVoter)
		wantErr(t, leader.Unregister(ctx, 4), ErrIsVoter)
		wantErr(t, leader.RemoveVoter(ctx, 4, [16]byte{9}), ErrVoterNotFound)
		must(t, leader.RemoveVoter(ctx, 4, anyDirectory))

		// Nothing that the node does brings its vote back.
		c.tweak = func(cfg *Config) { cfg.AutoJoin = true }
		for _, disturb := range []func(){
			func() { c.kill(4); c.start(4) },
			func() { c.wipe(4); c.start(4) },
			func() { must(t, leader.Unregister(ctx, 4)) },
		} {
			disturb()
			time.Sleep(5 * timeout)
			c.agree("first")
			c.awaitVoters(1, 2, 3)
		}
		c.kill(4)
		must(t, leader.Unregister(ctx, 4))
		wantErr(t, leader.Unregister(ctx, 4), ErrUnknownMember)
		if members := leader.Members(); len(members) != 3 {
			t.Errorf("the members are %v", members)
		}
	})
}

func TestLeadersRemoveThemselvesDownToOne(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		for range 2 {
			old := c.leader()
			must(t, c.nodes[old].RemoveVoter(t.Context(), old, anyDirectory))
			if c.leader() == old || slices.Contains(c.voters(), old) {
				t.Fatalf("node %d leads or votes", old)
			}
			c.kill(old)
		}
		last := c.leader()
		wantErr(t, c.nodes[last].RemoveVoter(t.Context(), last, anyDirectory), ErrLastVoter)
		c.nodes[last].disk.PowerCut()
		c.kill(last)
		c.start(last)
		c.agree("first")
	})
}

func TestARemovalThatWouldCostTheMajorityIsRefused(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		dead, alive := c.followers()
		c.kill(dead)
		time.Sleep(timeout)
		wantErr(t, c.nodes[c.leader()].RemoveVoter(t.Context(), alive, anyDirectory), ErrNotCaughtUp)
		must(t, c.nodes[c.leader()].RemoveVoter(t.Context(), dead, anyDirectory))
	})
}

func TestANewEndpointAndLevelReachTheMembers(t *testing.T) {
	withThree(t, func(_ *testing.T, c *cluster) {
		c.seeds = []Peer{{-1, addressOf(1)}, {-1, addressOf(2)}}
		c.kill(1, 2, 3)
		c.start(1, 2, 100)
		moved := Member{NodeID: 3, DirectoryID: [16]byte{3}, Endpoints: []Endpoint{{"CONTROLLER", "elsewhere", 7}}, MaxLevel: 2, Voter: true}
		c.tweak = func(cfg *Config) { cfg.Self = moved }
		c.start(3)
		c.agree("first")
		for _, n := range c.nodes {
			c.eventually("the new member", 5*timeout, func() bool { return reflect.DeepEqual(n.Members()[2], moved) })
		}
	})
}

func TestDescribeShowsWhoKeepsUp(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		c.start(4, 100)
		c.agree("first")
		dead, alive := c.followers()
		c.kill(dead)
		c.commit("second")
		time.Sleep(3 * timeout)
		_, err := c.nodes[alive].Describe(t.Context())
		wantErr(t, err, ErrNotLeader)
		status, err := c.nodes[c.leader()].Describe(t.Context())
		if err != nil || status.LeaderID != c.leader() || len(status.Voters) != 3 || len(status.Observers) != 2 {
			t.Fatalf("got %+v, %v", status, err)
		}
		for _, p := range slices.Concat(status.Voters, status.Observers) {
			for _, fresh := range []bool{p.MatchIndex == status.Commit, time.Since(p.LastContact) < timeout, time.Since(p.LastCaughtUp) < timeout} {
				if fresh == (p.NodeID == dead) {
					t.Errorf("at commit %d: %+v", status.Commit, p)
				}
			}
		}
	})
}

func TestTheLogReadsTheSameFromDiskAndFromAController(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		c.commit("second")
		leader := c.leader()
		follower, _ := c.followers()
		must(t, c.nodes[leader].RemoveVoter(t.Context(), follower, anyDirectory))
		want, err := Download(t.Context(), memConn{c, "tool", addressOf(leader)})
		must(t, err)
		last := want.Entries[len(want.Entries)-2:]
		if string(last[0].Data) != "second" || last[1].Note == "" || last[1].Index != want.Commit || want.Members[follower-1].Voter || want.ClusterID == "" {
			t.Fatalf("downloaded %+v", want)
		}
		for _, path := range []string{testDir, testWAL, testCopy} {
			if got, err := ReadLog(c.nodes[leader].disk.Mount(), path); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v, %v, want %+v", path, got, err, want)
			}
		}
	})
}
