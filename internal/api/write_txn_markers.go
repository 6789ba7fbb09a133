package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var writeTxnMarkersLayout = layout{structs(fixed(11), structs(text(), values(fixed(4))), fixed(4), fixed(1).from(2))}

func handleWriteTxnMarkers(ctx context.Context, c *call, req *kmsg.WriteTxnMarkersRequest, resp *kmsg.WriteTxnMarkersResponse) {
	var errs []error
	if denial := c.screenMarkers(req); denial == nil {
		errs = c.Txns.WriteMarkers(ctx, req)
	} else {
		for _, marker := range req.Markers {
			for _, topic := range marker.Topics {
				errs = append(errs, slices.Repeat([]error{denial}, len(topic.Partitions))...)
			}
		}
	}
	for _, marker := range req.Markers {
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			out := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic}
			for i, index := range topic.Partitions {
				out.Partitions = append(out.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: c.code(errs[i])})
			}
			answer.Topics, errs = append(answer.Topics, out), errs[len(topic.Partitions):]
		}
		resp.Markers = append(resp.Markers, answer)
	}
}

// screenMarkers lets an administrator abort a hanging transaction, but takes away the tagged
// fields by which coordinators order their markers: with those it could lock a coordinator out.
func (c *call) screenMarkers(req *kmsg.WriteTxnMarkersRequest) error {
	if c.seesCluster(kmsg.ACLOperationClusterAction) {
		return nil
	}
	req.UnknownTags = kmsg.Tags{}
	for i := range req.Markers {
		req.Markers[i].UnknownTags = kmsg.Tags{}
	}
	return c.needCluster(kmsg.ACLOperationAlter)
}
