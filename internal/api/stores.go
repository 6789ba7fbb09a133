package api

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// vetStores refuses a change to this node's TLS stores that it could not take
// on. The controller cannot tell, since the files are here. Other faults are left to it.
func (c *call) vetStores(req kmsg.Request) error {
	alter, ok := req.(*kmsg.IncrementalAlterConfigsRequest)
	if !ok || c.CheckStores == nil {
		return nil
	}
	var ops []config.Op
	touched := false
	for _, r := range alter.Resources {
		if r.ResourceType == kmsg.ConfigResourceTypeBroker && r.ResourceName == strconv.Itoa(int(c.nodeID)) {
			for _, op := range r.Configs {
				ops = append(ops, config.Op{Name: op.Name, Kind: op.Op, Value: op.Value})
				touched = touched || strings.Contains(op.Name, ".ssl.")
			}
		}
	}
	// The error tells of the node's files, so it is only for those who may name them.
	if !touched || !c.sees(kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeCluster, metadata.ClusterResource) {
		return nil
	}
	dynamic := c.image().Dynamic(c.nodeID)
	var invalid error
	if dynamic.Node, invalid = c.Settings().Alter(config.ScopeNode, dynamic.Node, ops); invalid == nil {
		if err := c.CheckStores(dynamic); err != nil {
			return kafkaerr.New(kerr.InvalidRequest, "%w", err)
		}
	}
	return nil
}
