package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// upgrade makes the group a consumer group, for a member that is about to join it.
func (g *group) upgrade(s *coordinator.Step, joinerInstance *string) error {
	if g.consumer != nil {
		return nil
	}
	if g.streams != nil {
		if !g.streams.IsEmpty() {
			return kafkaerr.New(kerr.GroupIDNotFound, "group %s is a streams group, and has members", g.id)
		}
		g.vacate(s)
	}
	if g.asClassic().IsEmpty() {
		g.dropClassic(s)
		g.asConsumer()
		return nil
	}
	plan, err := consumer.PlanUpgrade(s, g.id, g.classic.Generation(), joinerInstance)
	if err != nil {
		return err
	}
	s.Logger.Info("a classic group has become a consumer group", "group", g.id)
	g.dropClassic(s)
	g.asConsumer().Adopt(s, plan)
	return nil
}

// downgrade makes a classic group of a consumer group that has only classic members left.
func (g *group) downgrade(s *coordinator.Step) {
	if gen, ok := g.consumer.PlanDowngrade(s); ok {
		s.Logger.Info("a consumer group has become a classic group", "group", g.id)
		g.dropConsumer(s)
		g.asClassic().Adopt(s, gen)
		g.finishDowngrade(s)
	}
}

// vacate makes an empty consumer or streams group an empty classic one, whose retention runs from the same time.
func (g *group) vacate(s *coordinator.Step) {
	since, _ := g.protocol().RetainsFrom()
	g.protocol().Erase(s)
	g.consumer, g.streams = nil, nil
	g.asClassic().Adopt(s, classic.Generation{ProtocolType: classic.ConsumerProtocolType, Since: since})
}

// finishDowngrade rebalances a generation without a leader. That mark is in the
// record, so a failover cannot leave the last consumer's partitions unread.
func (g *group) finishDowngrade(s *coordinator.Step) {
	if gen := g.classic.Generation(); len(gen.Members) > 0 && gen.Leader == "" {
		g.classic.Rebalance(s, "the group has left the consumer protocol")
	}
}

func (g *group) dropClassic(s *coordinator.Step) {
	g.classic.Erase(s)
	g.classic = nil
}

func (g *group) dropConsumer(s *coordinator.Step) {
	g.consumer.Erase(s)
	g.consumer = nil
}

func (g *group) dropAllButStreams(s *coordinator.Step) {
	if g.consumer != nil && g.consumer.Exists() {
		g.dropConsumer(s)
	}
	if g.classic != nil {
		g.dropClassic(s)
	}
	g.consumer = nil
}

// chooseProtocol ends a replay, which may have met several. If they have records left, the last to be written holds.
func (g *group) chooseProtocol(s *coordinator.Step) {
	if g.streams != nil && g.streams.Exists() {
		if g.streamsIsLater || !g.hasOtherThanStreams() {
			g.dropAllButStreams(s)
			return
		}
		g.streams.Erase(s)
	}
	g.streams = nil
	switch {
	case g.consumer == nil || !g.consumer.Exists():
		g.consumer = nil
	case g.classic == nil:
	case g.classic.Exists() && g.classicIsLater:
		g.dropConsumer(s)
	default:
		g.dropClassic(s)
	}
}
