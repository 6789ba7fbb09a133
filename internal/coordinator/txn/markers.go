package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// ownTag is far above Kafka's. On a WriteTxnMarkers it has the sender and its
// round, and on a marker the leader epoch of each partition in order.
const ownTag = 10_000

func (d *decision) marker(image *metadata.Image, partitions []Partition) kmsg.WriteTxnMarkersRequestMarker {
	m := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: d.ProducerID, ProducerEpoch: d.Epoch, Committed: d.Commit, CoordinatorEpoch: d.CoordinatorEpoch,
		Topics: byTopic[kmsg.WriteTxnMarkersRequestMarkerTopic](partitions),
	}
	if d.v2 {
		m.TransactionVersion = version2
	}
	epochs := make([]byte, 0, 4*len(partitions))
	for _, p := range partitions {
		epochs = kbin.AppendInt32(epochs, image.Topic(p.Topic).Partition(p.Index).LeaderEpoch)
	}
	m.UnknownTags.Set(ownTag, epochs)
	return m
}

func ownField(tags *kmsg.Tags) (field kbin.Reader) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == ownTag {
			field.Src = value
		}
	})
	return field
}

func (v *Service) sendMarkers(ctx context.Context, client *wire.Client, take func() []kmsg.WriteTxnMarkersRequestMarker) (errs []error, err error) {
	// The round is read before take drops the markers of dead machines, so that none goes out in the round of its successor.
	req := &kmsg.WriteTxnMarkersRequest{Version: 2}
	req.UnknownTags.Set(ownTag, kbin.AppendInt64(kbin.AppendInt64(nil, v.sender), v.round.Load()))
	req.Markers = take()
	answer, err := client.Do(ctx, req)
	resp, _ := answer.(*kmsg.WriteTxnMarkersResponse)
	if err != nil {
		v.round.Add(1)
		return nil, err
	}
	for _, marker := range resp.Markers {
		for _, topic := range marker.Topics {
			for _, p := range topic.Partitions {
				errs = append(errs, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	return errs, nil
}

// WriteMarkers writes to partitions that this node leads, and returns an error or nil for each of each marker's, in order.
func (v *Service) WriteMarkers(ctx context.Context, req *kmsg.WriteTxnMarkersRequest) []error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	from := ownField(&req.UnknownTags)
	sender, round := from.Int64(), from.Int64()
	var waits []func() error
	for _, m := range req.Markers {
		waits = append(waits, v.startMarkers(ctx, m, sender, round)...)
	}
	return awaitAll(waits)
}

func (v *Service) startMarkers(ctx context.Context, m kmsg.WriteTxnMarkersRequestMarker, sender, round int64) (waits []func() error) {
	e := replica.Ending{
		Marker: record.Marker{ProducerID: m.ProducerID, Epoch: m.ProducerEpoch, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch},
		V2:     m.TransactionVersion >= version2, Sender: sender, Round: round,
	}
	epochs := ownField(&m.UnknownTags)
	for _, p := range Flatten(m.Topics) {
		if e.LeaderEpoch = epochs.Int32(); !epochs.Ok() {
			e.LeaderEpoch = replica.AnyEpoch
		}
		waits = append(waits, v.startMarker(ctx, p, e))
	}
	return waits
}

func (v *Service) startMarker(ctx context.Context, at Partition, e replica.Ending) (wait func() error) {
	partition, err := v.cfg.Replicas.Partition(replica.Key{Topic: at.Topic, Partition: at.Index})
	var write replica.Write
	switch writer := v.cfg.Coordinated[at.Topic]; {
	case err != nil:
	case e.ProducerID < 0 || e.Epoch < 0:
		err = kafkaerr.New(kerr.InvalidRequest, "a marker needs a producer id and an epoch")
	case writer != nil:
		return writer(ctx, at.Index, e)
	case metadata.IsInternalTopic(at.Topic):
		// A stored transaction may list it, but no client can write to it, so there is nothing to end.
	default:
		write, err = partition.AppendMarker(e, time.Now())
	}
	return func() error {
		if err != nil {
			return err
		}
		deadline, _ := ctx.Deadline()
		return write.Wait(ctx, deadline)
	}
}

func awaitAll(waits []func() error) []error {
	errs := make([]error, len(waits))
	for i, wait := range waits {
		errs[i] = wait()
	}
	return errs
}
