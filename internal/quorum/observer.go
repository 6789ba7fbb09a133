package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

// shunTimeouts is for how many election timeouts an observer stays away from a leader that it could not reach.
const shunTimeouts = 5

// observer follows the log from memory. One goroutine owns it.
type observer struct {
	q       *Quorum
	applier applier
	// source is the controller being asked, and told is the leadership that it last reported.
	source string
	told   Leadership
	// failed is when each address last let the observer down.
	failed map[string]time.Time
	// failedTerm is the term at the last failure. A later term's leader gets a new chance.
	failedTerm uint64
}

func newObserver(q *Quorum) *observer {
	return &observer{q: q, applier: applier{machine: q.cfg.Machine}, source: q.cfg.Seeds[0].Address, failed: map[string]time.Time{}}
}

func (o *observer) run() error {
	q := o.q
	var waiting complaint
	for failures := 0; q.ctx.Err() == nil; {
		obstacle, err := o.fetch()
		if err != nil {
			return err
		}
		if obstacle == nil {
			// The first answer of a source without a leader is no progress: a round of them must end in a pause.
			if o.told.NodeID >= 0 {
				failures = 0
				waiting.note(q, nil)
			}
			o.preferLeader()
			continue
		}
		waiting.note(q, obstacle)
		if errors.Is(obstacle, errStranger) {
			if _, err := q.checkBelonging(q.survey()); err != nil {
				return err
			}
		}
		if failures++; failures >= o.moveOn() {
			q.board.update(func(v *view) { v.leader = Leadership{NodeID: -1, Term: v.leader.Term} })
			sleep.For(q.ctx, q.cfg.RetryBackoff)
		}
	}
	return nil
}

// moveOn turns to the controller whose last failure is longest ago, and returns how many there are.
func (o *observer) moveOn() int {
	o.failed[o.source], o.failedTerm = time.Now(), o.q.board.read().leader.Term
	peers := o.q.others()
	// Starting after the source gives each its turn even if the clock has not moved.
	next := slices.IndexFunc(peers, func(p Peer) bool { return p.Address == o.source }) + 1
	peers = slices.Concat(peers[next:], peers[:next])
	o.source, o.told = slices.MinFunc(peers, func(a, b Peer) int { return o.failed[a.Address].Compare(o.failed[b.Address]) }).Address, Leadership{}
	if len(o.failed) > 2*(maxMembers+len(peers)) {
		clear(o.failed)
	}
	return len(peers)
}

func (o *observer) preferLeader() {
	leader := o.q.board.read().leader
	shunned := leader.Term <= o.failedTerm && time.Since(o.failed[leader.Address]) < shunTimeouts*o.q.cfg.ElectionTimeout
	if leader.Address != "" && leader.Address != o.source && !shunned {
		o.source, o.told = leader.Address, Leadership{}
	}
}

// fetch asks the source once. An obstacle is a reason to ask another, and an error ends the quorum.
func (o *observer) fetch() (obstacle, err error) {
	cfg := &o.q.cfg
	resp, obstacle := o.q.at(o.source, cfg.ElectionTimeout)(o.q.ctx, &pb.Request{Kind: &pb.Request_Fetch{Fetch: &pb.Fetch{
		After: o.applier.index, LeaderId: o.told.NodeID, Term: o.told.Term,
		WaitMs: millis(cfg.ElectionTimeout / 2), MaxBytes: uint32(cfg.FetchMaxBytes), Observer: o.q.self,
	}}})
	if obstacle != nil {
		return fmt.Errorf("fetching from %s: %w", o.source, obstacle), nil
	}
	before := o.told
	o.told = Leadership{NodeID: resp.GetLeaderId(), Term: resp.GetTerm()}
	if o.told.NodeID < 0 && o.applier.roster == nil {
		// A first state is taken only from a working quorum, not from whoever has that address.
		return o.leaderless(before), nil
	}
	if obstacle, err = o.absorb(resp); obstacle != nil || err != nil {
		return obstacle, err
	}
	leader := o.q.board.read().leader
	stale := o.told.Term < leader.Term
	switch {
	case stale:
		obstacle = fmt.Errorf("%s has not heard of term %d", o.source, leader.Term)
	case o.told.NodeID < 0:
		leader, obstacle = Leadership{NodeID: -1, Term: leader.Term}, o.leaderless(before)
	default:
		leader = o.told
		leader.Address = cmp.Or(cfg.seedAddress(leader.NodeID), resp.GetLeaderAddress())
	}
	o.q.board.update(func(v *view) {
		v.leader, v.roster, v.applied, v.commit = leader, o.applier.roster, o.applier.index, max(v.commit, resp.GetApplied(), o.applier.index)
	})
	return obstacle, nil
}

// leaderless lets one call wait at a source that has no leader, since that is the quickest way to hear of the next.
func (o *observer) leaderless(before Leadership) error {
	if o.told != before {
		return nil
	}
	return fmt.Errorf("%s knows of no leader", o.source)
}

// absorb applies what an answer brings. All of it is committed, whoever sent it.
func (o *observer) absorb(resp *pb.Response) (obstacle, err error) {
	if cfg := &o.q.cfg; resp.GetNeedsSnapshot() || o.applier.roster == nil {
		got, obstacle := downloadSnapshot(o.q.ctx, o.q.at(o.source, cfg.RequestTimeout), o.applier.index+1, cfg.SnapshotChunkBytes)
		if obstacle != nil {
			return obstacle, nil
		}
		return nil, o.applier.restore(got.state)
	}
	entries, obstacle := fetchedEntries(resp, o.applier.index)
	if obstacle != nil {
		return obstacle, nil
	}
	for _, e := range entries {
		if _, err := o.applier.apply(e); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
