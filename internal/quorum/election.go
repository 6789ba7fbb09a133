package quorum

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/raft/v3"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

// election times the campaigns of a voter without a leader. Eager ones are
// harmless: a pre-vote fails as long as a majority hears from a leader.
type election struct {
	timer *time.Timer
	armed bool
	// term and lead are as last seen. Term is zero before that.
	term, lead uint64
	// lost is the last leader, which takes no turn.
	lost uint64
	// undecided counts the terms since there was a leader.
	undecided int
	// silentTicks have passed since the leader was heard. Unlike the clock, ticks stop while this process does.
	silentTicks int
}

func (d *driver) tick() {
	d.watchDisk()
	e := &d.election
	if e.lead == raft.None {
		return // Raft's own time-out would cut short an election among slow disks, every time.
	}
	if d.node.Tick(); e.lead != d.id {
		if e.silentTicks++; e.silentTicks > electionTicks {
			_ = d.node.ForgetLeader() // It cannot fail.
		}
	}
}

// turn returns this voter's place in a round of campaigns, and the length of the round.
func (d *driver) turn() (place, round time.Duration) {
	stagger := min(d.q.cfg.ElectionTimeout/20, 50*time.Millisecond)
	voters := slices.DeleteFunc(confState(d.roster).GetVoters(), func(id uint64) bool { return id == d.election.lost && id != d.id })
	return time.Duration(max(slices.Index(voters, d.id), 0)) * stagger, time.Duration(len(voters)) * stagger
}

func (d *driver) trackElection(status raft.BasicStatus) {
	e := &d.election
	newTerm := e.term != 0 && status.GetTerm() != e.term
	if status.Lead != e.lead {
		e.lost, e.silentTicks = e.lead, 0
		if nodeID, _ := d.locate(status.Lead); status.Lead != raft.None && len(d.roster.GetMembers()) > 1 {
			d.q.cfg.Logger.Info("the quorum has a leader", "leader", nodeID, "term", status.GetTerm())
		}
	}
	e.term, e.lead = status.GetTerm(), status.Lead
	switch {
	case e.lead != raft.None || !votes(byRaftID(d.roster, d.id)):
		e.timer.Stop()
		e.armed, e.undecided = false, 0
	case newTerm:
		e.armed, e.undecided = true, e.undecided+1
		e.timer.Reset(d.patience())
	case !e.armed:
		place, _ := d.turn()
		e.timer.Reset(place)
		e.armed = true
	}
}

// patience is how long votes may take. Each term that decides nothing gives slow disks longer.
func (d *driver) patience() time.Duration {
	place, _ := d.turn()
	return d.q.cfg.ElectionTimeout/8<<min(d.election.undecided, 6) + place
}

func (d *driver) campaign() {
	if e := &d.election; e.undecided > 0 && d.storing > 0 || d.disk.hung() {
		e.timer.Reset(d.patience()) // This node's own vote may not have left yet.
		return
	}
	_ = d.node.Campaign() // It cannot fail.
	_, round := d.turn()
	d.election.timer.Reset(round)
}

// watchLeader keeps a call parked at the leader, so that its death shows at once.
func (d *driver) watchLeader() error {
	for q := d.q; q.ctx.Err() == nil; {
		leader, moved := q.Leader()
		ctx, cancel := until(q.ctx, moved)
		if leader.NodeID >= 0 && leader.NodeID != q.cfg.Self.NodeID && q.outlives(ctx, leader) {
			d.post(func() error {
				if now, _ := q.Leader(); now == leader {
					return d.node.ForgetLeader()
				}
				return nil
			})
		}
		<-ctx.Done()
		cancel()
	}
	return nil
}

// outlives returns true once the leader's port refuses connections, or it says
// itself that it no longer leads. A connection that only breaks proves nothing.
func (q *Quorum) outlives(ctx context.Context, leader Leadership) bool {
	call := q.at(leader.Address, maxWait)
	probe := &pb.Probe{WhileLeading: leader.Term, WaitMs: millis(maxWait / 2)}
	for {
		resp, err := call(ctx, &pb.Request{Kind: &pb.Request_Probe{Probe: probe}})
		resigned := err == nil && resp.GetSelf().GetNodeId() == leader.NodeID && resp.GetLeaderId() != leader.NodeID
		if resigned || errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
		if !sleep.For(ctx, q.cfg.RetryBackoff) {
			return false
		}
	}
}
