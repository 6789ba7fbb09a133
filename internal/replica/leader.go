package replica

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// leader is what a replica knows only while it leads, in one epoch. Its partition's lock guards it.
type leader struct {
	// epochStart is the log's end when this leadership began.
	epochStart int64
	// acknowledged is the end of the writes that were answered without waiting to commit.
	acknowledged int64
	followers    []*follower
	// proposal is set from when an in-sync set is proposed until the partition's epoch rises.
	proposal *proposal
	// told is what followers hear of compaction.
	told Compaction
	// rounds keeps out markers that were delayed.
	rounds rounds
	// probes counts the calls of Confirm.
	probes int64
}

type proposal struct {
	// isr bounds the high watermark, whatever the controller answers.
	isr []controller.ISRMember
	// refused has the committed set sent in its place, which raises the epoch and so settles the matter.
	refused bool
}

func (p *proposal) has(broker int32) bool {
	return p != nil && slices.ContainsFunc(p.isr, func(m controller.ISRMember) bool { return m.ID == broker })
}

// follower is another replica, as its fetches show it.
type follower struct {
	id          int32
	brokerEpoch int64
	// start and end are NoOffset until its first fetch.
	start, end int64
	// caughtUp is the last time at which it is known to have had all that the leader had.
	caughtUp time.Time
	// lastFetch is when it last fetched, and endThen the leader's end at that time.
	lastFetch time.Time
	endThen   int64
	// joining holds the high watermark for a follower that keeps up but is not yet in
	// sync. Under load it would otherwise never be level with it.
	joining bool
	// served is the offset from which it was last sent records, and servedTo the fetch that got them.
	served   int64
	servedTo *Follower
	// probed is the last probe that it has answered.
	probed int64
	// compaction is what it last reported.
	compaction Compaction
}

func newFollower(id int32) *follower {
	return &follower{id: id, brokerEpoch: -1, start: storage.NoOffset, end: storage.NoOffset, served: storage.NoOffset}
}

func (f *follower) keepsUp(leaderEnd int64, now time.Time, maxLag time.Duration) bool {
	return f.end >= leaderEnd || now.Sub(f.caughtUp) <= maxLag
}

func (l *leader) follower(id int32) *follower {
	for _, f := range l.followers {
		if f.id == id {
			return f
		}
	}
	return nil
}

// appended notes that the log has grown from an end.
func (l *leader) appended(from int64, now time.Time) {
	for _, f := range l.followers {
		if f.end >= from {
			f.caughtUp = now
		}
	}
}

// lead takes on a state in which this replica leads. Like all below, it needs p.mu.
func (p *Partition) lead(old *metadata.Partition, newEpoch bool, now time.Time) {
	m := p.manager
	if p.leader == nil || newEpoch {
		p.leader = &leader{epochStart: p.log.BeginEpoch(p.state.LeaderEpoch)}
	}
	l := p.leader
	if old != nil && old.PartitionEpoch != p.state.PartitionEpoch {
		l.proposal = nil
		if old.Leader == m.nodeID {
			m.counters.noteISR(old.ISR, p.state.ISR)
		}
	}
	var followers []*follower
	for _, id := range p.state.Replicas {
		if id == m.nodeID {
			continue
		}
		f := l.follower(id)
		if f == nil {
			if f = newFollower(id); p.inSync(id) {
				f.caughtUp = now
			}
		}
		followers = append(followers, f)
	}
	l.followers = followers
	p.reviewCompaction()
	if p.countsOnlySynced() {
		p.log.RequestSync()
	}
	p.review(p.log.Offsets().End, now)
}

// committable returns how far the log is held by every replica that could be elected.
func (p *Partition) committable(log storage.Offsets) int64 {
	if len(p.state.ISR) < p.minISR {
		return storage.NoOffset
	}
	end := log.End
	if p.countsOnlySynced() {
		end = log.Synced
	}
	for _, f := range p.leader.followers {
		if f.end < end && (f.joining || p.inSync(f.id) || p.leader.proposal.has(f.id)) {
			end = f.end
		}
	}
	return end
}

