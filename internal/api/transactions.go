package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

func transactionAPIs() []*endpoint {
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: largeRequest}
	return []*endpoint{
		{key: kmsg.InitProducerID, maxVersion: 5, Spec: small, layout: initProducerIDLayout, handle: plain(handleInitProducerID)},
		{key: kmsg.AddPartitionsToTxn, maxVersion: 5, Spec: large, layout: addPartitionsToTxnLayout, handle: plain(handleAddPartitionsToTxn)},
		{key: kmsg.AddOffsetsToTxn, maxVersion: 4, Spec: large, layout: addOffsetsToTxnLayout, handle: plain(handleAddOffsetsToTxn)},
		{key: kmsg.EndTxn, maxVersion: 5, Spec: small, layout: endTxnLayout, handle: plain(handleEndTxn)},
		// Its tagged fields point into the frame.
		{key: kmsg.WriteTxnMarkers, maxVersion: 2, Spec: large, keepsBytes: true, layout: writeTxnMarkersLayout, handle: plain(handleWriteTxnMarkers)},
		{key: kmsg.DescribeTransactions, Spec: large, layout: describeTransactionsLayout, handle: plain(handleDescribeTransactions)},
		{key: kmsg.ListTransactions, maxVersion: 2, Spec: large, layout: listTransactionsLayout, handle: plain(handleListTransactions)},
	}
}

// olderFencing gives requests that do not know PRODUCER_FENCED the code that it replaced.
func olderFencing(err error, older bool) error {
	if older && errors.Is(err, kerr.ProducerFenced) {
		return kafkaerr.New(kerr.InvalidProducerEpoch, "%s", err.Error())
	}
	return err
}
