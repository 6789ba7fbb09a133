package group

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// ConsumerHeartbeat takes a ConsumerGroupHeartbeat. A join makes a consumer group of a classic one, if it can.
func (sh *Shard) ConsumerHeartbeat(s *coordinator.Step, caller coordinator.Caller, sees consumer.Sight, req *kmsg.ConsumerGroupHeartbeatRequest) (resp *kmsg.ConsumerGroupHeartbeatResponse) {
	err := consumer.CheckHeartbeat(req, &s.Settings.Broker().Groups.Consumer)
	if err == nil && req.MemberEpoch != consumer.JoinEpoch {
		_, err = find[*consumer.Group](sh, req.Group, "consumer")
	}
	if err == nil {
		sh.with(s, req.Group, func(g *group) {
			var c *consumer.Group
			if c, err = g.upgrade(s, req.InstanceID); err == nil {
				resp, err = c.Beat(s, caller, sees, req)
			}
		})
	}
	if err != nil {
		return consumer.Refused(err)
	}
	return resp
}

// DescribeConsumers shows a consumer group. Any other is not found.
func (sh *Shard) DescribeConsumers(s *coordinator.Step, id string) kmsg.ConsumerGroupDescribeResponseGroup {
	err := consumer.CheckEnabled(&s.Settings.Broker().Groups.Consumer)
	var c *consumer.Group
	if err == nil {
		c, err = find[*consumer.Group](sh, id, "consumer")
	}
	if err != nil {
		return undescribedConsumers(id, err)
	}
	return c.Describe(s)
}

func undescribedConsumers(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
	out := kmsg.NewConsumerGroupDescribeResponseGroup()
	out.Group, out.ErrorCode, out.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return out
}
