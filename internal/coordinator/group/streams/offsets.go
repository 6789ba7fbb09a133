package streams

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
	if g.IsEmpty() {
		return false
	}
	_, isRead := g.topology.readers[topic]
	return isRead
}

// RetainsFrom returns the earliest time from which the retention of the offsets of other topics runs: in an empty group, when it emptied.
func (g *Group) RetainsFrom() (time.Time, bool) {
	if g.IsEmpty() {
		return g.epoch.at, true
	}
	return time.Time{}, true
}

// CheckOffsetDelete admits all, since the members' topics are always known.
func (g *Group) CheckOffsetDelete() error { return nil }

// CheckCommit admits anybody to an empty group. It admits a member at its epoch, or at
// an earlier one since which it has had the active task of every partition of the request.
func (g *Group) CheckCommit(s *coordinator.Step, req *kmsg.OffsetCommitRequest) error {
	if req.Generation < 0 && g.IsEmpty() {
		return nil
	}
	m := g.members[req.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case req.Version < offsets.MemberEpochVersion:
		return kerr.UnsupportedVersion
	}
	activeSince := func(topic *metadata.Topic, partition int32) (since int32, held bool) {
		id, isRead := g.topology.readers[topic.Name]
		d := duty{task{id, partition}, active}
		if since, held = m.current.assigned[d]; !held {
			since, held = m.current.revoking[d]
		}
		return since, held && isRead
	}
	if !offsets.MayCommit(s.Image, req, m.current.epoch, activeSince) {
		return kerr.StaleMemberEpoch
	}
	return nil
}

// CheckPendingCommit admits the same as CheckCommit.
func (g *Group) CheckPendingCommit(s *coordinator.Step, req *kmsg.OffsetCommitRequest) error {
	return g.CheckCommit(s, req)
}

// CheckFetch admits a member at its epoch, and anybody who does not claim to be one.
func (g *Group) CheckFetch(req *kmsg.OffsetFetchRequestGroup) error {
	switch m := g.members[codec.OrEmpty(req.MemberID)]; {
	case req.MemberID == nil && req.MemberEpoch <= JoinEpoch:
	case m == nil:
		return kerr.UnknownMemberID
	case req.MemberEpoch != m.current.epoch:
		return kerr.StaleMemberEpoch
	}
	return nil
}
