package consumer

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Upgrade is a classic group's members, ready to be those of a consumer group.
type Upgrade struct {
	epoch   int32
	members []member
}

// PlanUpgrade says why a live classic group cannot become a consumer group for a joining member, if it cannot. It changes nothing.
func PlanUpgrade(s *coordinator.Step, id string, gen classic.Generation, joinerInstance *string) (*Upgrade, error) {
	refuse := func(why any) (*Upgrade, error) {
		return nil, kafkaerr.New(kerr.GroupIDNotFound, "the classic group %s cannot become a consumer group: %v", id, why)
	}
	isSucceeded := func(m classic.Member) bool {
		return m.Instance != nil && joinerInstance != nil && *m.Instance == *joinerInstance
	}
	switch settings := &s.Settings.Broker().Groups.Consumer; {
	case !settings.MayUpgrade:
		return refuse("group.consumer.migration.policy does not allow it")
	case gen.ProtocolType != classic.ConsumerProtocolType:
		return refuse("its members are not consumers")
	case len(gen.Members) > settings.MaxSize:
		return refuse("it has more members than group.consumer.max.size")
	case len(gen.Members) == settings.MaxSize && !slices.ContainsFunc(gen.Members, isSucceeded):
		return nil, full(s)
	}
	plan, taken, keyBytes := &Upgrade{epoch: gen.Number}, holding{}, 0
	for i := range gen.Members {
		old := &gen.Members[i]
		if keyBytes += len(id) + len(old.ID); keyBytes > roster.MaxKeyBytes {
			return nil, roster.ErrKeyBytes
		}
		profile, owned, err := profileOf(s, old)
		if err != nil {
			return refuse(err)
		}
		assigned, err := readAssignment(s.Image, old.Assignment)
		if err != nil {
			return refuse(err)
		}
		c := current{epoch: gen.Number, previous: gen.Number, assigned: assigned.since(gen.Number), revoking: owned.since(gen.Number)}
		// A cooperative member may still own what its last assignment took from it.
		maps.DeleteFunc(c.revoking, func(p partition, _ int32) bool { return c.assigned.has(p) })
		// A leader may have given a partition to two members, which a target never does.
		target := maps.Clone(c.assigned)
		maps.DeleteFunc(target, func(p partition, _ int32) bool { return taken.has(p) })
		maps.Copy(taken, target)
		plan.members = append(plan.members, member{id: old.ID, profile: profile, target: target.byTopic(), current: c})
	}
	return plan, nil
}

// Adopt gives a new group the members of a classic one. The next target is computed without delay.
func (g *Group) Adopt(s *coordinator.Step, plan *Upgrade) {
	g.write(s, epochKind, "", codec.Epoch(plan.epoch, 0))
	for i := range plan.members {
		m := &plan.members[i]
		g.write(s, profileKind, m.id, m.profile.encode())
		g.write(s, targetKind, m.id, encodeTarget(m.target))
		g.write(s, currentKind, m.id, m.current.encode())
		g.renew(s, g.members[m.id])
	}
	g.write(s, targetEpochKind, "", codec.Epoch(plan.epoch, 0))
}

// PlanDowngrade returns the group as a classic one, if only classic members are left and the settings allow it.
// The generation has no leader if its assignments are not the whole target, and so a rebalance must follow.
func (g *Group) PlanDowngrade(s *coordinator.Step) (gen classic.Generation, ok bool) {
	settings := &s.Settings.Broker().Groups
	if g.IsEmpty() || g.classicMembers < len(g.members) || !settings.Consumer.MayDowngrade || len(g.members) > settings.MaxSize {
		return gen, false
	}
	gen = classic.Generation{ProtocolType: classic.ConsumerProtocolType, Since: s.Now}
	votes, size := map[string]int{}, 0
	for _, m := range g.Sorted() {
		p := m.profile
		i := slices.IndexFunc(p.classic.protocols, g.allSupport)
		if i < 0 {
			return gen, false
		}
		name := p.classic.protocols[i].Name
		if votes[name]++; votes[name] > votes[gen.Protocol] {
			gen.Protocol = name
		}
		// The members that are furthest on keep their generation, and so can commit before they join again.
		gen.Number = max(gen.Number, m.current.epoch)
		gen.Members = append(gen.Members, classic.Member{
			ID: m.id, Instance: p.instance, Caller: p.caller, SessionTimeout: p.classic.sessionTimeout, RebalanceTimeout: p.rebalanceTimeout,
			Protocols: p.classic.protocols, Assignment: embeddedAssignment(s.Image, m),
		})
		if size += gen.Members[len(gen.Members)-1].Size(); size > classic.MaxBytes {
			return gen, false
		}
	}
	if g.State() == stable {
		gen.Leader = gen.Members[0].ID
	}
	return gen, true
}
