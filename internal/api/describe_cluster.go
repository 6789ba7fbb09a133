package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const brokerEndpoints, controllerEndpoints = 1, 2

var describeClusterLayout = layout{fixed(1), fixed(1).from(1), fixed(1).from(2)}

func handleDescribeCluster(_ context.Context, c *call, req *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	var err error
	switch asked := req.EndpointType; {
	case asked != brokerEndpoints && asked != controllerEndpoints:
		err = kafkaerr.New(kerr.UnsupportedEndpointType, "there is no endpoint type %d", asked)
	case c.listener.Controller && asked == brokerEndpoints:
		err = kafkaerr.New(kerr.MismatchedEndpointType, "the request is for brokers, and this is a controller's listener")
	case !c.listener.Controller && asked == controllerEndpoints:
		err = kafkaerr.New(kerr.MismatchedEndpointType, "the request is for controllers, and this is a broker's listener")
	}
	if err != nil && req.Version == 0 {
		err = kafkaerr.New(kerr.InvalidRequest, "%s", err.Error())
	}
	if c.listener.Controller {
		// As in Kafka, it takes far more to find the controllers than the brokers.
		err = cmp.Or(c.needCluster(kmsg.ACLOperationAlter), err)
	}
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	v := c.view()
	if resp.EndpointType, resp.ClusterID = req.EndpointType, v.ClusterID; c.listener.Controller {
		leader, _ := c.Quorum.Leader()
		if resp.Brokers = c.controllers(); slices.ContainsFunc(resp.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == leader.NodeID }) {
			resp.ControllerID = leader.NodeID
		}
	} else {
		resp.ControllerID, resp.Brokers = v.controller(c.nodeID), v.brokers(req.IncludeFencedBrokers)
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = 0
		if c.may(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, metadata.ClusterResource) {
			resp.ClusterAuthorizedOperations = c.operations(kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
		}
	}
}

// controllers returns those that have an address on the caller's listener.
func (c *call) controllers() (found []kmsg.DescribeClusterResponseBroker) {
	for _, m := range c.Quorum.Members() {
		for _, at := range m.Endpoints {
			if at.Listener == c.listener.Name {
				found = append(found, kmsg.DescribeClusterResponseBroker{NodeID: m.NodeID, Host: at.Host, Port: at.Port})
			}
		}
	}
	// While a voter is being replaced, its id appears twice.
	return firstOfEach(found, func(b kmsg.DescribeClusterResponseBroker) int32 { return b.NodeID })
}
