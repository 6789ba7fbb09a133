package replica

// A leader that has been replaced may not have heard. A write finds that out by
// failing to commit, and a read by a probe: the leader answers each follower's
// fetch at once, and the next fetch of that session shows that the follower still
// took it for the leader after the probe began. Only a replica that counts toward
// the high watermark can have been elected, and it would not go on fetching.

// sentProbe is the last probe that a fetch of a session has answered for a partition.
type sentProbe struct {
	leader *leader
	number int64
	to     *Follower
}

// Confirm is Barrier, and its Write also waits for proof that no other broker led when it was called.
func (t Tenure) Confirm() Write {
	p, w := t.partition, t.Barrier()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.checkLeader(t.epoch) == nil {
		p.leader.probes++
		w.goal.probe = p.leader.probes
		p.wakeFetches(followersOnly)
	}
	return w
}

// exchangeProbe takes a fetch as the answer to the last probe, and reports whether it must carry another. It needs p.mu.
func (p *Partition) exchangeProbe(f *follower, from *Follower, sent *sentProbe) bool {
	if sent.leader == p.leader && sent.to != from {
		f.probed = max(f.probed, sent.number)
	}
	if f.probed == p.leader.probes {
		*sent = sentProbe{}
		return false
	}
	*sent = sentProbe{leader: p.leader, number: p.leader.probes, to: from}
	return true
}

// isConfirmed needs p.mu.
func (p *Partition) isConfirmed(probe int64) bool {
	for _, f := range p.leader.followers {
		if f.probed < probe && (p.inSync(f.id) || p.leader.proposal.has(f.id)) {
			return false
		}
	}
	// Below the minimum, replicas outside the in-sync set stay eligible.
	return len(p.state.ISR) >= p.minISR
}
