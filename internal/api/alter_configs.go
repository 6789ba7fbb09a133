package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
)

var alterConfigsLayout = layout{structs(fixed(1), text(), structs(text(), text())), fixed(1)}

func handleAlterConfigs(ctx context.Context, c *call, req *kmsg.AlterConfigsRequest, resp *kmsg.AlterConfigsResponse) {
	alter := controller.AlterConfigs{ValidateOnly: req.ValidateOnly}
	for _, r := range req.Resources {
		change := controller.ConfigChange{Resource: controller.Resource{Type: r.ResourceType, Name: r.ResourceName}}
		for _, s := range r.Configs {
			change.Settings = append(change.Settings, controller.Setting{Name: s.Name, Value: s.Value})
		}
		alter.Changes = append(alter.Changes, change)
	}
	resp.Resources = c.alterConfigs(ctx, alter)
}

func (c *call) alterConfigs(ctx context.Context, alter controller.AlterConfigs) (results []kmsg.AlterConfigsResponseResource) {
	for i, err := range decide(ctx, c, alter, len(alter.Changes), itself) {
		resource := alter.Changes[i].Resource
		out := kmsg.AlterConfigsResponseResource{ResourceType: resource.Type, ResourceName: resource.Name}
		if out.ErrorCode, out.ErrorMessage = c.explain(err); err == nil && !alter.ValidateOnly {
			c.Logger.Info("changed settings", "type", resource.Type.String(), "name", resource.Name)
		}
		results = append(results, out)
	}
	return results
}
