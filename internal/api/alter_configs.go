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
	check := func(change controller.ConfigChange) error {
		return c.needOnSettings(kmsg.ACLOperationAlterConfigs, change.Resource.Type, change.Resource.Name)
	}
	verdicts := screen(c, alter.Changes, check, itself, func(allowed []controller.ConfigChange) []error {
		alter := alter
		alter.Changes = allowed
		return decide(ctx, c, alter, len(allowed), itself)
	})
	for i, err := range verdicts {
		resource := alter.Changes[i].Resource
		out := kmsg.AlterConfigsResponseResource{ResourceType: resource.Type, ResourceName: resource.Name}
		if out.ErrorCode, out.ErrorMessage = c.explain(err); err == nil && !alter.ValidateOnly {
			c.Logger.Info("changed settings", "type", resource.Type.String(), "name", resource.Name)
		}
		results = append(results, out)
	}
	return results
}
