package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupSetting is one setting of a group, as it is in force.
type GroupSetting struct {
	Key   string  `json:"key"`
	Value *string `json:"value"`
	// Source is "group" for the group's own value, and otherwise "broker".
	Source string `json:"source"`
}

// GroupSettings returns the settings of a group, which need not exist, in order.
func (c *Cluster) GroupSettings(ctx context.Context, group string) ([]GroupSetting, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group}}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, c.Explain(err)
	}
	settings := []GroupSetting{}
	for _, resource := range resp.Resources {
		if err := Refused(resource.ErrorCode, resource.ErrorMessage); err != nil {
			return nil, fmt.Errorf("cannot show the settings of group %q: %w", group, err)
		}
		for _, config := range resource.Configs {
			source := "broker"
			if config.Source == kmsg.ConfigSourceGroupConfig {
				source = "group"
			}
			settings = append(settings, GroupSetting{config.Name, config.Value, source})
		}
	}
	slices.SortFunc(settings, func(a, b GroupSetting) int { return cmp.Compare(a.Key, b.Key) })
	return settings, nil
}

// IsQueueSetting reports whether a group's setting has any effect on a share group.
func IsQueueSetting(key string) bool {
	return strings.HasPrefix(strings.TrimPrefix(key, "klamm."), "share.") || strings.HasPrefix(key, "errors.deadletterqueue.")
}
