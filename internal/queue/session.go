package queue

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/delivery"
)

const (
	// The epochs that open and close a session.
	openingEpoch, closingEpoch = 0, -1
	// maxSeats bounds the partitions of all sessions together.
	maxSeats = 1_000_000
	// maxIdle is how long a session lasts without a request, unless its group's locks last longer.
	maxIdle = 10 * time.Minute
)

type sessionKey struct{ group, member, principal string }

type session struct {
	key      sessionKey
	holder   delivery.Holder
	settings groupSettings

	// epoch is that of the next request.
	epoch int32
	seats map[metadata.PartitionKey]*seat
	// order has the same seats, and turn says at which of them the next fetch starts.
	order []*seat
	turn  int
	// requests counts those under way, and used is when the last ended.
	requests int
	used     time.Time
	idle     *time.Timer
	unbind   func() bool
	// over is closed when the session ends or is opened anew, which stops the fetches under way.
	over  chan struct{}
	ended bool
	// holdingSince is when it began to wait with records in hand, or zero if it has got or acknowledged some since.
	holdingSince time.Time
}

// A seat is a session's place at one partition.
type seat struct {
	key metadata.PartitionKey
	// lane is nil until the partition has been opened.
	lane *lane
	// left is zero while the partition is fetched from. After that the seat stays while it may hold records.
	left time.Time
	// served is set once the lane has answered a fetch, and failed while the last fetch had an error.
	served, failed atomic.Bool
}

// enterLocked finds or opens the session of a request, and counts the request's epoch.
func (s *Service) enterLocked(req *Request) (*session, error) {
	key := sessionKey{req.Group, req.Member, req.Principal}
	se := s.sessions[key]
	switch {
	case req.Epoch == openingEpoch && req.Fetch == nil:
		return nil, kafkaerr.New(kerr.InvalidShareSessionEpoch, "only a fetch can open a share session")
	case req.Epoch == openingEpoch && slices.ContainsFunc(req.Partitions, func(p Partition) bool { return len(p.Acks) > 0 }):
		return nil, kafkaerr.New(kerr.InvalidRequest, "the fetch that opens a share session cannot acknowledge records")
	case s.closed || se == nil && req.Epoch != openingEpoch:
		return nil, kafkaerr.New(kerr.ShareSessionNotFound, "the member has no share session on this broker")
	case req.Epoch != openingEpoch && req.Epoch != closingEpoch && req.Epoch != se.epoch:
		return nil, kafkaerr.New(kerr.InvalidShareSessionEpoch, "the share session is at epoch %d, not %d", se.epoch, req.Epoch)
	case s.seats+se.newSeats(req) > maxSeats:
		return nil, kafkaerr.New(kerr.ShareSessionLimitReached, "the share sessions of this broker may have %d partitions in all", maxSeats)
	}
	if se == nil {
		if limit := s.cfg.Replicas.Settings().Broker().Shares.MaxSessions; len(s.sessions) >= limit {
			return nil, kafkaerr.New(kerr.ShareSessionLimitReached, "this broker has %d share sessions, which is group.share.max.share.sessions", limit)
		}
		se = s.newSessionLocked(key)
	}
	if req.Epoch == openingEpoch {
		s.bindLocked(req.Connection(), se)
	}
	if req.Epoch != closingEpoch {
		se.epoch = req.Epoch%math.MaxInt32 + 1
	}
	se.requests++
	return se, nil
}

// newSeats counts the partitions of a request that the session, which may be nil, does not have.
func (se *session) newSeats(req *Request) (n int) {
	for i := range req.Partitions {
		if se == nil || se.seats[req.Partitions[i].Key] == nil {
			n++
		}
	}
	return n
}

func (s *Service) newSessionLocked(key sessionKey) *session {
	s.opened++
	se := &session{
		// No other session shares its locks, whether another principal's or a later one of the same member.
		key: key, holder: delivery.Holder{Member: fmt.Sprintf("%s (session %d)", key.member, s.opened)},
		settings: groupSettings{replicas: s.cfg.Replicas, group: key.group}, seats: map[metadata.PartitionKey]*seat{},
	}
	se.idle = time.AfterFunc(maxIdle, func() { s.endIfIdle(se) })
	s.sessions[key] = se
	return se
}

// bindLocked starts a session afresh on a connection. As in Kafka, a member that opens anew keeps its locks.
func (s *Service) bindLocked(connection context.Context, se *session) {
	if se.over != nil {
		se.unbind()
		close(se.over)
	}
	over, now := make(chan struct{}), time.Now()
	se.over, se.holdingSince = over, time.Time{}
	se.unbind = context.AfterFunc(connection, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if se.over == over {
			s.endLocked(se)
		}
	})
	for _, st := range se.order {
		if st.left.IsZero() {
			st.left = now
		}
		st.served.Store(false)
		st.failed.Store(false)
	}
}

// seatLocked returns the session's seat at a partition. A new one is not fetched from.
func (s *Service) seatLocked(se *session, key metadata.PartitionKey, now time.Time) *seat {
	st := se.seats[key]
	if st == nil {
		st = &seat{key: key, left: now}
		se.seats[key], se.order = st, append(se.order, st)
		s.seats++
	}
	return st
}

// pruneLocked drops the seats that are not fetched from and can hold nothing.
func (s *Service) pruneLocked(se *session, now time.Time) {
	se.order = slices.DeleteFunc(se.order, func(st *seat) bool {
		if st.left.IsZero() || st.lane != nil && now.Sub(st.left) <= se.settings.get().LockDuration+storeWait {
			return false
		}
		s.detachLocked(st, se.holder)
		delete(se.seats, st.key)
		s.seats--
		return true
	})
}

func (s *Service) endIfIdle(se *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch rest := max(maxIdle, se.settings.get().LockDuration) - time.Since(se.used); {
	case se.ended:
	case se.requests > 0:
		se.idle.Reset(maxIdle)
	case rest > 0:
		se.idle.Reset(rest)
	default:
		s.endLocked(se)
	}
}

func (s *Service) endLocked(se *session) {
	if se.ended {
		return
	}
	se.ended = true
	se.idle.Stop()
	se.unbind()
	close(se.over)
	for _, st := range se.order {
		s.detachLocked(st, se.holder)
	}
	s.seats -= len(se.order)
	se.seats, se.order = nil, nil
	delete(s.sessions, se.key)
}
