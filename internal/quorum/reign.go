package quorum

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

const maxWaitingReads = 1 << 16

// reign is what a leader keeps for the length of one term.
type reign struct {
	term  uint64
	began time.Time
	// proposals wait for their entries, by index.
	proposals map[uint64]reply[bool]
	reads     map[uint64]reply[uint64]
	lastRead  uint64
	// readRound is the highest that heartbeats have asked followers to confirm.
	readRound uint64
	followers map[uint64]*follower
	// changes wait for their turn. changeIndex is the entry of the last one made.
	changes     []*change
	changeIndex uint64
}

// follower is how well another node keeps up.
type follower struct {
	match             uint64
	contact, caughtUp time.Time
	// target was the commit index at targetTime. Under steady writes a follower may never have the latest.
	target     uint64
	targetTime time.Time
}

func (f *follower) note(match, commit uint64) {
	f.match, f.contact = match, time.Now()
	switch {
	case match >= commit:
		f.caughtUp = f.contact
	case match >= f.target:
		f.caughtUp = f.targetTime
	default:
		return
	}
	f.target, f.targetTime = commit, f.contact
}

func (d *driver) trackReign(status raft.BasicStatus) {
	isLeader := status.RaftState == raft.StateLeader
	if r := d.reign; r != nil && (!isLeader || r.term != status.GetTerm()) {
		d.reign = nil
		d.q.board.update(func(v *view) { v.leader = Leadership{NodeID: -1, Term: v.leader.Term} })
		for _, p := range r.proposals {
			p.fail(ErrLeadershipLost)
		}
		for _, read := range r.reads {
			read.fail(ErrNotLeader)
		}
		for _, c := range r.changes {
			c.reply.fail(ErrNotLeader)
		}
	}
	if isLeader && d.reign == nil {
		d.reign = &reign{
			term: status.GetTerm(), began: time.Now(),
			proposals: map[uint64]reply[bool]{}, reads: map[uint64]reply[uint64]{}, followers: map[uint64]*follower{},
		}
	}
}

// leads is true once an entry of this node's own term is applied, and with it all that were ever committed.
func (d *driver) leads() bool { return d.reign != nil && d.appliedTerm == d.reign.term }

// noteFollower records an answer from a member.
func (d *driver) noteFollower(id uint64) {
	commit := d.node.BasicStatus().GetCommit()
	d.node.WithProgress(func(member uint64, _ raft.ProgressType, p tracker.Progress) {
		if member != id {
			return
		}
		if d.reign.followers[id] == nil {
			d.reign.followers[id] = new(follower)
		}
		d.reign.followers[id].note(p.Match, commit)
	})
}

func (d *driver) inTouch(id uint64) bool {
	f := d.reign.followers[id]
	return id == d.id || f != nil && time.Since(f.contact) < d.q.cfg.ElectionTimeout
}

func (d *driver) keepsUp(id uint64) bool {
	f := d.reign.followers[id]
	return id == d.id || f != nil && time.Since(f.caughtUp) < d.q.cfg.ElectionTimeout
}

func (d *driver) propose(ctx context.Context, data []byte) (applied bool, err error) {
	size := int64(len(data) + slackBytes)
	d.promised.Add(size)
	defer d.promised.Add(-size)
	r := make(reply[bool], 1)
	// Raft cannot take an entry back, so a full disk must show before it is proposed.
	d.writer.jobs.push(write{done: func() {
		if err := d.writer.log.makeRoom(max(int(d.promised.Load())-slackBytes, 0)); err != nil {
			r.fail(err)
			d.post(func() error { d.yieldToFullDisk(); return nil })
			return
		}
		d.post(func() error {
			d.disk.fullHandovers = 0
			// Raft drops proposals while it hands the lead over.
			if ctx.Err() == nil && d.leads() && d.node.Propose(data) == nil {
				d.reign.proposals[d.last+1] = r
			} else {
				r.fail(ErrNotLeader)
			}
			return nil
		})
	}})
	return r.await(ctx, d.q)
}

// resolve answers whoever proposed an entry that has been applied.
func (d *driver) resolve(e *raftpb.Entry, applied bool) {
	if d.reign == nil {
		return
	}
	r, ok := d.reign.proposals[e.GetIndex()]
	delete(d.reign.proposals, e.GetIndex())
	switch {
	case !ok:
	case e.GetType() == raftpb.EntryNormal:
		r.send(applied)
	default:
		// The operator may stop a former voter next, so the commit must be on disk.
		d.writer.jobs.push(write{sync: true, done: func() { r.send(true) }})
	}
}

// readIndex returns the commit index, once a majority has confirmed that this node still leads.
func (d *driver) readIndex(ctx context.Context) (uint64, error) {
	return ask(ctx, d, func(r reply[uint64]) {
		switch {
		case !d.leads():
			r.fail(ErrNotLeader)
		case len(d.reign.reads) >= maxWaitingReads:
			r.fail(errors.New("too many nodes are waiting for the commit index"))
		default:
			d.reign.lastRead++
			d.reign.reads[d.reign.lastRead] = r
			d.node.ReadIndex(binary.BigEndian.AppendUint64(nil, d.reign.lastRead))
		}
	})
}

func (r *reign) confirmRead(state raft.ReadState) {
	if r == nil {
		return
	}
	id := binary.BigEndian.Uint64(state.RequestCtx)
	if read, ok := r.reads[id]; ok {
		read.send(state.Index)
		delete(r.reads, id)
	}
}