// caller returns the follower that a fetch comes from.
func (p *Partition) caller(from *Follower) (*follower, error) {
	f := p.leader.follower(from.ID)
	switch {
	case f == nil:
		return nil, kafkaerr.New(kerr.NotLeaderForPartition, "the caller is not a replica of partition %s", p.id)
	case from.Epoch < f.brokerEpoch || from.Epoch < 0:
		// Every broker sends its epoch, and a position without one could be anybody's.
		return nil, kafkaerr.New(kerr.NotLeaderForPartition, "the fetch is not from the current process of broker %d", f.id)
	case from.Epoch > f.brokerEpoch:
		// A new process may hold less than the last one did.
		f.brokerEpoch, f.start, f.end, f.compaction = from.Epoch, storage.NoOffset, storage.NoOffset, Compaction{}
	}
	return f, nil
}

// noteFetch takes a follower to hold the leader's log below the offset that it asks for.
func (p *Partition) noteFetch(f *follower, want FetchPartition, log storage.Offsets, now time.Time) {
	switch {
	case want.Offset >= log.End:
		f.caughtUp = now
	case want.Offset >= f.endThen && f.lastFetch.After(f.caughtUp):
		f.caughtUp = f.lastFetch
	}
	f.lastFetch, f.endThen = now, log.End
	// A request that the follower gave up on may arrive after a later one.
	f.start, f.end = max(f.start, want.LogStart), max(f.end, want.Offset)
	if f.compaction != want.Compaction {
		f.compaction = want.Compaction
		p.reviewCompaction()
	}
	if !p.inSync(f.id) {
		p.review(log.End, now)
	}
	p.advance(log)
}

// review proposes the in-sync set that the followers' progress calls for, if it is not the present one.
func (p *Partition) review(end int64, now time.Time) {
	l, m := p.leader, p.manager
	// By an image older than the state, a follower that has just been fenced would seem fit to rejoin.
	image, maxLag := m.arriving.Load(), m.replication().MaxLag
	isActive := func(f *follower) bool {
		b := image.Broker(f.id)
		return b.Active() && b.Epoch == f.brokerEpoch
	}
	mayJoin := func(f *follower) bool {
		// Nobody can keep up with a damaged log, and it is not repaired until another replica is complete.
		wanted := f.joining || p.damaged && !p.inSync(f.id) && isActive(f)
		return wanted && f.end >= max(p.bounds.HighWatermark, l.epochStart) && f.start >= p.bounds.Start
	}
	lags := func(f *follower) bool { return p.inSync(f.id) && !f.keepsUp(end, now, maxLag) }
	for _, f := range l.followers {
		f.joining = !p.inSync(f.id) && f.end >= 0 && f.keepsUp(end, now, maxLag) && isActive(f)
	}
	if l.proposal != nil || !slices.ContainsFunc(l.followers, func(f *follower) bool { return mayJoin(f) || lags(f) }) {
		return
	}
	l.proposal = &proposal{}
	for _, id := range p.state.ISR {
		if f := l.follower(id); f == nil || !lags(f) {
			l.proposal.isr = append(l.proposal.isr, controller.ISRMember{ID: id, Epoch: -1})
		}
	}
	for _, f := range l.followers {
		if mayJoin(f) {
			l.proposal.isr = append(l.proposal.isr, controller.ISRMember{ID: f.id, Epoch: f.brokerEpoch})
		}
	}
	m.proposing.add(p)
}

// lowWatermark returns the least start among the replicas on live brokers.
func (p *Partition) lowWatermark() int64 {
	low, image := p.bounds.Start, p.manager.Image()
	for _, f := range p.leader.followers {
		if image.Broker(f.id).Active() {
			low = min(low, f.start)
		}
	}
	return low
}

// nearest returns the in-sync follower in a rack that can serve an offset, or -1 to stay with the leader.
func (p *Partition) nearest(rack string, offset int64) int32 {
	image := p.manager.Image()
	inRack := func(id int32) bool {
		b := image.Broker(id)
		return b.Active() && b.Rack == rack
	}
	best := newFollower(-1)
	if !inRack(p.manager.nodeID) {
		for _, f := range p.leader.followers {
			if p.inSync(f.id) && inRack(f.id) && f.start <= offset && offset <= f.end && f.end > best.end {
				best = f
			}
		}
	}
	return best.id
}
