// Package groupclient is a member of a classic group, whatever the group shares
// out. It sends raw requests through a franz-go client, so it works on Kafka too.
//
// # Contract
//
// Its user calls Join, and again whenever Due signals. Between joins it sends
// heartbeats, until Leave or the end of the client. Join and Leave belong to one
// goroutine at a time; Due and Lost are for any.
//
// A static member that restarts takes its old place without a rebalance, and is
// handed the assignment that was made for its former self. A Join of a settled
// group starts a rebalance only if it is the leader's or its metadata is new.
package groupclient

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = time.Second
)

// ErrLost is Join's answer when the group has gone on without the member, so that what
// it held may have been someone else's. Its user gives all that up, and joins again.
var ErrLost = errors.New("the group has gone on without this member")

// Config is what New needs.
type Config struct {
	// Client must not be in a group of its own.
	Client *kgo.Client
	Group  string
	// Instance makes the member static, unless it is empty.
	Instance               string
	ProtocolType, Protocol string
	// SessionTimeout is how long the group waits for a heartbeat, and RebalanceTimeout how long for a Join that is due.
	SessionTimeout, RebalanceTimeout time.Duration
	// HeartbeatInterval, if set, is the longest time between heartbeats.
	HeartbeatInterval time.Duration
	Logger            *slog.Logger
}

// Request is one member's part in a rebalance.
type Request struct {
	Metadata []byte
	// Claims says that Metadata claims something from an earlier generation. Only then can Join return ErrLost.
	Claims bool
	// Lead is called on the leader, and returns each member's assignment. It must take less than a session.
	Lead func(context.Context, []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment
}

// Generation is the outcome of a rebalance.
type Generation struct {
	ID         int32
	MemberID   string
	Assignment []byte
}

// Member is one member of a group.
type Member struct {
	// syncSent belongs to the goroutine that joins.
	syncSent time.Time

	cfg      Config
	instance *string
	due      chan struct{}

	mu sync.Mutex
	id string
	// generation is the last that the member has joined, or 0.
	generation int32
	lost       bool
	fenced     error
	// pulse is the run of heartbeats whose answers count, if any.
	pulse *pulse
}

// New returns a member that has yet to join.
func New(cfg Config) *Member {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	m := &Member{cfg: cfg, due: make(chan struct{}, 1)}
	if cfg.Instance != "" {
		m.instance = &cfg.Instance
	}
	return m
}

// Due signals that a Join is needed, after the first.
func (m *Member) Due() <-chan struct{} { return m.due }

// Lost reports whether what the member was assigned may be someone else's. A Join that succeeds clears it.
func (m *Member) Lost() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The clock is read here too, since a process that was frozen may ask before its heartbeats wake.
	if m.pulse != nil && time.Since(m.pulse.confirmed) >= m.cfg.SessionTimeout {
		m.lose(errSilence)
	}
	return m.lost
}

// Join takes part in a rebalance. It tries until ctx ends or the broker refuses for good.
func (m *Member) Join(ctx context.Context, r Request) (Generation, error) {
	m.Lost()
	m.quiet()
	for backoff := firstBackoff; ; {
		if err := m.barred(r); err != nil {
			return Generation{}, err
		}
		g, err := m.attempt(ctx, r)
		switch {
		case err == nil:
			if err := m.barred(r); err != nil {
				return Generation{}, err
			}
			m.beat(g)
			return g, nil
		case ctx.Err() != nil:
			return Generation{}, ctx.Err()
		case errors.Is(err, kerr.MemberIDRequired), errors.Is(err, kerr.RebalanceInProgress):
			continue
		case expelled(err):
			m.mu.Lock()
			m.lose(err)
			m.mu.Unlock()
			continue
		case !transient(err):
			return Generation{}, m.explain(err)
		}
		m.cfg.Logger.Warn("joining the group failed; trying again", "group", m.cfg.Group, "error", err)
		select {
		case <-ctx.Done():
			return Generation{}, ctx.Err()
		case <-time.After(backoff):
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

func (m *Member) barred(r Request) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fenced == nil && m.lost && r.Claims {
		return ErrLost
	}
	return m.fenced
}

func (m *Member) attempt(ctx context.Context, r Request) (Generation, error) {
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.InstanceID, join.ProtocolType = m.cfg.Group, m.instance, m.cfg.ProtocolType
	join.SessionTimeoutMillis = int32(m.cfg.SessionTimeout.Milliseconds())
	join.RebalanceTimeoutMillis = int32(m.cfg.RebalanceTimeout.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: m.cfg.Protocol, Metadata: r.Metadata}}
	m.mu.Lock()
	join.MemberID = m.id
	m.mu.Unlock()
	joined, err := join.RequestWith(ctx, m.cfg.Client)
	if err != nil {
		return Generation{}, err
	}
	if err := m.admit(joined); err != nil {
		return Generation{}, err
	}

	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.Generation, req.MemberID, req.InstanceID = m.cfg.Group, joined.Generation, joined.MemberID, m.instance
	req.ProtocolType, req.Protocol = &m.cfg.ProtocolType, &m.cfg.Protocol
	if joined.LeaderID == joined.MemberID && !joined.SkipAssignment {
		req.GroupAssignment = r.Lead(ctx, joined.Members)
	}
	m.syncSent = time.Now()
	synced, err := req.RequestWith(ctx, m.cfg.Client)
	if err != nil {
		return Generation{}, err
	}
	return Generation{joined.Generation, joined.MemberID, synced.MemberAssignment}, kerr.ErrorForCode(synced.ErrorCode)
}

func (m *Member) admit(joined *kmsg.JoinGroupResponse) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := kerr.ErrorForCode(joined.ErrorCode)
	if err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.id = joined.MemberID
	}
	if err == nil {
		// A static member keeps its id through a rebalance that it misses.
		if m.generation > 0 && joined.Generation > m.generation+1 {
			m.lose(kerr.IllegalGeneration)
		}
		m.generation = joined.Generation
	}
	return err
}

// Leave gives up the member's place, so that the others need not wait for its session to end.
func (m *Member) Leave(ctx context.Context) error {
	m.quiet()
	m.mu.Lock()
	id, fenced := m.id, m.fenced != nil
	m.id, m.generation, m.lost = "", 0, true
	m.mu.Unlock()
	if fenced || id == "" && m.instance == nil {
		return nil
	}
	return m.leave(ctx, id)
}

func (m *Member) leave(ctx context.Context, id string) error {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID = m.cfg.Group, id
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: id, InstanceID: m.instance}}
	resp, err := req.RequestWith(ctx, m.cfg.Client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err == nil && len(resp.Members) > 0 {
		err = kerr.ErrorForCode(resp.Members[0].ErrorCode)
	}
	if err == nil || expelled(err) {
		return nil
	}
	return fmt.Errorf("leaving group %s: %w", m.cfg.Group, err)
}
