package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Subscribes reports whether members may be reading a topic.
func (g *Group) Subscribes(topic string) bool {
	for _, p := range g.patterns {
		if p.has(topic) {
			return true
		}
	}
	return g.named[topic] > 0
}

// RetainsFrom returns the earliest time from which the retention of the offsets of other topics runs.
// In an empty group that is when it emptied, or restarting the readers of a quiet topic could lose its offsets.
func (g *Group) RetainsFrom() (time.Time, bool) {
	if g.IsEmpty() {
		return g.epoch.at, true
	}
	return time.Time{}, true
}

// CheckOffsetDelete admits all, since the members' topics are always known.
func (g *Group) CheckOffsetDelete() error { return nil }

// CheckCommit admits anybody to an empty group. It admits a member at its epoch,
// or at an earlier one since which it has held every partition of the request.
func (g *Group) CheckCommit(s *coordinator.Step, req *kmsg.OffsetCommitRequest) error {
	if req.Generation < 0 && g.IsEmpty() {
		return nil
	}
	m := g.members[req.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case m.profile.classic == nil && req.Version < offsets.MemberEpochVersion:
		return kerr.UnsupportedVersion
	case !offsets.MayCommit(s.Image, req, m.current.epoch, m.current.heldSince):
		return m.stale()
	}
	return nil
}

// CheckPendingCommit admits the same as CheckCommit.
func (g *Group) CheckPendingCommit(s *coordinator.Step, req *kmsg.OffsetCommitRequest) error {
	return g.CheckCommit(s, req)
}

func (c *current) heldSince(topic *metadata.Topic, index int32) (since int32, held bool) {
	p := partition{topic.ID, index}
	if since, held = c.assigned[p]; !held {
		since, held = c.revoking[p]
	}
	return since, held
}

// CheckFetch admits a member at its epoch, and anybody who does not claim to be one.
func (g *Group) CheckFetch(req *kmsg.OffsetFetchRequestGroup) error {
	if req.MemberID == nil && req.MemberEpoch <= JoinEpoch {
		return nil
	}
	switch m := g.members[codec.OrEmpty(req.MemberID)]; {
	case m == nil:
		return kerr.UnknownMemberID
	case req.MemberEpoch != m.current.epoch:
		return m.stale()
	}
	return nil
}

func (m *member) stale() error {
	if m.profile.classic != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}
