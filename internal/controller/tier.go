package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// maxTieredSegments bounds their weight. Every node holds them in memory, and they make a snapshot about 40 MB larger.
const maxTieredSegments = 500_000

// AlterTier is a leader's report of uploads and of higher start offsets.
type AlterTier struct {
	Broker      int32
	BrokerEpoch int64
	Changes     []TierChange
	// Found, if set, is the newest object that the broker has seen.
	Found FoundObject
}

// FoundObject is the tier id and the metadata version in an object's name. A version
// that is still to come proves that metadata was lost, and has the tier id replaced.
type FoundObject struct {
	Tier    metadata.ID
	Version uint64
}

// TierChange raises the start of a partition's chain, and then adds a segment. Repeating one is harmless.
type TierChange struct {
	Partition   metadata.PartitionKey
	LeaderEpoch int32
	// Start is -1 to leave the start as it is.
	Start int64
	Add   *metadata.TieredSegment
}

// Decide implements Decision.
func (r AlterTier) Decide(s State) ([]*metadata.Record, []error) {
	if err := cmp.Or(needTiered(s.Image, "tiered storage"), checkBrokerEpoch(s.Image, r.Broker, r.BrokerEpoch)); err != nil {
		return nil, slices.Repeat([]error{err}, len(r.Changes))
	}
	var records []*metadata.Record
	results := make([]error, len(r.Changes))
	for i, c := range r.Changes {
		record, err := c.decide(s, r.Broker)
		if record != nil {
			if change, misfit := s.Image.Apply(s.Image.Version, []*metadata.Record{record}); misfit != nil {
				err = kafkaerr.New(kerr.InvalidRequest, "%w", errors.Unwrap(misfit))
			} else {
				s.Image, records = change.Image, append(records, record)
			}
		}
		results[i] = err
	}
	if r.Found.Version > s.Image.Version && r.Found.Tier == s.Image.TierID() {
		// Without randomness nothing changes, and the broker asks again.
		if record, err := newTier(s); err == nil {
			records = append(records, record)
		}
	}
	return records, results
}

// decide returns no record if nothing would change. The start rises even if the catalog is full, so that it can shrink.
func (c TierChange) decide(s State, leader int32) (record *metadata.Record, err error) {
	d, err := newEdits(s.Image).byKey(c.Partition)
	if err != nil {
		return nil, err
	}
	if err := (ISRChange{LeaderEpoch: c.LeaderEpoch, PartitionEpoch: d.PartitionEpoch}).checkEpochs(d, leader); err != nil {
		return nil, err
	}
	if !isTiered(s, d.topic) {
		return nil, kafkaerr.New(kerr.InvalidRequest, "topic %s is not tiered", d.topic.Name)
	}
	chain := s.Image.Chain(c.Partition)
	start := max(c.Start, chain.Start())
	if start > chain.Start() {
		record = metadata.ChainRecord(c.Partition, start)
	}
	if c.Add == nil || c.Add.Next <= start || chain.Has(c.Add) {
		return record, nil
	}
	// The collector relies on the first two: it deletes what can no longer be added.
	switch tier := s.Image.Tier(); {
	case c.Add.LeaderEpoch != d.LeaderEpoch:
		return nil, kafkaerr.New(kerr.FencedLeaderEpoch, "the segment was uploaded in leader epoch %d, and it is now %d", c.Add.LeaderEpoch, d.LeaderEpoch)
	case c.Add.Version <= tier.BasedOn || c.Add.FormerTier != metadata.ID{}:
		return nil, kafkaerr.New(kerr.InvalidRequest, "the segment was uploaded under an earlier tier id")
	case s.Image.TieredWeight()+c.Add.Weight() > maxTieredSegments:
		return record, kafkaerr.New(kerr.PolicyViolation, "a cluster can have at most %d tiered segments; raise segment.bytes and segment.ms, or keep less", maxTieredSegments)
	}
	return metadata.ChainRecord(c.Partition, start, c.Add), nil
}

// AlterTier returns a result for each change, and a version of the metadata that takes account of them.
func (c *Controller) AlterTier(ctx context.Context, r AlterTier) ([]error, uint64, error) {
	results, err := Run(ctx, c, r)
	return results, c.Image().Version, err
}

func isTiered(s State, topic *metadata.Topic) bool {
	return topic != nil && s.Settings.IsTiered(topic.Configs)
}

// checkTiering checks a topic's next overrides against those that it has, which are nil if it is new.
func checkTiering(s State, topic string, before, after map[string]string) error {
	if err := s.Settings.ValidateTiering(metadata.IsInternalTopic(topic), before, after); err != nil || !s.Settings.IsTiered(after) {
		return err
	}
	return needTiered(s.Image, "tiered storage")
}

func newTier(s State) (*metadata.Record, error) {
	id, err := metadata.NewID(s.Random)
	return metadata.TierRecord(metadata.Tier{ID: id, BasedOn: s.Image.Version, Generation: s.Generation}), err
}

// settleTier returns the records that must join a batch which has made a change to s.Image.
//
// The first tiered topic brings a tier id. A forced recovery of the quorum brings a
// new one, so that objects which only the lost metadata knew are never collected. A topic
// that is no longer tiered loses its chains, and new leader epochs void the uploads under way.
func settleTier(s State, change metadata.Change) ([]*metadata.Record, error) {
	e, tier := newEdits(change.Image), change.Image.Tier()
	needsID := tier.ID != metadata.ID{} && tier.Generation != s.Generation
	for _, id := range change.Topics {
		topic := change.Image.TopicByID(id)
		switch {
		case topic == nil || change.Image.Level < metadata.LevelTiered:
		case isTiered(s, topic):
			needsID = needsID || tier.ID == metadata.ID{}
		case isTiered(s, s.Image.TopicByID(id)):
			e.records = append(e.records, metadata.DroppedChainsRecord(id))
			for i := range topic.Partitions {
				d := e.open(topic, int32(i))
				d.newLeaderEpoch = true
				e.save(d)
			}
		}
	}
	if !needsID {
		return e.records, nil
	}
	record, err := newTier(s)
	return append(e.records, record), err
}
