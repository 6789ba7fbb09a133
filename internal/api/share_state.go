package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/wire"
)

// shareStateBytes is what it takes to answer with a large state of a share partition.
const shareStateBytes = 32 << 10

// shareStateAPIs are between brokers. They have keepsBytes for their tagged fields.
func shareStateAPIs() []*endpoint {
	large := wire.Spec{MaxBytes: largeRequest}
	return []*endpoint{
		{key: kmsg.InitializeShareGroupState, Spec: large, keepsBytes: true, layout: initializeShareGroupStateLayout, handle: plain(handleInitializeShareGroupState)},
		{key: kmsg.ReadShareGroupState, Spec: large, keepsBytes: true, layout: readShareGroupStateLayout, handle: plain(handleReadShareGroupState)},
		{key: kmsg.WriteShareGroupState, maxVersion: 1, Spec: large, keepsBytes: true, layout: writeShareGroupStateLayout, handle: plain(handleWriteShareGroupState)},
		{key: kmsg.DeleteShareGroupState, Spec: large, keepsBytes: true, layout: deleteShareGroupStateLayout, handle: plain(handleDeleteShareGroupState)},
		{key: kmsg.ReadShareGroupStateSummary, maxVersion: 1, Spec: large, keepsBytes: true, layout: readShareGroupStateSummaryLayout, handle: plain(handleReadShareGroupStateSummary)},
	}
}

// serveShareState returns a function that gives each request's result in turn.
func (c *call) serveShareState(ctx context.Context, op share.Op, asked []share.Request) (next func() share.Result) {
	if denial := c.needCluster(kmsg.ACLOperationClusterAction); denial != nil {
		return func() share.Result { return share.Failed(denial) }
	}
	results := c.ShareState.Serve(ctx, op, asked)
	return func() (first share.Result) {
		first, results = results[0], results[1:]
		return first
	}
}
