package quorum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

const maxWaitingChanges = 4 * maxMembers

// change is a request to change the roster. Each alters at most one voter.
type change struct {
	ctx      context.Context
	deadline time.Time
	// decide runs on the loop. It returns nil if nothing needs to change.
	decide func(*driver) (*pb.Roster, error)
	reply  reply[bool]
}

var (
	errIsLeader    = errors.New("the leader must hand over first")
	errNodeIDInUse = errors.New("another running controller has this node id")
)

// change commits what decide returns. It waits up to RequestTimeout for that to become possible.
func (q *Quorum) change(ctx context.Context, decide func(*driver) (*pb.Roster, error)) error {
	d, err := q.leaderDriver()
	if err != nil {
		return err
	}
	_, err = ask(ctx, d, func(r reply[bool]) {
		switch {
		case !d.leads():
			r.fail(ErrNotLeader)
		case len(d.reign.changes) >= maxWaitingChanges:
			r.fail(ErrChangeUnderWay)
		default:
			d.reign.changes = append(d.reign.changes, &change{ctx, time.Now().Add(q.cfg.RequestTimeout), decide, r})
		}
	})
	return err
}

// tendRoster makes the next change that is possible: one that was asked for, or else one that is owed.
func (d *driver) tendRoster() {
	if !d.leads() {
		return
	}
	d.reign.changes = slices.DeleteFunc(d.reign.changes, d.attempt)
	if d.changing() {
		return
	}
	nominee := findMember(d.roster, func(m *pb.Member) bool { return m.GetRole() == pb.Role_NOMINEE && d.keepsUp(m.GetRaftId()) })
	// These fail only during a handover, which leaves them to the next leader.
	switch {
	case nominee != nil:
		_ = d.proposeRoster(with(d.roster, withRole(nominee, pb.Role_VOTER)))
	case d.unrecorded && d.roster.GetClusterId() != "":
		_ = d.proposeRoster(d.roster)
	}
}

func (d *driver) changing() bool { return d.reign.changeIndex > d.applied }

// attempt reports whether a change needs no more waiting.
func (d *driver) attempt(c *change) bool {
	if c.ctx.Err() != nil {
		return true
	}
	var roster *pb.Roster
	err := ErrChangeUnderWay
	if !d.changing() {
		roster, err = c.decide(d)
	}
	if err == nil && roster != nil {
		err = d.proposeRoster(roster)
	}
	mayPass := errors.Is(err, ErrChangeUnderWay) || errors.Is(err, ErrNotCaughtUp) || errors.Is(err, errNodeIDInUse)
	switch {
	case mayPass && time.Now().Before(c.deadline):
		return false
	case err != nil:
		c.reply.fail(err)
	case roster == nil:
		c.reply.send(false)
	default:
		d.reign.proposals[d.reign.changeIndex] = c.reply
	}
	return true
}

func (d *driver) proposeRoster(roster *pb.Roster) error {
	entry, err := rosterChange(roster)
	if err != nil {
		return err
	}
	if d.node.ProposeConfChange(entry) != nil {
		return ErrNotLeader
	}
	d.reign.changeIndex = d.last + 1
	return nil
}

// decideJoin registers a controller. One that has lost its disk takes the place
// of its old self, which can never vote again, and gets the vote back once it
// has caught up. Dropping a silent voter never costs the others their majority.
func (d *driver) decideJoin(join *pb.Join) (*pb.Roster, error) {
	m := join.GetMember()
	if m == nil {
		return nil, errors.New("the request to join names no controller")
	}
	old := byNodeID(d.roster, m.GetNodeId())
	role := old.GetRole()
	switch {
	case old == nil && join.GetHasLog():
		role = pb.Role_DEMOTED // It was unregistered, and is still running.
	case old != nil && old.GetRaftId() != m.GetRaftId():
		if d.inTouch(old.GetRaftId()) || time.Since(d.reign.began) < d.q.cfg.ElectionTimeout {
			return nil, fmt.Errorf("%w: %d", errNodeIDInUse, m.GetNodeId())
		}
		if votes(old) {
			role = pb.Role_NOMINEE
		}
	}
	if role == pb.Role_LEARNER && join.GetAutoJoin() {
		role = pb.Role_NOMINEE
	}
	if m = withRole(m, role); proto.Equal(m, old) {
		return nil, nil
	}
	return with(d.roster, m), nil
}

