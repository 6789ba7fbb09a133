package quorum

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// hungTicks is how long one write may take before the disk counts as hung.
	hungTicks = 10 * electionTicks
	// maxFullDoublings caps the wait between two handovers for a full disk.
	maxFullDoublings = 12
)

// diskHealth is what the loop knows of this node's disk.
type diskHealth struct {
	// busyTicks have passed with the writer at this step.
	step      uint64
	busyTicks int
	// fullHandovers counts those since a proposal last found room. No other comes before nextHandover.
	fullHandovers int
	nextHandover  time.Time
}

func (h *diskHealth) hung() bool { return h.busyTicks >= hungTicks }

// watchDisk runs at each tick. A leader that cannot write would hold up every failover.
func (d *driver) watchDisk() {
	h := &d.disk
	if step := d.writer.step.Load(); step != h.step || step%2 == 0 {
		h.step, h.busyTicks = step, 0
		return
	}
	if h.busyTicks++; h.busyTicks == hungTicks {
		d.q.cfg.Logger.Error("a write to the metadata log hangs; this controller will not lead while others can")
	}
	if h.hung() && d.othersSuffice() {
		d.handOver()
	}
}

// yieldToFullDisk hands over ever more rarely: the others may be full too, and each election uses up some of the reserve.
func (d *driver) yieldToFullDisk() {
	h := &d.disk
	if time.Now().After(h.nextHandover) && d.othersSuffice() && d.handOver() {
		d.q.cfg.Logger.Warn("handing the quorum's lead over, since the disk is full")
		h.nextHandover = time.Now().Add(d.q.cfg.ElectionTimeout << min(h.fullHandovers, maxFullDoublings))
		h.fullHandovers++
	}
}

// othersSuffice reports whether this node leads, and the voters in touch are a majority without it.
func (d *driver) othersSuffice() bool {
	voters := confState(d.roster).GetVoters()
	all := len(voters)
	return d.reign != nil && 2*len(slices.DeleteFunc(voters, func(id uint64) bool { return id == d.id || !d.inTouch(id) })) > all
}

// WhileViable returns a context that also ends once so many voters' ports have
// refused a connection that the rest are no majority, as when a whole cluster
// stops. It keeps asking them, so it is for short waits.
func (q *Quorum) WhileViable(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	roster := q.board.read().roster
	voters := len(confState(roster).GetVoters())
	var gone atomic.Int32
	var asking sync.WaitGroup
	for _, m := range roster.GetMembers() {
		if !votes(m) || m.GetRaftId() == q.self.GetRaftId() {
			continue
		}
		asking.Go(func() {
			call := q.at(cmp.Or(q.cfg.seedAddress(m.GetNodeId()), storedAddress(m)), q.cfg.ElectionTimeout)
			for sleep.For(ctx, q.cfg.RetryBackoff) {
				if _, err := call(ctx, &pb.Request{Kind: &pb.Request_Probe{Probe: new(pb.Probe)}}); errors.Is(err, syscall.ECONNREFUSED) {
					if 2*int(gone.Add(1)) >= voters {
						cancel()
					}
					return
				}
			}
		})
	}
	return ctx, func() { cancel(); asking.Wait() }
}

// Resign hands the lead to the voter that is furthest ahead, and waits at most
// ElectionTimeout for it to take over. It does nothing on any other node than
// the leader, or if no other voter is in touch.
func (q *Quorum) Resign(ctx context.Context) {
	d := q.driver.Load()
	if d == nil {
		return
	}
	ctx, unbind := q.bind(ctx)
	defer unbind()
	ctx, cancel := context.WithTimeout(ctx, q.cfg.ElectionTimeout)
	defer cancel()
	offer := func() bool {
		begun, _ := ask(ctx, d, func(r reply[bool]) { r.send(d.handOver()) })
		return begun
	}
	if !offer() {
		return
	}
	viable, stop := q.WhileViable(ctx)
	defer stop()
	succeeded := func(v view) bool { return v.leader.NodeID >= 0 && v.leader.NodeID != q.cfg.Self.NodeID }
	// The heir may have just stopped. A few heartbeats later, another has been heard more recently.
	for !succeeded(q.park(viable, millis(2*q.cfg.ElectionTimeout/electionTicks), succeeded)) && viable.Err() == nil {
		offer()
	}
}

func (d *driver) handOver() bool {
	if d.reign == nil {
		return false
	}
	var best *follower
	var heir uint64
	for _, id := range confState(d.roster).GetVoters() {
		f := d.reign.followers[id]
		if id == d.id || !d.inTouch(id) {
			continue
		}
		if best == nil || f.match > best.match || f.match == best.match && f.contact.After(best.contact) {
			best, heir = f, id
		}
	}
	if best != nil {
		d.node.TransferLeader(heir)
	}
	return best != nil
}
