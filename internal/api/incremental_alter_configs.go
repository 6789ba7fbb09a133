package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
)

var incrementalAlterConfigsLayout = layout{structs(fixed(1), text(), structs(text(), fixed(1), text())), fixed(1)}

func handleIncrementalAlterConfigs(ctx context.Context, c *call, req *kmsg.IncrementalAlterConfigsRequest, resp *kmsg.IncrementalAlterConfigsResponse) {
	alter := controller.AlterConfigs{ValidateOnly: req.ValidateOnly}
	for _, r := range req.Resources {
		change := controller.ConfigChange{Resource: controller.Resource{Type: r.ResourceType, Name: r.ResourceName}, Incremental: true}
		for _, op := range r.Configs {
			change.Ops = append(change.Ops, config.Op{Name: op.Name, Kind: op.Op, Value: op.Value})
		}
		alter.Changes = append(alter.Changes, change)
	}
	for _, result := range c.alterConfigs(ctx, alter) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource(result))
	}
}
