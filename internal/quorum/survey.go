package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

const recoveryAdvice = "if the lost disks cannot be brought back, stop the controller with the longest log and run `klamm quorum recover` on it"

// sighting is what one address said of itself. The response is nil after an error.
type sighting struct {
	Peer
	*pb.Response
	err error
}

// recoveryBits are the low bits of a generation, which count forced recoveries. The rest are random for each founding.
const recoveryBits = 16

// lineage is one founding of a cluster. Its id is not enough, since a setting can give a new cluster an old one.
type lineage struct {
	clusterID string
	founding  uint64
}

func (s sighting) lineage() lineage {
	return lineage{s.GetClusterId(), s.GetGeneration() >> recoveryBits}
}

func (q *Quorum) isSelf(p Peer) bool {
	return q.cfg.Controller && (p.NodeID == q.cfg.Self.NodeID || p.NodeID < 0 && p.Address == storedAddress(q.self))
}

// others returns the seeds and the members, but for this node.
func (q *Quorum) others() []Peer {
	peers := slices.Clone(q.cfg.Seeds)
	for _, m := range q.board.read().roster.GetMembers() {
		p := Peer{NodeID: m.GetNodeId(), Address: storedAddress(m)}
		if p.Address != "" && !slices.ContainsFunc(peers, func(known Peer) bool { return known.NodeID == p.NodeID || known.Address == p.Address }) {
			peers = append(peers, p)
		}
	}
	return slices.DeleteFunc(peers, q.isSelf)
}

// survey asks all others at once who they are.
func (q *Quorum) survey() []sighting {
	others := q.others()
	seen := make([]sighting, len(others))
	var asking sync.WaitGroup
	for i, p := range others {
		asking.Go(func() {
			resp, err := q.at(p.Address, q.cfg.ElectionTimeout)(q.ctx, &pb.Request{Kind: &pb.Request_Probe{Probe: new(pb.Probe)}})
			seen[i] = sighting{p, resp, err}
		})
	}
	asking.Wait()
	return seen
}

func (q *Quorum) sawSelf(s sighting) bool {
	return s.err == nil && s.GetSelf().GetRaftId() == q.self.GetRaftId()
}

// checkBelonging fails if this node is the one that is out of place: most of the
// controllers that it knows of are of one other cluster, or its own has gone on
// without it. It also reports whether most of them are of its own.
func (q *Quorum) checkBelonging(seen []sighting) (confirmed bool, err error) {
	clusterID, generation := q.identity()
	seen = slices.DeleteFunc(slices.Clone(seen), q.sawSelf)
	own := lineage{clusterID, generation >> recoveryBits}
	all, counts, counted := len(seen), map[lineage]int{}, map[uint64]bool{}
	if q.driver.Load() != nil {
		all, counts[own] = all+1, 1
	}
	for _, s := range seen {
		if s.GetGeneration() == 0 || counted[s.GetSelf().GetRaftId()] {
			continue
		}
		counted[s.GetSelf().GetRaftId()] = true
		counts[s.lineage()]++
		if s.lineage() == own && generation != 0 && s.GetGeneration() > generation {
			advice := "restart it"
			if q.cfg.Controller {
				advice = "empty its metadata log directory and start it again"
			}
			return false, fmt.Errorf("the quorum was recovered by force at %s, and this node's metadata is from before that; %s", s.Address, advice)
		}
	}
	for _, s := range seen {
		switch other := s.lineage(); {
		case clusterID == "" || other == own || 2*counts[other] <= all:
		case other.clusterID != clusterID:
			return false, fmt.Errorf("this node is of cluster %s, but the controllers, such as %s, are of cluster %s; check its data directories and the controllers' addresses", clusterID, s.Address, other.clusterID)
		case generation != 0:
			return false, fmt.Errorf("cluster %s was founded again under the same id, and the metadata at %s is not what this node has followed", clusterID, s.Address)
		}
	}
	return 2*counts[own] > all, nil
}

// leaderAmong returns the newest leader of a cluster that anyone knows.
func (q *Quorum) leaderAmong(seen []sighting, clusterID string, generation uint64) Leadership {
	leader := Leadership{NodeID: -1}
	for _, s := range seen {
		if s.err != nil || s.GetClusterId() != clusterID || s.GetGeneration() != generation || s.GetLeaderId() < 0 {
			continue
		}
		if itself := s.GetSelf().GetNodeId() == s.GetLeaderId(); itself && s.GetTerm() >= leader.Term {
			leader = Leadership{NodeID: s.GetLeaderId(), Address: s.Address, Term: s.GetTerm()}
		} else if s.GetTerm() > leader.Term {
			leader = Leadership{NodeID: s.GetLeaderId(), Address: cmp.Or(q.cfg.seedAddress(s.GetLeaderId()), s.GetLeaderAddress()), Term: s.GetTerm()}
		}
	}
	return leader
}

// whyLeaderless says what keeps the voters of a roster from electing anyone.
func (q *Quorum) whyLeaderless(roster *pb.Roster, seen []sighting) error {
	var wiped, silent []int32
	seen = append(slices.Clone(seen), sighting{Response: &pb.Response{Self: q.self}})
	for _, m := range roster.GetMembers() {
		switch {
		case !votes(m) || slices.ContainsFunc(seen, func(s sighting) bool { return s.GetSelf().GetRaftId() == m.GetRaftId() }):
		case slices.ContainsFunc(seen, func(s sighting) bool { return s.err == nil && s.GetSelf().GetNodeId() == m.GetNodeId() }):
			wiped = append(wiped, m.GetNodeId())
		default:
			silent = append(silent, m.GetNodeId())
		}
	}
	switch {
	case 2*len(wiped) >= len(confState(roster).GetVoters()):
		return fmt.Errorf("voters %v have lost their metadata log, so the rest are no majority; %s", wiped, recoveryAdvice)
	case len(wiped)+len(silent) > 0:
		return fmt.Errorf("the quorum has no leader: voters %v do not answer and voters %v have lost their metadata log", silent, wiped)
	}
	return errors.New("the quorum has no leader yet")
}

// complaint logs why a node waits, once the wait is more than a usual start, and then sparingly.
type complaint struct {
	since, logged time.Time
	reason        string
}

func (c *complaint) note(q *Quorum, reason error) {
	if reason == nil {
		*c = complaint{}
		return
	}
	if c.since.IsZero() {
		c.since = time.Now()
	}
	quiet := maxWait
	if reason.Error() != c.reason {
		quiet = 2 * q.cfg.ElectionTimeout
	}
	if time.Since(c.since) >= 2*q.cfg.ElectionTimeout && time.Since(c.logged) >= quiet && q.ctx.Err() == nil {
		c.logged, c.reason = time.Now(), reason.Error()
		q.cfg.Logger.Warn("waiting for the metadata quorum", "reason", reason)
	}
}
