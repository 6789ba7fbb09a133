package deadletter

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/replica"
)

// Receive commits parcels to partitions that this node leads, and returns an error or nil for each.
func (w *Writer) Receive(ctx context.Context, parcels []link.Parcel) []error {
	writes, errs := make([]replica.Write, len(parcels)), make([]error, len(parcels))
	for i, p := range parcels {
		writes[i], errs[i] = w.append(p)
	}
	deadline := time.Now().Add(commitTimeout)
	for i := range writes {
		if errs[i] == nil {
			errs[i] = writes[i].Wait(ctx, deadline)
		}
	}
	return errs
}

func (w *Writer) append(p link.Parcel) (replica.Write, error) {
	topic := w.cfg.Replicas.Image().TopicByID(p.To.Topic)
	if topic == nil {
		return replica.Write{}, kerr.UnknownTopicID
	}
	if _, err := w.admit(topic); err != nil {
		return replica.Write{}, err
	}
	partition, err := w.cfg.Replicas.Partition(replica.Key{TopicID: topic.ID, ByID: true, Partition: p.To.Index})
	if err != nil {
		return replica.Write{}, err
	}
	now := time.Now()
	batch, err := partition.Validate(p.Batch, now)
	switch {
	case err != nil:
		return replica.Write{}, err
	case batch.ProducerID() >= 0 || batch.Transactional():
		return replica.Write{}, kafkaerr.New(kerr.InvalidRecord, "a batch of dead letters has no producer")
	}
	return partition.Append(batch, true, now)
}
