package groupclient

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxInterval bounds how late a member hears of a rebalance.
const maxInterval = 500 * time.Millisecond

// pulse is the heartbeats of one generation. Member.mu guards it.
type pulse struct {
	stop chan struct{}
	// confirmed is when the last heartbeat that was answered was sent.
	confirmed time.Time
	// asked is when a Join became due, if it has.
	asked time.Time
}

func (m *Member) beat(g Generation) {
	m.quiet()
	m.mu.Lock()
	defer m.mu.Unlock()
	// The session may have begun as soon as the SyncGroup was sent. One that waited long
	// for its leader was renewed by the answer, and must leave time for a first heartbeat.
	age := min(time.Since(m.syncSent), m.cfg.SessionTimeout/2)
	m.lost, m.pulse = false, &pulse{stop: make(chan struct{}), confirmed: time.Now().Add(-age)}
	go m.run(m.pulse, g)
}

// quiet ends the heartbeats and withdraws their signal. One in flight is
// left to finish, since cancelling it would cut a connection that others share.
func (m *Member) quiet() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopPulse()
	select {
	case <-m.due:
	default:
	}
}

func (m *Member) stopPulse() {
	if m.pulse != nil {
		close(m.pulse.stop)
		m.pulse = nil
	}
}

func (m *Member) signal() {
	select {
	case m.due <- struct{}{}:
	default:
	}
}

// lose needs mu held.
func (m *Member) lose(cause error) {
	if !m.lost && m.generation > 0 {
		m.cfg.Logger.Warn("lost its place in the group", "group", m.cfg.Group, "cause", cause)
	}
	switch {
	case errors.Is(cause, kerr.FencedInstanceID):
		m.fenced = m.explain(cause)
	case errors.Is(cause, kerr.UnknownMemberID):
		m.id = ""
	}
	m.lost = true
	m.stopPulse()
	m.signal()
}

func (m *Member) run(p *pulse, g Generation) {
	ticker := time.NewTicker(max(min(m.cfg.SessionTimeout/4, maxInterval, cmp.Or(m.cfg.HeartbeatInterval, maxInterval)), time.Millisecond))
	defer ticker.Stop()
	alive := m.cfg.Client.Context()
	for {
		select {
		case <-p.stop:
			return
		case <-alive.Done():
			return
		case <-ticker.C:
		}
		req := kmsg.NewPtrHeartbeatRequest()
		req.Group, req.Generation, req.MemberID, req.InstanceID = m.cfg.Group, g.ID, g.MemberID, m.instance
		sent := time.Now()
		// Half a session leaves time for a second try on a new connection.
		ctx, cancel := context.WithTimeout(alive, m.cfg.SessionTimeout/2)
		resp, err := req.RequestWith(ctx, m.cfg.Client)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if stuck := m.hear(p, sent, err); stuck {
			// The coordinator drops no static member for being late. If this fails, the session ends it.
			_ = m.leave(ctx, g.MemberID)
		}
		cancel()
	}
}

// hear takes in a heartbeat's outcome, and reports whether the member has kept the group waiting for too long.
func (m *Member) hear(p *pulse, sent time.Time, err error) (stuck bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.pulse != p:
		return false
	case err == nil:
		p.confirmed = sent
	case errors.Is(err, kerr.RebalanceInProgress):
		if p.confirmed = sent; p.asked.IsZero() {
			p.asked = sent
		}
		m.signal()
	case expelled(err), !transient(err):
		// Join meets a refusal again, and reports it.
		m.lose(err)
		return errors.Is(err, kerr.IllegalGeneration) && !p.asked.IsZero()
	case time.Since(p.confirmed) >= m.cfg.SessionTimeout:
		m.lose(errSilence)
		return false
	}
	if stuck = !p.asked.IsZero() && time.Since(p.asked) >= m.cfg.RebalanceTimeout; stuck {
		m.lose(errStuck)
	}
	return stuck
}
