package api

import (
	"context"
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// The limits on a request's size, besides socket.request.max.bytes.
	smallRequest = 64 << 10
	largeRequest = 16 << 20
	anyRequest   = math.MaxInt32
)

type endpoint struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	wire.Spec
	layout layout
	// keepsBytes is set if the decoded request points into the frame.
	keepsBytes bool
	// onController is set if controller listeners serve the API too.
	onController bool
	handle       handler
	seconds      prometheus.Observer
}

// handler completes the call's reply.
type handler func(context.Context, *call, kmsg.Request) error

func (e *endpoint) servedOn(l *wire.Listener) bool {
	return e != nil && (e.onController || !l.Controller)
}

// custom adapts a handler that writes its own reply.
func custom[Req kmsg.Request](handle func(context.Context, *call, Req) error) handler {
	return func(ctx context.Context, c *call, req kmsg.Request) error {
		typed, _ := req.(Req)
		return handle(ctx, c, typed)
	}
}

// plain adapts a handler that fills in a response, which starts with the protocol's defaults.
func plain[Req kmsg.Request, Resp kmsg.Response](handle func(context.Context, *call, Req, Resp)) handler {
	return custom(func(ctx context.Context, c *call, req Req) error {
		resp, _ := req.ResponseKind().(Resp)
		handle(ctx, c, req, resp)
		c.respond(resp)
		return nil
	})
}

func table() []*endpoint {
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: largeRequest}
	return []*endpoint{
		// Versions 0 to 2 are refused, but librdkafka compresses only for a broker that lists them.
		{key: kmsg.Produce, maxVersion: 13, Spec: wire.Spec{MaxBytes: anyRequest, Overlaps: true}, keepsBytes: true, layout: produceLayout, handle: custom(handleProduce)},
		{key: kmsg.Fetch, minVersion: 4, maxVersion: 18, Spec: large, layout: fetchLayout, handle: custom(handleFetch)},
		{key: kmsg.ListOffsets, maxVersion: 11, Spec: large, layout: listOffsetsLayout, handle: plain(handleListOffsets)},
		{key: kmsg.Metadata, maxVersion: 13, Spec: large, layout: metadataLayout, handle: plain(handleMetadata)},
		{key: kmsg.ApiVersions, maxVersion: 5, Spec: small, onController: true, layout: apiVersionsLayout, handle: plain(handleAPIVersions)},
		{key: kmsg.CreateTopics, maxVersion: 7, Spec: large, onController: true, layout: createTopicsLayout, handle: plain(handleCreateTopics)},
		{key: kmsg.DeleteTopics, maxVersion: 6, Spec: large, onController: true, layout: deleteTopicsLayout, handle: plain(handleDeleteTopics)},
		{key: kmsg.DeleteRecords, maxVersion: 2, Spec: large, layout: deleteRecordsLayout, handle: plain(handleDeleteRecords)},
		{key: kmsg.InitProducerID, maxVersion: 5, Spec: small, layout: initProducerIDLayout, handle: plain(handleInitProducerID)},
		{key: kmsg.OffsetForLeaderEpoch, maxVersion: 4, Spec: large, layout: offsetForLeaderEpochLayout, handle: plain(handleOffsetForLeaderEpoch)},
		{key: kmsg.DescribeConfigs, maxVersion: 4, Spec: large, onController: true, layout: describeConfigsLayout, handle: plain(handleDescribeConfigs)},
		{key: kmsg.AlterConfigs, maxVersion: 2, Spec: large, onController: true, layout: alterConfigsLayout, handle: plain(handleAlterConfigs)},
		{key: kmsg.DescribeLogDirs, maxVersion: 5, Spec: large, layout: describeLogDirsLayout, handle: plain(handleDescribeLogDirs)},
		{key: kmsg.CreatePartitions, maxVersion: 3, Spec: large, onController: true, layout: createPartitionsLayout, handle: plain(handleCreatePartitions)},
		{key: kmsg.IncrementalAlterConfigs, maxVersion: 1, Spec: large, onController: true, layout: incrementalAlterConfigsLayout, handle: plain(handleIncrementalAlterConfigs)},
		{key: kmsg.DescribeCluster, maxVersion: 2, Spec: small, onController: true, layout: describeClusterLayout, handle: plain(handleDescribeCluster)},
		{key: kmsg.DescribeProducers, Spec: large, layout: describeProducersLayout, handle: plain(handleDescribeProducers)},
		{key: kmsg.ListConfigResources, maxVersion: 1, Spec: small, layout: listConfigResourcesLayout, handle: plain(handleListConfigResources)},
		{key: kmsg.DescribeTopicPartitions, Spec: large, layout: describeTopicPartitionsLayout, handle: plain(handleDescribeTopicPartitions)},
	}
}
