package replica

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
)

// admission is what a partition lets one fetch read.
type admission struct {
	// limit is the first offset that the caller may not see, or NoOffset if it gets no records.
	limit int64
	brake brake
}

var nothing = admission{limit: storage.NoOffset}

// read fills in one result.
func (f *fetch) read(e *fetchEntry, r *Fetched, now time.Time) error {
	from := f.request.Follower
	p, err := f.find(e)
	if err != nil {
		return err
	}
	// Watching starts before reading, so that no change falls between the two.
	e.watch(p, f.request.reader())
	var may admission
	if from != nil {
		may, err = p.admitFollower(from, e, r, now)
	} else {
		may, err = p.admitConsumer(f.request, e.want, r)
	}
	if err != nil || may == nothing {
		return err
	}
	if e.want.Offset < may.limit {
		if delay := may.brake.delay(now); delay > 0 {
			r.held, f.wait = true, min(f.wait, delay)
			return nil
		}
	}
	// The first batch of a reply may exceed every limit, or it would block its consumer for good.
	ask := storage.ReadRequest{
		Offset: e.want.Offset, Limit: may.limit, MaxBytes: min(e.want.MaxBytes, f.room-f.bytes), AtLeastOne: f.bytes == 0, SkipEmpty: from == nil,
	}
	if e.reader == byCommittedConsumer {
		if err := f.readStable(p, ask, r); err != nil {
			return f.readCold(p, e, ask, r, err)
		}
		return nil
	}
	batches, err := p.log.Read(ask)
	if from != nil && errors.Is(err, kerr.KafkaStorageError) {
		p.log.Recheck(e.want.Offset) // Or the follower would wait for the scrub.
	}
	if err != nil {
		return f.readCold(p, e, ask, r, err)
	}
	if from != nil && batches.Span.Len() > 0 {
		again, err := p.noteServed(from, e.want)
		if err != nil {
			batches.Span.Close()
			return err
		}
		// The records must be those that the bound in the reply describes.
		if bound := p.log.Compaction().Bound; bound != r.Compaction.Bound && e.want.Offset < bound {
			batches.Span.Close()
			r.behind = true
			return nil
		}
		// A follower that finds a batch corrupt can only ask for it again.
		if again {
			p.log.Recheck(e.want.Offset)
		}
	}
	may.brake.charge(batches.Span.Len())
	r.Records, r.behind = batches.Span, batches.Next < may.limit
	return nil
}

func (f *fetch) readStable(p *Partition, ask storage.ReadRequest, r *Fetched) error {
	batches, aborted, err := p.log.ReadStable(ask, max(maxAborted-f.aborted, 0))
	if err == nil && aborted == nil {
		aborted = []storage.Aborted{}
	}
	r.Records, r.Aborted, r.behind = batches.Span, aborted, batches.Next < ask.Limit
	return err
}

func (p *Partition) admitFollower(from *Follower, e *fetchEntry, r *Fetched, now time.Time) (admission, error) {
	want := e.want
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(want.LeaderEpoch); err != nil {
		return nothing, err
	}
	f, err := p.caller(from)
	if err != nil {
		return nothing, err
	}
	log := p.log.Offsets()
	r.Bounds = Bounds{Start: p.startOf(log), HighWatermark: max(p.bounds.HighWatermark, log.Start), LastStable: max(p.bounds.LastStable, log.Start)}
	if r.Start <= want.Offset && want.Offset < log.Start {
		return nothing, kerr.OffsetMovedToTieredStorage
	}
	if r.Diverged, err = p.divergence(want, log.Start); r.Diverged != nil || err != nil {
		return nothing, err
	}
	if log.Start <= want.Offset && want.Offset <= log.End {
		// Its position must not count if it is about to empty its log.
		bound := p.leader.told.Bound
		if r.stale = want.LogStart < want.Offset && mayMissTombstones(want.Offset, want.Compaction.Bound, bound); r.stale {
			r.Compaction = p.leader.told
			return nothing, nil
		}
		r.probing = p.exchangeProbe(f, from, &e.probe)
		p.noteFetch(f, want, log, now)
		r.Bounds, r.Compaction = p.bounds, p.leader.told
	}
	return admission{limit: log.End, brake: p.leaderBrake(f.id)}, nil
}

// noteServed reports whether an earlier fetch of the follower got the records just read.
func (p *Partition) noteServed(from *Follower, want FetchPartition) (again bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Uncommitted bytes are this leader's only if it did not step down and truncate meanwhile.
	if err := p.checkLeader(want.LeaderEpoch); err != nil {
		return false, err
	}
	f, err := p.caller(from)
	if err != nil {
		return false, err
	}
	again = f.served == want.Offset && f.servedTo != from
	f.served, f.servedTo = want.Offset, from
	return again, nil
}

func (p *Partition) admitConsumer(req *FetchRequest, want FetchPartition, r *Fetched) (_ admission, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil && req.MayReadFollower {
		return p.admitToFollower(req, want, r)
	}
	if err := p.checkLeader(want.LeaderEpoch); err != nil {
		return nothing, err
	}
	if want.Offset < p.bounds.Start {
		return nothing, p.belowStart(want.Offset, p.bounds.Start)
	}
	r.Bounds = p.bounds
	if r.Diverged, err = p.divergence(want, p.bounds.Start); r.Diverged != nil || err != nil {
		return nothing, err
	}
	if req.MayReadFollower && req.Rack != "" && p.manager.replication().RackAwareReads {
		if r.Preferred = p.nearest(req.Rack, want.Offset); r.Preferred >= 0 {
			return nothing, nil
		}
	}
	return admission{limit: p.bounds.end(req.ReadCommitted)}, nil
}

// admitToFollower sends a consumer back to the leader whenever this replica
// cannot judge its offset. Told that it is out of range, it would skip or repeat records.
func (p *Partition) admitToFollower(req *FetchRequest, want FetchPartition, r *Fetched) (admission, error) {
	if err := p.checkEpoch(want.LeaderEpoch); err != nil {
		return nothing, err
	}
	if !p.inSync(p.manager.nodeID) || p.damaged || want.Offset < p.bounds.Start || want.Offset > p.log.Offsets().End {
		return nothing, p.notLeader()
	}
	if diverged, err := p.divergence(want, p.bounds.Start); diverged != nil || err != nil {
		return nothing, p.notLeader()
	}
	r.Bounds = p.bounds
	return admission{limit: p.bounds.end(req.ReadCommitted)}, nil
}

// divergence holds the caller's last epoch against the partition's history. It needs p.mu.
func (p *Partition) divergence(want FetchPartition, start int64) (*EpochEnd, error) {
	if want.LastEpoch < 0 || want.Offset < start {
		return nil, nil
	}
	switch epoch, end := p.endOfEpoch(want.LastEpoch); {
	case epoch == storage.NoEpoch:
		return nil, kafkaerr.New(kerr.OffsetOutOfRange, "partition %s has not reached leader epoch %d", p.id, want.LastEpoch)
	case epoch < want.LastEpoch || end < want.Offset:
		return &EpochEnd{Epoch: epoch, Offset: end}, nil
	}
	return nil, nil
}
