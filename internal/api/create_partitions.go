package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
)

var createPartitionsLayout = layout{structs(text(), fixed(4), structs(values(fixed(4)))), fixed(5)}

func handleCreatePartitions(ctx context.Context, c *call, req *kmsg.CreatePartitionsRequest, resp *kmsg.CreatePartitionsResponse) {
	grow := controller.CreatePartitions{ValidateOnly: req.ValidateOnly}
	for _, t := range req.Topics {
		growth := controller.Growth{Topic: t.Topic, Count: t.Count}
		if t.Assignment != nil {
			growth.Assignment = [][]int32{} // Empty is an assignment too, and a wrong one.
		}
		for _, a := range t.Assignment {
			growth.Assignment = append(growth.Assignment, a.Replicas)
		}
		grow.Topics = append(grow.Topics, growth)
	}
	check := func(g controller.Growth) error {
		return c.need(kmsg.ACLOperationAlter, kmsg.ACLResourceTypeTopic, g.Topic)
	}
	verdicts := screen(c, grow.Topics, check, itself, func(allowed []controller.Growth) []error {
		grow.Topics = allowed
		return decide(ctx, c, grow, len(allowed), itself)
	})
	for i, err := range verdicts {
		out := kmsg.CreatePartitionsResponseTopic{Topic: req.Topics[i].Topic}
		if out.ErrorCode, out.ErrorMessage = c.explain(err); err == nil && !req.ValidateOnly {
			c.Logger.Info("added partitions", "topic", out.Topic, "partitions", req.Topics[i].Count)
		}
		resp.Topics = append(resp.Topics, out)
	}
	resp.Topics = firstOfEach(resp.Topics, func(t kmsg.CreatePartitionsResponseTopic) string { return t.Topic })
}
