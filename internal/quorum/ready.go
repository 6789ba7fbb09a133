package quorum

import (
	"errors"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

func (d *driver) handleReady(ready raft.Ready) error {
	for _, m := range ready.Messages {
		switch m.GetTo() {
		case raft.LocalAppendThread:
			if err := d.store(m, ready.HardState); err != nil {
				return err
			}
		case raft.LocalApplyThread:
			d.applying.push(func() error { return d.apply(m) })
		default:
			d.send(m)
		}
	}
	for _, state := range ready.ReadStates {
		d.reign.confirmRead(state)
	}
	return nil
}

// store has the writer make a change durable, and only then releases the messages that depend on it.
func (d *driver) store(m *raftpb.Message, hard *raftpb.HardState) error {
	job := write{entries: m.GetEntries()}
	if !raft.IsEmptyHardState(hard) {
		job.hard = hard
	}
	incoming := d.snapshots.incoming
	if at := m.GetSnapshot().GetMetadata().GetIndex(); at != 0 {
		if job.install = incoming.state; job.install.GetIndex() != at {
			return errors.New("raft has restored a snapshot that it was not given")
		}
		d.last, d.snapshots.installing = at, true
		d.setRoster(job.install.GetRoster(), at)
	}
	d.snapshots.incoming = download{}
	if n := len(job.entries); n > 0 {
		d.last = job.entries[n-1].GetIndex()
	}
	job.done = func() {
		wantsSnapshot := d.writer.log.wantsSnapshot(d.q.cfg.SnapshotBytes)
		d.post(func() error {
			d.storing--
			d.snapshots.due = wantsSnapshot
			if job.install != nil {
				if err := d.installed(m.GetSnapshot(), incoming); err != nil {
					return err
				}
			}
			if err := d.storage.Append(job.entries); err != nil {
				return err
			}
			d.release(m)
			return nil
		})
	}
	d.storing++
	d.writer.jobs.push(job)
	return nil
}

func (d *driver) release(m *raftpb.Message) {
	for _, resp := range m.GetResponses() {
		if resp.GetTo() == d.id {
			_ = d.node.Step(resp) // It fails only if this node is no longer a member.
		} else {
			d.send(resp)
		}
	}
}

// apply runs on the state machine's goroutine.
func (d *driver) apply(m *raftpb.Message) error {
	type effect struct {
		applied bool
		roster  *pb.Roster
	}
	effects := make([]effect, len(m.GetEntries()))
	for i, e := range m.GetEntries() {
		applied, err := d.applier.apply(e)
		if err != nil {
			return err
		}
		effects[i] = effect{applied, d.applier.roster}
	}
	d.post(func() error {
		for i, e := range m.GetEntries() {
			d.applied, d.appliedTerm = e.GetIndex(), e.GetTerm()
			if e.GetType() != raftpb.EntryNormal && d.applied > d.rosterIndex {
				d.changeRoster(effects[i].roster)
			}
		}
		d.release(m)
		d.publish() // A proposer must find its own change.
		for i, e := range m.GetEntries() {
			d.resolve(e, effects[i].applied)
		}
		if d.snapshots.due {
			d.takeSnapshot()
		}
		return nil
	})
	return nil
}

func (d *driver) changeRoster(roster *pb.Roster) {
	d.q.cfg.Logger.Info("the quorum's members have changed", "change", describeChange(d.roster, roster))
	for _, step := range raftSteps(d.roster, roster) {
		d.node.ApplyConfChange(step)
	}
	d.setRoster(roster, d.applied)
	// After a restart, a node that had forgotten the commit might wait for a voter that is gone.
	d.writer.jobs.push(write{sync: true})
}

func (d *driver) setRoster(roster *pb.Roster, index uint64) {
	d.roster, d.rosterIndex, d.unrecorded = roster, index, false
	d.dropFormerPeers()
}
