package quorum

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

var chaosSeeds = flag.Uint64("quorum.seeds", 8, "how many seeds the chaos test tries")

// history is what proposers were told.
type history struct {
	mu                    sync.Mutex
	acknowledged, refused []string
}

func (h *history) propose(ctx context.Context, q *Quorum, entry string) {
	ctx, cancel := context.WithTimeout(ctx, 3*timeout)
	defer cancel()
	_, err := q.Propose(ctx, []byte(entry))
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.acknowledged = append(h.acknowledged, entry)
	} else if errors.Is(err, ErrNotLeader) {
		h.refused = append(h.refused, entry)
	}
}

func TestChaosLosesNothingAndAllAgree(t *testing.T) {
	for seed := uint64(0); seed < *chaosSeeds && !t.Failed(); seed++ {
		size := 3 + 2*int32(seed%2)
		withSeeds(t, size, seed, func(t *testing.T, c *cluster) {
			random := rand.New(rand.NewPCG(seed, 0))
			c.tweak = func(cfg *Config) { cfg.SnapshotBytes = 1500 }
			ids := []int32{100, 1, 2, 3, 4, 5}[:size+1]
			c.start(ids...)
			c.agree()
			var told history
			var proposing sync.WaitGroup
			var states []*list
			for step := range 120 {
				for _, id := range ids {
					if n := c.nodes[id]; n.Quorum != nil {
						q := n.Quorum
						proposing.Go(func() { told.propose(t.Context(), q, fmt.Sprint(step, "@", id)) })
						states = append(states, n.state)
					}
				}
				time.Sleep(time.Duration(random.IntN(6000)) * time.Microsecond)
				c.disturb(random, ids)
				time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
			}
			c.heal()
			proposing.Wait()
			for _, id := range ids {
				c.nodes[id].disk.SetHook(nil)
				c.revive(id)
			}
			time.Sleep(5 * timeout)
			c.commit("last")
			final := c.catchUp(c.leader())
			c.agree(final...)
			c.awaitVoters(ids[1:]...)
			told.check(t, final, states)
		})
	}
}

func (h *history) check(t *testing.T, final []string, states []*list) {
	t.Helper()
	for _, state := range states {
		if !hasPrefix(final, state.read()) {
			t.Fatalf("a node had %q, but the end is %q", state.read(), final)
		}
	}
	for _, e := range h.acknowledged {
		if !slices.Contains(final, e) {
			t.Errorf("%q was acknowledged and is lost", e)
		}
	}
	for _, e := range h.refused {
		if slices.Contains(final, e) {
			t.Errorf("%q was refused and is there", e)
		}
	}
}

// revive starts a node that is down, or whose disk has lost power under it.
func (c *cluster) revive(id int32) {
	if n := c.node(id); n.Quorum != nil && n.Err() != nil {
		if !errors.Is(n.Err(), simdisk.ErrGone) {
			c.t.Fatalf("node %d ended: %v", id, n.Err())
		}
		c.kill(id)
	}
	if c.nodes[id].Quorum == nil {
		c.start(id)
	}
}

func (c *cluster) disturb(random *rand.Rand, ids []int32) {
	victim := ids[random.IntN(len(ids))]
	if leader := c.leading(); leader != 0 && random.IntN(3) == 0 {
		victim = leader
	}
	switch n := c.nodes[victim]; random.IntN(16) {
	case 0:
		c.kill(victim)
	case 1:
		n.disk.PowerCut()
		c.kill(victim)
	case 2:
		c.isolate(victim)
	case 3:
		c.sever(victim, ids[random.IntN(len(ids))])
	case 4:
		delay := time.Duration(random.IntN(30)) * time.Millisecond
		n.disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync {
				time.Sleep(delay)
			}
			return nil
		})
	case 5:
		if n.Quorum != nil {
			n.Resign(c.t.Context())
		}
	case 6:
		if c.allVote(ids[1:]) {
			c.wipe(victim)
			c.start(victim)
		}
	case 7:
		if leader := c.leading(); leader != 0 {
			// Without a tail, whoever is behind needs a snapshot.
			d := c.nodes[leader].driver.Load()
			d.post(func() error { _ = d.storage.Compact(d.snapshots.latest.index); return nil })
		}
	case 8, 9, 10:
		c.heal()
	default:
		for _, id := range ids {
			c.revive(id)
		}
	}
}

// allVote reports whether every controller runs and knows all others as voters, so that one disk can be spared.
func (c *cluster) allVote(ids []int32) bool {
	for _, id := range ids {
		for _, other := range ids {
			if a, b := c.nodes[id].Quorum, c.nodes[other].Quorum; a == nil || b == nil || !votes(byRaftID(a.board.read().roster, b.self.GetRaftId())) {
				return false
			}
		}
	}
	return true
}

func TestMalformedRequestsLeaveTheQuorumWorking(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		follower, other := c.followers()
		leader := c.leader()
		for _, pair := range [][2]int32{{leader, follower}, {follower, leader}, {other, leader}} {
			from, to := c.nodes[pair[0]], c.nodes[pair[1]]
			v, far := to.board.read(), new(uint64(1<<40))
			requests := []*pb.Request{
				{},
				{Kind: &pb.Request_Join{Join: new(pb.Join)}},
				{Kind: &pb.Request_Join{Join: &pb.Join{Member: &pb.Member{NodeId: 9}}}},
				{Kind: &pb.Request_Join{Join: &pb.Join{Member: &pb.Member{NodeId: 9, RaftId: to.self.GetRaftId()}}}},
				{Kind: &pb.Request_Fetch{Fetch: &pb.Fetch{After: 1<<64 - 1}}},
				{Kind: &pb.Request_FetchSnapshot{FetchSnapshot: &pb.FetchSnapshot{Index: 1, Offset: 1<<64 - 1}}},
				{Kind: &pb.Request_FetchSnapshot{FetchSnapshot: &pb.FetchSnapshot{Index: *far}}},
			}
			messages := []*raftpb.Message{
				{Commit: far}, {Context: []byte{1}}, {Context: []byte("12345678")}, {Index: far}, {Index: far, Reject: new(true), RejectHint: far},
				{Index: &v.commit, LogTerm: &v.leader.Term, Entries: []*raftpb.Entry{{Index: new(uint64(1))}}},
				{Index: &v.commit, LogTerm: &v.leader.Term, Entries: []*raftpb.Entry{{Index: new(v.commit + 1), Term: &v.leader.Term, Type: raftpb.EntryConfChangeV2.Enum()}}},
			}
			for kind := range raftpb.MessageType(len(raftpb.MessageType_name) + 1) {
				for _, m := range messages {
					if kind == raftpb.MsgTimeoutNow {
						continue // A leader may send it at any time.
					}
					m.Type, m.From, m.To, m.Term = &kind, &from.self.RaftId, &to.self.RaftId, &v.leader.Term
					data, err := proto.Marshal(m)
					must(t, err)
					batch := &pb.Deliver{From: m.GetFrom(), To: m.GetTo(), NodeId: pair[0], Messages: [][]byte{data}}
					requests = append(requests, &pb.Request{Kind: &pb.Request_Deliver{Deliver: batch}})
				}
			}
			for _, req := range requests {
				_, _ = from.at(to.address, timeout)(t.Context(), req)
			}
			if _, err := to.Serve(t.Context(), []byte{0xff}); err == nil {
				t.Error("garbage was answered")
			}
		}
		c.commit("second")
		if c.agree("first", "second"); len(c.nodes[leader].Members()) != 3 {
			t.Errorf("the members are %v", c.nodes[leader].Members())
		}
	})
}
