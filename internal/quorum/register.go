package quorum

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

func (q *Quorum) join(leader Leadership) (*pb.Response, error) {
	join := &pb.Join{Member: q.self, AutoJoin: q.cfg.AutoJoin, HasLog: q.driver.Load() != nil}
	return q.callLeader(q.ctx, leader, &pb.Request{Kind: &pb.Request_Join{Join: join}})
}

// registered reports whether the roster says of this node what it would say itself.
func (q *Quorum) registered(v view) bool {
	m := byRaftID(v.roster, q.self.GetRaftId())
	return proto.Equal(m, withRole(q.self, m.GetRole())) && (!q.cfg.AutoJoin || m.GetRole() != pb.Role_LEARNER)
}

// stayRegistered keeps this controller's place in the roster up to date, and
// finds out what is wrong whenever it is without a leader.
func (q *Quorum) stayRegistered() error {
	var waiting complaint
	for confirmed := false; q.ctx.Err() == nil; {
		v, err := q.board.read(), error(nil)
		if v.leader.NodeID >= 0 && !q.registered(v) {
			if _, err = q.join(v.leader); err == nil || errors.Is(err, ErrNotLeader) {
				sleep.For(q.ctx, q.cfg.RetryBackoff)
				continue
			}
		}
		if v.leader.NodeID < 0 || !confirmed {
			seen := q.survey()
			var lost error
			if confirmed, lost = q.checkBelonging(seen); lost != nil {
				return lost
			}
			if v = q.board.read(); v.leader.NodeID < 0 {
				// A leader may not know this node's address, or the node at all.
				if leader := q.leaderAmong(seen, v.roster.GetClusterId(), v.roster.GetGeneration()); leader.NodeID >= 0 {
					err, lost = q.rejoin(seen, leader)
				} else {
					err = q.whyLeaderless(v.roster, seen)
				}
				if lost != nil {
					return lost
				}
			}
		}
		waiting.note(q, err)
		q.park(q.ctx, millis(q.cfg.ElectionTimeout), func(now view) bool { return v.leader.NodeID < 0 && now.leader.NodeID >= 0 })
		_, _ = q.board.await(q.ctx, func(v view) bool {
			settled := confirmed && v.leader.NodeID >= 0 && q.registered(v)
			if settled {
				waiting = complaint{}
			}
			return !settled
		})
	}
	return nil
}

// rejoin ends the quorum if the leader lists another controller under this node's id, and that one
// runs. No metadata reaches this node any more, so its broker would never learn that it is superseded.
func (q *Quorum) rejoin(seen []sighting, leader Leadership) (obstacle, err error) {
	if _, obstacle = q.join(leader); obstacle == nil {
		return nil, nil
	}
	for _, s := range seen {
		m := byNodeID(s.GetRoster(), q.cfg.Self.NodeID)
		if s.Address != leader.Address || s.GetApplied() <= q.board.read().applied || m == nil || m.GetRaftId() == q.self.GetRaftId() {
			continue
		}
		resp, err := q.at(storedAddress(m), q.cfg.ElectionTimeout)(q.ctx, &pb.Request{Kind: &pb.Request_Probe{Probe: new(pb.Probe)}})
		if err == nil && resp.GetSelf().GetRaftId() == m.GetRaftId() {
			return nil, fmt.Errorf("another process with node id %d, at %s, has taken this controller's place", m.GetNodeId(), storedAddress(m))
		}
	}
	return obstacle, nil
}
