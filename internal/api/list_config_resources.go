package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var listConfigResourcesLayout = layout{values(fixed(1)).from(1)}

func handleListConfigResources(_ context.Context, c *call, req *kmsg.ListConfigResourcesRequest, resp *kmsg.ListConfigResourcesResponse) {
	if resp.ErrorCode = c.code(c.needCluster(kmsg.ACLOperationDescribeConfigs)); resp.ErrorCode != 0 {
		return
	}
	// Version 0 lists only subscriptions to client metrics, of which there are none.
	if req.Version == 0 {
		return
	}
	for _, kind := range req.ResourceTypes {
		switch kmsg.ConfigResourceType(kind) {
		case kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
			kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig:
		default:
			resp.ErrorCode = c.code(kerr.UnsupportedVersion)
			return
		}
	}
	wanted := func(kind kmsg.ConfigResourceType) bool {
		return len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(kind))
	}
	add := func(kind kmsg.ConfigResourceType, name string) {
		resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
	}
	image := c.image()
	if wanted(kmsg.ConfigResourceTypeGroupConfig) {
		for id := range image.ConfiguredGroups() {
			add(kmsg.ConfigResourceTypeGroupConfig, id)
		}
	}
	if wanted(kmsg.ConfigResourceTypeBroker) {
		for _, b := range image.Brokers() {
			add(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(b.ID)))
		}
	}
	if wanted(kmsg.ConfigResourceTypeTopic) {
		for topic := range image.Topics() {
			add(kmsg.ConfigResourceTypeTopic, topic.Name)
		}
	}
}
