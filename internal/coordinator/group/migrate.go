package group

import (
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
)

// upgrade makes the group a consumer group, for a member that is about to join it.
func (g *group) upgrade(s *coordinator.Step, joinerInstance *string) (*consumer.Group, error) {
	if c, ok := as[*consumer.Group](g); ok {
		return c, nil
	}
	if g.isFree() {
		return become(s, g, consumer.New(g.id)), nil
	}
	old, ok := as[*classic.Group](g)
	if !ok {
		return nil, g.isNot("consumer")
	}
	plan, err := consumer.PlanUpgrade(s, g.id, old.Generation(), joinerInstance)
	if err != nil {
		return nil, err
	}
	s.Logger.Info("a classic group has become a consumer group", "group", g.id)
	c := become(s, g, consumer.New(g.id))
	c.Adopt(s, plan)
	return c, nil
}

// downgrade makes a classic group of a consumer group that has only classic members left.
func (g *group) downgrade(s *coordinator.Step, old *consumer.Group) {
	if gen, ok := old.PlanDowngrade(s); ok {
		s.Logger.Info("a consumer group has become a classic group", "group", g.id)
		c := become(s, g, classic.New(g.id))
		c.Adopt(s, gen)
		finishDowngrade(s, c)
	}
}

// vacate makes a free group an empty classic one, whose retention runs from the same time.
func (g *group) vacate(s *coordinator.Step) {
	since, _ := g.protocol().RetainsFrom()
	become(s, g, classic.New(g.id)).Adopt(s, classic.Generation{ProtocolType: classic.ConsumerProtocolType, Since: since})
}

// finishDowngrade rebalances a generation without a leader. That mark is in the
// record, so a failover cannot leave the last consumer's partitions unread.
func finishDowngrade(s *coordinator.Step, c *classic.Group) {
	if gen := c.Generation(); len(gen.Members) > 0 && gen.Leader == "" {
		c.Rebalance(s, "the group has left the consumer protocol")
	}
}