// find returns the member with a node id and, unless that is zero, a directory.
func (d *driver) find(nodeID int32, directory [16]byte) *pb.Member {
	if m := byNodeID(d.roster, nodeID); directory == [16]byte{} || bytes.Equal(m.GetDirectoryId(), directory[:]) {
		return m
	}
	return nil
}

// withMajority refuses a roster whose voters could not commit anything now.
func (d *driver) withMajority(roster *pb.Roster) (*pb.Roster, error) {
	voters := confState(roster).GetVoters()
	if all := len(voters); 2*len(slices.DeleteFunc(voters, d.inTouch)) >= all {
		return nil, fmt.Errorf("%w: too few of the voters would be in touch for a majority", ErrNotCaughtUp)
	}
	return roster, nil
}

// AddVoter promotes a learner, and waits up to RequestTimeout for it to catch
// up. A zero directory means whichever that node has.
func (q *Quorum) AddVoter(ctx context.Context, nodeID int32, directory [16]byte) error {
	return q.change(ctx, func(d *driver) (*pb.Roster, error) {
		switch m := d.find(nodeID, directory); {
		case votes(byNodeID(d.roster, nodeID)):
			return nil, ErrDuplicateVoter
		case m == nil:
			return nil, ErrUnknownMember
		case !d.keepsUp(m.GetRaftId()):
			return nil, ErrNotCaughtUp
		default:
			return d.withMajority(with(d.roster, withRole(m, pb.Role_VOTER)))
		}
	})
}

// RemoveVoter makes a voter a learner, until AddVoter. A leader that removes itself
// hands over and asks its successor. A zero directory means whichever that node has.
func (q *Quorum) RemoveVoter(ctx context.Context, nodeID int32, directory [16]byte) error {
	if err := q.demote(ctx, nodeID, directory); !errors.Is(err, errIsLeader) {
		return err
	}
	q.Resign(ctx)
	ctx, unbind := q.bind(ctx)
	defer unbind()
	req := &pb.Request{Kind: &pb.Request_Demote{Demote: &pb.Demote{NodeId: nodeID, DirectoryId: directory[:]}}}
	for deadline := time.Now().Add(q.cfg.RequestTimeout); ; {
		err := ErrNotLeader
		switch leader, _ := q.Leader(); {
		case leader.Leading:
			return fmt.Errorf("%w: no other voter took the lead", ErrNotCaughtUp)
		case leader.NodeID >= 0:
			_, err = q.callLeader(ctx, leader, req)
		}
		if err == nil {
			return q.CatchUp(ctx)
		}
		// The successor refuses until it has applied its first entry.
		if !errors.Is(err, ErrNotLeader) || time.Now().After(deadline) || !sleep.For(ctx, q.cfg.RetryBackoff) {
			return err
		}
	}
}

func (q *Quorum) demote(ctx context.Context, nodeID int32, directory [16]byte) error {
	return q.change(ctx, func(d *driver) (*pb.Roster, error) {
		m := d.find(nodeID, directory)
		if !votes(m) {
			return nil, ErrVoterNotFound
		}
		if len(confState(d.roster).GetVoters()) == 1 {
			return nil, ErrLastVoter
		}
		roster, err := d.withMajority(with(d.roster, withRole(m, pb.Role_DEMOTED)))
		if err == nil && m.GetRaftId() == d.id {
			return nil, errIsLeader
		}
		return roster, err
	})
}

// Unregister drops a controller that is no voter. If it still runs, it registers again.
func (q *Quorum) Unregister(ctx context.Context, nodeID int32) error {
	return q.change(ctx, func(d *driver) (*pb.Roster, error) {
		switch m := byNodeID(d.roster, nodeID); {
		case m == nil:
			return nil, ErrUnknownMember
		case votes(m):
			return nil, ErrIsVoter
		}
		return without(d.roster, nodeID), nil
	})
}
