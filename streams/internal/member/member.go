// Package member is an application's place in its group: it tells the group what
// the instance holds, assigns tasks when it leads, and returns the instance's share.
//
// # Contract
//
// Call Join at the start, whenever Due signals, once the tasks are revoked if a
// generation says Again, and when a standby has caught up if it says Probe. While
// Lost is true, and when Join returns ErrLost, throw the active tasks away
// uncommitted, and join holding none. Any other error from Join is fatal.
//
// To Kafka's tools the members are consumers of their active tasks' partitions.
// They are static: a restart on the same state takes its place at once, and an
// instance that has gone without Leave keeps its tasks for one session.
package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/groupclient"
	"github.com/klamm-io/klamm/streams/internal/assign"
)

// protocol is the assignor's name in the group. It keeps ordinary consumers out.
const protocol = "klamm-streams"

// maxUnreadable is how many assignments in a row may be unreadable. The first may be one of an earlier release.
const maxUnreadable = 3

// ErrLost says that the active tasks that Join was given may have been someone else's meanwhile.
var ErrLost = groupclient.ErrLost

// ErrMismatch says that the group runs something else than this instance does.
var ErrMismatch = errors.New("the running instances have another topology, other partition counts or an incompatible release: stop them all before starting this one, or give it another application id")

// Holding is what an instance has when it joins.
type Holding struct {
	Active, Standby []assign.TaskID
	// Offsets has the sum of the checkpoints of each task's tables, for the tasks of which there is state.
	Offsets map[assign.TaskID]int64
}

// Config is what New needs.
type Config struct {
	Client *kgo.Client
	// Instance is the id that outlasts a restart, and Endpoint is what peers are told for queries.
	Group, Instance, Endpoint        string
	Capacity                         int
	SessionTimeout, RebalanceTimeout time.Duration
	Options                          assign.Options
	Logger                           *slog.Logger
	// Fingerprint stands for the topology and its layout. An instance that differs from those at work gets ErrMismatch.
	Fingerprint string
	// Sources returns the partition of each topic that a task reads.
	Sources func(assign.TaskID) map[string]int32
	Tasks   []assign.Task
	// Backlog returns the sum of the end offsets of each task's changelogs. Only the leader calls it.
	Backlog func(context.Context) (map[assign.TaskID]int64, error)
}

// Peer is one instance of the group.
type Peer struct {
	Instance, Endpoint string
	assign.Share
}

// Generation is the outcome of a Join.
type Generation struct {
	// ID and MemberID go with offset commits.
	ID       int32
	MemberID string
	assign.Share
	// Again and Probe are assign.Result's, and the same for every member.
	Again, Probe bool
	// Peers has every instance, this one too.
	Peers []Peer
}

// Member is one instance. Join and Leave belong to one goroutine at a time.
type Member struct {
	cfg   Config
	group *groupclient.Member
	known map[assign.TaskID]bool
	// generation is the last that Join returned.
	generation int32
}

// New returns a member that has yet to join. Once it has, it sends heartbeats until Leave or the end of the client.
func New(cfg Config) *Member {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	m := &Member{cfg: cfg, generation: -1, known: map[assign.TaskID]bool{}, group: groupclient.New(groupclient.Config{
		Client: cfg.Client, Group: cfg.Group, Instance: cfg.Instance, ProtocolType: "consumer", Protocol: protocol,
		SessionTimeout: cfg.SessionTimeout, RebalanceTimeout: cfg.RebalanceTimeout, Logger: cfg.Logger,
	})}
	for _, t := range cfg.Tasks {
		m.known[t.ID] = true
	}
	return m
}

// Due signals that a Join is needed, after the first. A member that lets the rebalance time-out pass is dropped.
func (m *Member) Due() <-chan struct{} { return m.group.Due() }

// Lost reports whether the active tasks may be someone else's. A Join that succeeds clears it.
func (m *Member) Lost() bool { return m.group.Lost() }

// Leave gives up the instance's place, so that its tasks move at once.
func (m *Member) Leave(ctx context.Context) error { return m.group.Leave(ctx) }

// Join takes part in a rebalance, and starts one if there is none.
func (m *Member) Join(ctx context.Context, h Holding) (Generation, error) {
	for unreadable := 0; ; {
		s := subscription{
			nonce: rand.Int64(), fingerprint: m.cfg.Fingerprint, instance: m.cfg.Instance, endpoint: m.cfg.Endpoint,
			capacity: m.cfg.Capacity, Holding: h,
		}
		joined, err := m.group.Join(ctx, groupclient.Request{Metadata: m.subscribe(s), Claims: len(h.Active) > 0, Lead: m.lead})
		if err != nil {
			return Generation{}, err
		}
		a, err := decodeAssignment(joined.Assignment)
		if err == nil && a.verdict == accepted && a.fingerprint == s.fingerprint {
			err = m.check(a)
		}
		switch {
		case err != nil:
			if unreadable++; unreadable == maxUnreadable {
				return Generation{}, errors.Join(fmt.Errorf("the assignment from the leader of group %s: %w", m.cfg.Group, err), m.Leave(ctx))
			}
		case a.verdict == refused && (a.nonce == s.nonce || a.nonce == unknownNonce):
			return Generation{}, errors.Join(fmt.Errorf("joining group %s: %w", m.cfg.Group, ErrMismatch), m.Leave(ctx))
		case a.verdict == accepted && a.suits(s):
			m.generation = joined.ID
			return Generation{
				ID: joined.ID, MemberID: joined.MemberID, Share: a.peers[a.self].Share,
				Again: a.again, Probe: a.probe, Peers: a.peers,
			}, nil
		}
	}
}

// suits reports whether an assignment was made for a subscription, or for the same
// instance before a restart and is as good. Then a restart disturbs nobody.
func (a assignment) suits(s subscription) bool {
	return a.fingerprint == s.fingerprint && (a.nonce == s.nonce ||
		a.capacity == s.capacity && a.peers[a.self].Endpoint == s.endpoint && len(s.Active) == 0 && !a.again && !a.probe)
}

func (m *Member) check(a assignment) error {
	for _, p := range a.peers {
		seen := map[assign.TaskID]bool{}
		for _, id := range slices.Concat(p.Active, p.Standby) {
			if !m.known[id] || seen[id] {
				return fmt.Errorf("task %d_%d is unknown or given twice", id.Part, id.Partition)
			}
			seen[id] = true
		}
	}
	return nil
}
