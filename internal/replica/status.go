package replica

import "github.com/klamm-io/klamm/internal/storage"

// Status describes a replica at one moment.
type Status struct {
	Leads bool
	// LeaderEpoch is AnyEpoch unless the replica is in service.
	LeaderEpoch int32
	Bounds
	// LocalStart and End are the log's.
	LocalStart, End int64
}

// Status describes the replica.
func (p *Partition) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	log := p.log.Offsets()
	s := Status{Leads: p.leader != nil, LeaderEpoch: AnyEpoch, Bounds: p.bounds, LocalStart: log.Start, End: log.End}
	if p.state != nil {
		s.LeaderEpoch = p.state.LeaderEpoch
	}
	return s
}

// Lag returns how many committed records the replica knows that it lacks.
func (p *Partition) Lag() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader != nil {
		return 0
	}
	return max(p.leaderHighWatermark-p.log.Offsets().End, 0)
}

// ReadCommitted copies whole batches from below the replica's own high watermark, whether or not it leads.
func (p *Partition) ReadCommitted(offset int64, maxBytes int) ([]byte, error) {
	batches, err := p.log.Read(storage.ReadRequest{Offset: offset, Limit: p.Status().HighWatermark, MaxBytes: maxBytes, AtLeastOne: true})
	if err != nil || batches.Span.Len() == 0 {
		return nil, err
	}
	defer batches.Span.Close()
	data := make([]byte, batches.Span.Len())
	if err := batches.Span.Fill(data); err != nil {
		return nil, err
	}
	return data, nil
}
