package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage"
)

// maxAborted bounds the aborted transactions in one reply, but for those that were open at its first batch.
// The last read of the tier that begins within the bound may add as many again.
const maxAborted = 10_000

// FetchRequest reads from many partitions. In an incremental fetch, Partitions
// and Forgotten change the session's set.
type FetchRequest struct {
	SessionID, SessionEpoch int32
	// ByID is set if the keys name topics by id.
	ByID bool
	// Owner is the caller. A session serves only the one that opened it.
	Owner auth.Principal
	// Access is nil if the caller may read every topic.
	Access Access
	// Follower is set if the caller is another broker.
	Follower *Follower
	// MayReadFollower is set for a consumer that can read from other replicas than the leader.
	MayReadFollower bool
	// ReadCommitted stops a consumer at the last stable offset. It means nothing from a follower.
	ReadCommitted bool
	// Rack is the consumer's.
	Rack               string
	MaxWait            time.Duration
	MinBytes, MaxBytes int
	Partitions         []FetchPartition
	Forgotten          []Key
}

// Follower is a broker's process. Its Epoch is -1 if the request gives none.
type Follower struct {
	ID    int32
	Epoch int64
}

func (r *FetchRequest) isFull() bool {
	return r.SessionEpoch == OpenSession || r.SessionEpoch == NoSession
}

func (r *FetchRequest) reader() reader {
	switch {
	case r.Follower != nil:
		return byFollower
	case r.ReadCommitted:
		return byCommittedConsumer
	}
	return byConsumer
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
	// LogStart is where a follower's log starts.
	LogStart int64
	// Compaction is a follower's.
	Compaction Compaction
}

// Fetched is the result for one partition. The caller closes Records.
type Fetched struct {
	Key
	Err error
	// Bounds are all -1 after an error, unless it tells a follower that it is out of range.
	Bounds
	Records disk.Span
	// Aborted lists the aborted transactions that overlap Records, by first offset.
	// It is nil unless the partition was read under read_committed.
	Aborted []storage.Aborted
	// Diverged is set if the caller holds records that this log does not.
	Diverged *EpochEnd
	// Preferred is the replica that the consumer should read from instead, or -1.
	Preferred int32
	// Compaction is for a follower.
	Compaction Compaction

	entry *fetchEntry
	// behind is set if the caller may read records after those returned, and held if a throttle or the tier keeps them back.
	behind, held bool
	// stale is set if the follower will see from Compaction that it must start again.
	stale bool
	// probing is set if the leader waits for the follower to fetch again.
	probing bool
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
	slots := broker.FetchSessionSlots
	if req.Follower != nil {
		slots += followerSessionSlots
		if m.Image().Broker(req.Follower.ID) != nil {
			m.contacts.note(req.Follower.ID, time.Now())
		}
	}
	s, sessionID, err := m.sessions.begin(req, slots, time.Now())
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
	f := fetch{manager: m, request: req, room: min(req.MaxBytes, int(broker.FetchMaxBytes)), wait: req.MaxWait}
	f.readAll(s.takeChanged(f.addRevoked(s, due)))
	minBytes := min(req.MinBytes, f.room)
	if f.loading && f.bytes == 0 {
		minBytes, f.wait = 1, broker.Tier.FetchWait
	}
	if !f.satisfied(minBytes) && f.wait > 0 && len(s.entries) > 0 {
		if s.timeout == nil {
			s.timeout = time.NewTimer(f.wait)
		} else {
			s.timeout.Reset(f.wait)
		}
		defer s.timeout.Stop()
		for waiting := true; waiting && !f.satisfied(minBytes); f.readAll(s.takeChanged(due[:0])) {
			select {
			case <-s.wake:
			case <-s.timeout.C:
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
	aborted     int
	wait        time.Duration
	// urgent is set once waiting longer would help nobody.
	urgent bool
	// loading is set once some partition waits for the tier.
	loading bool
}

func (f *fetch) satisfied(minBytes int) bool { return f.urgent || f.bytes >= minBytes }

// readAll reads entries, each once, replacing what earlier rounds read from them.
func (f *fetch) readAll(entries []*fetchEntry) {
	if f.rounds++; f.rounds == 1 {
		f.results, f.round = slices.Grow(f.results, len(entries)), slices.Grow(f.round, len(entries))
	}
	var now time.Time
	if f.request.Follower != nil {
		now = time.Now()
	}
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
		f.bytes, f.aborted = f.bytes-r.Records.Len(), f.aborted-len(r.Aborted)
		r.Records.Close()
		*r = Fetched{Key: e.want.Key, Preferred: -1, entry: e}
		r.Err = f.read(e, r, now)
		if r.Err != nil && (f.request.Follower == nil || !errors.Is(r.Err, kerr.OffsetOutOfRange)) {
			r.Bounds = unreported
		}
		f.bytes, f.aborted = f.bytes+r.Records.Len(), f.aborted+len(r.Aborted)
		f.urgent = f.urgent || r.needsAction() || r.behind || f.followerAwaitsBounds(e.reported, r.Bounds)
	}
}

// needsAction reports whether the caller must change what it asks for, or ask again.
func (r *Fetched) needsAction() bool {
	return r.Err != nil || r.Diverged != nil || r.Preferred >= 0 || r.stale || r.probing
}

// followerAwaitsBounds reports whether somebody waits for a follower to learn of new bounds:
// a DeleteRecords for the start, or a consumer in its rack for the high watermark.
func (f *fetch) followerAwaitsBounds(told, current Bounds) bool {
	return f.request.Follower != nil && told != current && (told.Start != current.Start || f.manager.replication().RackAwareReads)
}

// finish picks the results that are news, and the entries that the next fetch must look at.
func (f *fetch) finish(s *session) []Fetched {
	var starved, served []*fetchEntry
	news := f.results[:0]
	for _, r := range f.results {
		e, size := r.entry, r.Records.Len()
		e.slot = 0
		// The client may ask for the same offset again, so a partition that gave records stays due.
		unsettled := size > 0 || r.needsAction()
		if unsettled {
			served = append(served, e)
		} else if r.behind || r.held {
			starved = append(starved, e)
		}
		if unsettled || r.Bounds != e.reported || r.Compaction != e.told {
			news, e.reported, e.told = append(news, r), r.Bounds, r.Compaction
		}
		if size > 0 && f.request.Follower == nil {
			e.partition.bytesOut.Add(int64(size))
		}
	}
	s.carried = slices.Concat(starved, served)
	return news
}
