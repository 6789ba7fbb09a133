package member

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/streams/internal/assign"
)

// candidate is a member as its leader sees it.
type candidate struct {
	memberID string
	subscription
}

// lead answers every member of a rebalance.
func (m *Member) lead(ctx context.Context, members []kmsg.JoinGroupResponseMember) (answers []kmsg.SyncGroupRequestGroupAssignment) {
	answer := func(memberID string, a assignment) {
		answers = append(answers, kmsg.SyncGroupRequestGroupAssignment{MemberID: memberID, MemberAssignment: m.encodeAssignment(a)})
	}
	var all, admitted []candidate
	for _, member := range members {
		s, err := decodeSubscription(member.ProtocolMetadata)
		if err != nil {
			m.cfg.Logger.Warn("refused a member whose subscription is unreadable", "member", member.MemberID, "error", err)
			answer(member.MemberID, assignment{verdict: refused, nonce: unknownNonce})
			continue
		}
		all = append(all, candidate{member.MemberID, s})
	}
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Compare(a.name(), b.name()) })
	ruling := m.ruling(all)
	for _, c := range all {
		switch {
		case c.fingerprint != ruling:
			answer(c.memberID, assignment{verdict: refused, nonce: c.nonce})
		case ruling != m.cfg.Fingerprint:
			// The leader is the odd one, and does not know the others' tasks. It leaves, and one of them leads.
			answer(c.memberID, assignment{verdict: deferred, nonce: c.nonce})
		default:
			admitted = append(admitted, c)
		}
	}
	if len(admitted) == 0 {
		return answers
	}

	result := m.assign(ctx, admitted)
	peers := make([]Peer, len(admitted))
	for i, c := range admitted {
		peers[i] = Peer{Instance: c.instance, Endpoint: c.endpoint, Share: result.Shares[c.name()]}
	}
	for i, c := range admitted {
		answer(c.memberID, assignment{
			verdict: accepted, nonce: c.nonce, fingerprint: ruling, capacity: c.capacity,
			again: result.Again, probe: result.Probe, peers: peers, self: i,
		})
	}
	return answers
}

// name is unique, and sorts alike before and after a restart.
func (c candidate) name() string { return c.instance + " " + c.memberID }

// ruling returns the fingerprint of the members that run the most tasks, so that a
// newcomer cannot stop an application that is at work. The leader's wins a tie.
func (m *Member) ruling(all []candidate) string {
	ruling, tasks := m.cfg.Fingerprint, map[string]int{}
	for _, c := range all {
		tasks[c.fingerprint] += len(c.Active)
	}
	for _, c := range all {
		if tasks[c.fingerprint] > tasks[ruling] {
			ruling = c.fingerprint
		}
	}
	return ruling
}

func (m *Member) assign(ctx context.Context, admitted []candidate) assign.Result {
	backlog := m.backlog(ctx, admitted)
	members := make([]assign.Member, len(admitted))
	for i, c := range admitted {
		lag := make(map[assign.TaskID]int64, len(c.Offsets))
		for id, offset := range c.Offsets {
			lag[id] = backlog[id] - offset
		}
		members[i] = assign.Member{ID: c.name(), Capacity: c.capacity, Active: c.Active, Standby: c.Standby, Lag: lag}
	}
	return assign.Assign(m.cfg.Tasks, backlog, members, m.cfg.Options)
}

// backlog falls back on the furthest that any member has come, since a changelog without a leader must not hold up all tasks.
func (m *Member) backlog(ctx context.Context, admitted []candidate) map[assign.TaskID]int64 {
	if len(admitted) == 1 || !slices.ContainsFunc(m.cfg.Tasks, func(t assign.Task) bool { return t.Stateful }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.cfg.SessionTimeout/2)
	defer cancel()
	backlog, err := m.cfg.Backlog(ctx)
	if err == nil {
		return backlog
	}
	m.cfg.Logger.Warn("the ends of the changelogs are unknown, so tasks are assigned by the members' checkpoints", "error", err)
	backlog = map[assign.TaskID]int64{}
	for _, c := range admitted {
		for id, offset := range c.Offsets {
			backlog[id] = max(backlog[id], offset)
		}
	}
	return backlog
}
