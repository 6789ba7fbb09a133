package herder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/internal/groupclient"
	"github.com/klamm-io/klamm/internal/sleep"
)

// The type is Kafka Connect's, so that tools know the group. The protocol is ours, so that the broker refuses to mix in Java workers.
const (
	protocolType = "connect"
	protocol     = "klamm-cooperative-v1"
)

// group is a *groupclient.Member, or solo.
type group interface {
	Join(context.Context, groupclient.Request) (groupclient.Generation, error)
	Due() <-chan struct{}
	Lost() bool
	Leave(context.Context) error
}

// solo is the group of a standalone worker.
type solo struct{}

func (solo) Due() <-chan struct{}        { return nil }
func (solo) Lost() bool                  { return false }
func (solo) Leave(context.Context) error { return nil }

func (solo) Join(ctx context.Context, r groupclient.Request) (groupclient.Generation, error) {
	assignments := r.Lead(ctx, []kmsg.JoinGroupResponseMember{{ProtocolMetadata: r.Metadata}})
	return groupclient.Generation{ID: 1, Assignment: assignments[0].MemberAssignment}, nil
}

// subscription is what a member tells the leader.
type subscription struct {
	Worker string       `json:"worker"`
	URL    string       `json:"url"`
	Claims []assign.Job `json:"claims"`
	// Joins counts its earlier ones. That also makes each subscription new, without which a join starts no rebalance.
	Joins int `json:"joins"`
}

// assignment is what the leader tells a member.
type assignment struct {
	// Leader is its token.
	Leader    string `json:"leader"`
	LeaderURL string `json:"leader_url"`
	// URLs are the members', by worker id.
	URLs map[string]string `json:"urls"`
	// Offset is how far the leader had read the config topic.
	Offset int64        `json:"offset"`
	Jobs   []assign.Job `json:"jobs"`
}

// place is the worker's in the group. The zero place is outside it.
type place struct {
	assignment
	generation int32
	leads      bool
	// busy are the connectors of which some task may be running anywhere. Only the leader knows them.
	busy map[string]bool
}

func (h *Herder) where() place {
	h.mu.Lock()
	p := h.place
	h.mu.Unlock()
	if h.group.Lost() {
		return place{}
	}
	return p
}

func (h *Herder) moveTo(p place) {
	h.mu.Lock()
	h.place = p
	h.mu.Unlock()
	h.moved.Notify()
	if h.exclusive != nil && !p.leads {
		h.exclusive.Release()
	}
}

// placed waits for the worker to be in the group.
func (h *Herder) placed(ctx context.Context, patience time.Duration) (place, error) {
	ctx, cancel := h.bound(ctx, patience)
	defer cancel()
	for {
		moved := h.moved.Changed()
		if p := h.where(); p.LeaderURL != "" {
			return p, nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return place{}, refuse(ErrRebalancing, "This worker is not in its group at the moment: it is starting, stopping or cannot reach the cluster. Try again")
		}
	}
}

// Health is nil while the worker is in its group.
func (h *Herder) Health(ctx context.Context) error {
	_, err := h.placed(ctx, briefly)
	return err
}

// join takes part in one rebalance, and leaves l.due set if it takes another.
func (l *loop) join(ctx context.Context) error {
	h := l.h
	claims := l.claims()
	metadata, err := json.Marshal(subscription{Worker: h.id, URL: h.url, Claims: claims, Joins: l.joins})
	if err != nil {
		return err
	}
	joining, cancel := context.WithCancel(ctx)
	defer cancel()
	if h.worker.GroupID != "" && (len(claims) > 0 || h.where().LeaderURL != "") {
		go h.watchContact(joining, cancel)
	}
	g, err := h.group.Join(joining, groupclient.Request{Metadata: metadata, Claims: len(claims) > 0, Lead: l.leader.lead})
	if errors.Is(err, groupclient.ErrLost) || err != nil && joining.Err() != nil {
		l.lose()
		return nil
	} else if err != nil {
		return err
	}
	p := place{generation: g.ID}
	if err := json.Unmarshal(g.Assignment, &p.assignment); err != nil {
		return fmt.Errorf("the leader of group %s sent an assignment that this worker cannot read: %w", h.worker.GroupID, err)
	}
	if p.leads = p.Leader == h.token; p.leads {
		p.busy = l.leader.busy
	} else {
		l.leader = leader{h: h}
	}
	l.joins++
	l.assigned, l.needs = setOf(p.Jobs), p.Offset
	// What it claimed and did not get is given out once it has been stopped.
	l.due = slices.ContainsFunc(claims, func(j assign.Job) bool { return !l.assigned[j] })
	h.moveTo(p)
	h.logger.Debug("joined the group", "generation", g.ID, "leader", p.LeaderURL, "jobs", len(p.Jobs))
	return nil
}

// watchContact calls lost if the group's coordinator does not answer for a session. No heartbeats run during a join, so nothing else would notice.
func (h *Herder) watchContact(ctx context.Context, lost func()) {
	session := h.worker.SessionTimeout
	for heard := time.Now(); sleep.For(ctx, session/8); {
		ping, cancel := context.WithTimeout(ctx, session/2)
		if h.reachesCoordinator(ping) {
			heard = time.Now()
		}
		cancel()
		if time.Since(heard) >= session {
			lost()
		}
	}
}

// reachesCoordinator asks that very broker, since it gives this worker's jobs away whatever the others hear.
func (h *Herder) reachesCoordinator(ctx context.Context) bool {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{h.worker.GroupID}
	resp, err := req.RequestWith(ctx, h.client)
	return err == nil && len(resp.Groups) == 1 && !kerr.IsRetriable(kerr.ErrorForCode(resp.Groups[0].ErrorCode))
}

func setOf(jobs []assign.Job) map[assign.Job]bool {
	set := make(map[assign.Job]bool, len(jobs))
	for _, j := range jobs {
		set[j] = true
	}
	return set
}
