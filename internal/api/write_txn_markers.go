package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var writeTxnMarkersLayout = layout{structs(fixed(11), structs(text(), values(fixed(4))), fixed(4), fixed(1).from(2))}

func handleWriteTxnMarkers(ctx context.Context, c *call, req *kmsg.WriteTxnMarkersRequest, resp *kmsg.WriteTxnMarkersResponse) {
	errs := c.Txns.WriteMarkers(ctx, req)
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
