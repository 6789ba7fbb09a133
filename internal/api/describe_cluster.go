package api

import (
	"context"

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
	image := c.image()
	resp.EndpointType, resp.ClusterID, resp.ControllerID, resp.Brokers = req.EndpointType, image.ClusterID, c.nodeID, c.reachableBrokers(image)
	resp.ClusterAuthorizedOperations = operations(clusterOperations, req.IncludeClusterAuthorizedOperations)
}
