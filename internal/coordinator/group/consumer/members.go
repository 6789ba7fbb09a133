package consumer

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// identify returns the member that a request is from.
func (g *Group) identify(id string, instance *string) (*member, error) {
	if instance != nil {
		switch holder := g.byInstance[*instance]; {
		case holder == nil:
			return nil, kafkaerr.New(kerr.UnknownMemberID, "group %s has no member with the instance id %s", g.id, *instance)
		case holder.id != id:
			return nil, kafkaerr.New(kerr.FencedInstanceID, "the instance id %s has passed to member %s", *instance, holder.id)
		}
	}
	if m := g.members[id]; m != nil {
		return m, nil
	}
	return nil, kafkaerr.New(kerr.UnknownMemberID, "group %s has no member %s", g.id, id)
}

// placeOf returns the member that a joining one is or succeeds, or nil if it needs a new place.
func (g *Group) placeOf(s *coordinator.Step, id string, instance *string) (*member, error) {
	place, growth := g.members[id], len(g.id)+len(id)
	if instance != nil && g.byInstance[*instance] != nil {
		place = g.byInstance[*instance]
	}
	if place != nil {
		growth = len(id) - len(place.id)
	}
	switch {
	case place == nil && len(g.members) >= s.Settings.Broker().Groups.Consumer.MaxSize:
		return nil, full(s)
	case growth > 0 && len(g.members)*len(g.id)+g.idBytes+growth > roster.MaxKeyBytes:
		return nil, roster.ErrKeyBytes
	}
	return place, nil
}

func full(s *coordinator.Step) error {
	return kafkaerr.New(kerr.GroupMaxSizeReached, "the group has reached group.consumer.max.size, which is %d", s.Settings.Broker().Groups.Consumer.MaxSize)
}

// update takes all that a member has said, once nothing can be refused any more.
// place is nil for a new member, and has another id if the member succeeds it.
// It returns the member, and whether its assigned partitions changed.
func (g *Group) update(s *coordinator.Step, place *member, id string, next *profile, owned claim, sees Sight) (*member, bool) {
	if !g.epoch.stored {
		g.write(s, epochKind, "", codec.Epoch(firstEpoch, 0))
	}
	resubscribed := place == nil || !place.profile.subscription.equal(next.subscription)
	changed := resubscribed || place.profile.rack != next.rack || place.profile.assignor != next.assignor
	switch {
	case place != nil && place.id != id:
		g.succeed(s, place, id, next)
	case changed || !place.profile.hasDetailsOf(next):
		g.write(s, profileKind, id, next.encode())
	}
	m := g.members[id]
	g.advanceFor(s, changed, sees)
	g.renew(s, m)
	return m, g.reconcile(s, m, owned, resubscribed)
}

// succeed gives a static member's target and partitions to its new process.
func (g *Group) succeed(s *coordinator.Step, old *member, id string, next *profile) {
	target, held := old.target, current{assigned: old.current.assigned, revoking: old.current.revoking}
	g.eraseMember(s, old)
	g.write(s, profileKind, id, next.encode())
	g.write(s, targetKind, id, encodeTarget(target))
	g.write(s, currentKind, id, held.encode())
}

// hasDetailsOf compares what has no bearing on the target.
func (p *profile) hasDetailsOf(other *profile) bool {
	if p.caller != other.caller || p.rebalanceTimeout != other.rebalanceTimeout ||
		(p.instance == nil) != (other.instance == nil) || codec.OrEmpty(p.instance) != codec.OrEmpty(other.instance) {
		return false
	}
	if p.classic == nil || other.classic == nil {
		return p.classic == other.classic
	}
	return p.classic.sessionTimeout == other.classic.sessionTimeout && slices.EqualFunc(p.classic.protocols, other.classic.protocols,
		func(a, b classic.Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}
