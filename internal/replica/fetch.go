package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
)

// FetchRequest reads from many partitions. In an incremental fetch, Partitions
// and Forgotten change the session's set.
type FetchRequest struct {
	SessionID, SessionEpoch int32
	// ByID is set if the keys name topics by id.
	ByID bool
	// FromReplica is set if the caller claims to be another broker.
	FromReplica        bool
	MaxWait            time.Duration
	MinBytes, MaxBytes int
	Partitions         []FetchPartition
	Forgotten          []Key
}

func (r *FetchRequest) isFull() bool {
	return r.SessionEpoch == OpenSession || r.SessionEpoch == NoSession
}

// FetchPartition says what to read from one partition.
type FetchPartition struct {
	Key
	Offset   int64
	MaxBytes int
	// LeaderEpoch is the one that the caller believes current, or AnyEpoch.
	LeaderEpoch int32
	// LastEpoch is that of the last batch the caller has, or negative.
	LastEpoch int32
}

// Fetched is the result for one partition. The caller closes Records.
type Fetched struct {
	Key
	Err error
	// Bounds are both -1 after an error.
	Bounds
	Records disk.Span
	// Diverged is set if the caller holds records that this log does not.
	Diverged *EpochEnd

	entry *fetchEntry
	// behind is set if committed records follow those returned.
	behind bool
}

// EpochEnd is where a leader epoch ends.
type EpochEnd struct {
	Epoch  int32
	Offset int64
}

// Fetch waits until there is enough to return, something is wrong, MaxWait has
// passed or ctx ends. An incremental fetch returns only the partitions that
// have news. The error is the session's.
func (m *Manager) Fetch(ctx context.Context, req *FetchRequest) (sessionID int32, results []Fetched, err error) {
	broker := m.Settings().Broker()
	s, sessionID, err := m.sessions.begin(req, broker.FetchSessionSlots, time.Now())
	if err != nil {
		return 0, nil, err
	}
	defer m.sessions.end(s, sessionID)

	due := s.carried
	for _, want := range req.Partitions {
		due = append(due, s.put(want))
	}
	if !req.isFull() {
		for _, key := range req.Forgotten {
			s.forget(key)
		}
	}
	f := fetch{manager: m, request: req, room: min(req.MaxBytes, int(broker.FetchMaxBytes))}
	f.readAll(s.takeChanged(due))
	if minBytes := min(req.MinBytes, f.room); !f.satisfied(minBytes) && req.MaxWait > 0 && len(s.entries) > 0 {
		timeout := time.NewTimer(req.MaxWait)
		defer timeout.Stop()
		for waiting := true; waiting && !f.satisfied(minBytes); f.readAll(s.takeChanged(due[:0])) {
			select {
			case <-s.wake:
			case <-timeout.C:
				waiting = false
			case <-ctx.Done():
				waiting = false
			}
		}
	}
	return sessionID, f.finish(s), nil
}

// fetch gathers the results of one request.
type fetch struct {
	manager *Manager
	request *FetchRequest
	results []Fetched
	// round tells, for each result, when it was last read.
	round       []int
	rounds      int
	room, bytes int
	// urgent is set once waiting longer would help nobody.
	urgent bool
}

func (f *fetch) satisfied(minBytes int) bool { return f.urgent || f.bytes >= minBytes }

// readAll reads entries, each once, replacing what earlier rounds read from them.
func (f *fetch) readAll(entries []*fetchEntry) {
	f.rounds++
	for _, e := range entries {
		if e.removed {
			continue
		}
		if e.slot == 0 {
			f.results, f.round = append(f.results, Fetched{}), append(f.round, 0)
			e.slot = len(f.results)
		}
		if f.round[e.slot-1] == f.rounds {
			continue
		}
		f.round[e.slot-1] = f.rounds
		r := &f.results[e.slot-1]
		f.bytes -= r.Records.Len()
		r.Records.Close()
		*r = Fetched{Key: e.want.Key, entry: e}
		if r.Err = f.read(e, r); r.Err != nil {
			r.Bounds = unreported
		}
		f.bytes += r.Records.Len()
		f.urgent = f.urgent || r.Err != nil || r.Diverged != nil || r.behind
	}
}

func (f *fetch) read(e *fetchEntry, r *Fetched) error {
	p, err := f.manager.Partition(e.want.Key)
	if err != nil {
		if old := e.partition; old != nil && errors.Is(err, kerr.UnknownTopicID) && f.manager.Image().Topic(old.id.Topic) != nil {
			return kerr.InconsistentTopicID
		}
		return err
	}
	// Watching starts before reading, so that no change falls between the two.
	e.watch(p)
	leader, err := p.asLeader(e.want.LeaderEpoch)
	if err != nil {
		return err
	}
	if f.request.FromReplica {
		return kafkaerr.New(kerr.NotLeaderForPartition, "the caller is not a replica of partition %s", p.id)
	}
	r.Bounds = leader.Bounds
	if r.Diverged, err = p.divergence(e.want, leader.Start); r.Diverged != nil || err != nil {
		return err
	}
	// The first batch of a reply may exceed every limit, or it would block its consumer for good.
	batches, err := p.log.Read(storage.ReadRequest{
		Offset: e.want.Offset, Limit: leader.HighWatermark,
		MaxBytes: min(e.want.MaxBytes, f.room-f.bytes), AtLeastOne: f.bytes == 0,
	})
	r.Records, r.behind = batches.Span, batches.Next < leader.HighWatermark
	return err
}

// divergence holds the caller's last epoch against the log's history.
func (p *Partition) divergence(want FetchPartition, start int64) (*EpochEnd, error) {
	if want.LastEpoch < 0 || want.Offset < start {
		return nil, nil
	}
	switch epoch, end := p.log.EndOfEpoch(want.LastEpoch); {
	case epoch == storage.NoEpoch:
		return nil, kafkaerr.New(kerr.OffsetOutOfRange, "partition %s has not reached leader epoch %d", p.id, want.LastEpoch)
	case epoch < want.LastEpoch || end < want.Offset:
		return &EpochEnd{Epoch: epoch, Offset: end}, nil
	}
	return nil, nil
}

// finish picks the results that are news, and the entries that the next fetch must look at.
func (f *fetch) finish(s *session) []Fetched {
	var starved, served []*fetchEntry
	news := f.results[:0]
	for _, r := range f.results {
		e, size := r.entry, r.Records.Len()
		e.slot = 0
		// The client may ask for the same offset again, so a partition that gave records stays due.
		unsettled := size > 0 || r.Err != nil || r.Diverged != nil
		if unsettled {
			served = append(served, e)
		} else if r.behind {
			starved = append(starved, e)
		}
		if unsettled || r.Bounds != e.reported {
			news, e.reported = append(news, r), r.Bounds
		}
		if size > 0 {
			e.partition.bytesOut.Add(int64(size))
		}
	}
	s.carried = slices.Concat(starved, served)
	return news
}
