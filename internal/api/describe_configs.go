package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// maxDescribedSettings bounds the work of one reply, at some 25,000 topics.
const maxDescribedSettings = 1_000_000

var describeConfigsLayout = layout{structs(fixed(1), text(), values(text())).answeredIn(settingsBytes), fixed(1).from(1), fixed(1).from(3)}

func handleDescribeConfigs(_ context.Context, c *call, req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	described := 0
	for _, r := range mergeRepeats(req.Resources) {
		entries, err := c.settingsOf(r.ResourceType, r.ResourceName, described)
		described += len(entries)
		out := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		out.ErrorCode, out.ErrorMessage = c.explain(err)
		for _, e := range entries {
			if len(r.ConfigNames) == 0 || slices.Contains(r.ConfigNames, e.Name) {
				out.Configs = append(out.Configs, describeSetting(req, e))
			}
		}
		resp.Resources = append(resp.Resources, out)
	}
}

// mergeRepeats has each resource described once, with all the keys asked of it.
// Otherwise a few bytes, repeated, would each cost a list of every setting.
func mergeRepeats(resources []kmsg.DescribeConfigsRequestResource) (merged []kmsg.DescribeConfigsRequestResource) {
	places := map[controller.Resource]int{}
	for _, r := range resources {
		key := controller.Resource{Type: r.ResourceType, Name: r.ResourceName}
		switch i, seen := places[key]; {
		case !seen:
			places[key], merged = len(merged), append(merged, r)
		case len(r.ConfigNames) == 0 || len(merged[i].ConfigNames) == 0:
			merged[i].ConfigNames = nil
		default:
			merged[i].ConfigNames = append(merged[i].ConfigNames, r.ConfigNames...)
		}
	}
	return merged
}

func (c *call) settingsOf(kind kmsg.ConfigResourceType, name string, described int) ([]config.Entry, error) {
	if err := c.needOnSettings(kmsg.ACLOperationDescribeConfigs, kind, name); err != nil {
		return nil, err
	}
	switch settings := c.Settings(); {
	case described > maxDescribedSettings:
		return nil, kafkaerr.New(kerr.PolicyViolation, "one reply describes at most %d settings: ask for fewer resources", maxDescribedSettings)
	case kind == kmsg.ConfigResourceTypeTopic:
		topic, err := findTopic(c.image(), name)
		if err != nil {
			return nil, err
		}
		return settings.DescribeTopic(topic.Configs), nil
	case kind == kmsg.ConfigResourceTypeGroupConfig && name == "":
		return nil, kafkaerr.New(kerr.InvalidRequest, "the name of a group must not be empty")
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return settings.DescribeGroup(c.image().GroupConfigs(name)), nil
	case kind != kmsg.ConfigResourceTypeBroker:
		return nil, kafkaerr.New(kerr.InvalidRequest, "only topics, groups and brokers have settings, not resources of type %s", kind)
	case name == "":
		return settings.DescribeCluster(), nil
	case name == strconv.Itoa(int(c.nodeID)):
		return settings.DescribeNode(), nil
	}
	return nil, kafkaerr.New(kerr.InvalidRequest, "this is broker %d, not %q", c.nodeID, name)
}

func describeSetting(req *kmsg.DescribeConfigsRequest, e config.Entry) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, IsDefault: e.Source == kmsg.ConfigSourceDefaultConfig,
		Source: e.Source, IsSensitive: e.Sensitive, ConfigType: e.Type,
	}
	if req.IncludeDocumentation {
		out.Documentation = new(e.Doc)
	}
	if req.IncludeSynonyms {
		for _, s := range e.Synonyms {
			out.ConfigSynonyms = append(out.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: s.Name, Value: s.Value, Source: s.Source})
		}
	}
	return out
}
