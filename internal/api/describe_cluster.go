package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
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
	resp.ClusterAuthorizedOperations = operations(clusterOperations, req.IncludeClusterAuthorizedOperations)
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
