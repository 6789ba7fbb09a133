package quorum

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// observerMemory is how long a silent observer is still listed.
const observerMemory = 5 * time.Minute

// Status is the quorum as its leader sees it.
type Status struct {
	LeaderID     int32
	Term, Commit uint64
	// Both are in order of node id. Observers has learners and brokers.
	Voters, Observers []Progress
}

// Progress is how far a node has followed the log. A time is zero if this leader has not seen it happen.
type Progress struct {
	Member
	MatchIndex                uint64
	LastContact, LastCaughtUp time.Time
}

func (f *follower) progress(m *pb.Member) Progress {
	if f == nil {
		return Progress{Member: decodeMember(m)}
	}
	return Progress{Member: decodeMember(m), MatchIndex: f.match, LastContact: f.contact, LastCaughtUp: f.caughtUp}
}

// Describe returns the state of the quorum, or ErrNotLeader.
func (q *Quorum) Describe(ctx context.Context) (Status, error) {
	d, err := q.leaderDriver()
	if err != nil {
		return Status{}, err
	}
	return ask(ctx, d, func(r reply[Status]) {
		if !d.leads() {
			r.fail(ErrNotLeader)
			return
		}
		status := Status{LeaderID: q.cfg.Self.NodeID, Term: d.reign.term, Commit: d.node.BasicStatus().GetCommit(), Observers: q.observers.list()}
		for _, m := range d.roster.GetMembers() {
			f := d.reign.followers[m.GetRaftId()]
			if m.GetRaftId() == d.id {
				f = &follower{match: d.last, contact: time.Now(), caughtUp: time.Now()}
			}
			if votes(m) {
				status.Voters = append(status.Voters, f.progress(m))
			} else {
				status.Observers = append(status.Observers, f.progress(m))
			}
		}
		slices.SortStableFunc(status.Observers, func(a, b Progress) int { return cmp.Compare(a.NodeID, b.NodeID) })
		r.send(status)
	})
}

// observerTable remembers who has fetched from this controller.
type observerTable struct {
	mu     sync.Mutex
	byNode map[int32]*observed
}

type observed struct {
	follower
	member *pb.Member
}

func (t *observerTable) note(m *pb.Member, match, commit uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.byNode[m.GetNodeId()]
	if o == nil {
		t.expire()
		o = new(observed)
	}
	if o.member == nil && len(t.byNode) >= maxObservers || proto.Size(m) > maxMemberBytes {
		return
	}
	if t.byNode == nil {
		t.byNode = map[int32]*observed{}
	}
	t.byNode[m.GetNodeId()], o.member = o, withRole(m, pb.Role_LEARNER)
	o.note(match, commit)
}

func (t *observerTable) expire() {
	maps.DeleteFunc(t.byNode, func(_ int32, o *observed) bool { return time.Since(o.contact) > observerMemory })
}

func (t *observerTable) list() (all []Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expire()
	for _, o := range t.byNode {
		all = append(all, o.progress(o.member))
	}
	return all
}
