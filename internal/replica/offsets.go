package replica

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
)

// The timestamps with a special meaning in ListOffset.
const (
	Latest                = -1
	Earliest              = -2
	MaxTimestamp          = -3
	EarliestLocal         = -4
	LatestTiered          = -5
	EarliestPendingUpload = -6
)

// ListOffset looks up a time, or one of the special timestamps, among the records that a consumer may see.
func (p *Partition) ListOffset(ctx context.Context, timestamp int64, callerEpoch int32, readCommitted bool) (storage.Found, error) {
	leader, err := p.asLeader(callerEpoch)
	if err != nil {
		return storage.NotFound, err
	}
	found, end := storage.NotFound, leader.end(readCommitted)
	switch timestamp {
	case Earliest, EarliestLocal:
		if found.Offset = leader.Start; timestamp == EarliestLocal {
			found.Offset = max(found.Offset, p.log.Offsets().Start)
		}
		found.LeaderEpoch = p.epochAt(found.Offset)
		return found, nil
	case LatestTiered, EarliestPendingUpload:
		return p.tieredOffset(timestamp, leader.Start), nil
	case Latest:
		found.Offset, found.LeaderEpoch = end, leader.epoch
	default:
		found, err = p.findAcross(ctx, timestamp, end)
	}
	// An earlier leader may have reported a later end, and the end must never seem to fall.
	mayChange := timestamp < 0 || found == storage.NotFound
	if err == nil && mayChange && leader.HighWatermark < leader.epochStart {
		return storage.NotFound, kafkaerr.New(kerr.OffsetNotAvailable, "the new leader of partition %s has not yet committed its whole log", p.id)
	}
	return found, err
}

// EndOfEpoch returns the greatest known leader epoch not above epoch, and where it ends.
func (p *Partition) EndOfEpoch(epoch, callerEpoch int32) (int32, int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(callerEpoch); err != nil {
		return storage.NoEpoch, storage.NoOffset, err
	}
	found, end := p.endOfEpoch(epoch)
	return found, end, nil
}

// DeleteRecords durably moves the partition's start up to an offset, or to the
// high watermark if that is -1, and returns the start.
func (p *Partition) DeleteRecords(ctx context.Context, before int64) (int64, error) {
	leader, err := p.asLeader(AnyEpoch)
	if before == Latest {
		before = leader.HighWatermark
	}
	switch {
	case err != nil:
	case !p.log.Settings().Delete && p.log.Settings().Compact:
		err = kafkaerr.New(kerr.PolicyViolation, "records of topic %s cannot be deleted unless its cleanup.policy includes delete", p.id.Topic)
	case before < 0 || before > leader.HighWatermark:
		err = kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is outside partition %s, which ends at %d", before, p.id, leader.HighWatermark)
	default:
		err = p.deleteBefore(ctx, leader, before)
	}
	if err != nil {
		return storage.NoOffset, err
	}
	return p.Status().Start, nil
}

// AwaitLowWatermark waits until every live replica starts at or after an
// offset, and returns the least of their starts.
func (p *Partition) AwaitLowWatermark(ctx context.Context, offset int64) (int64, error) {
	leader, err := p.asLeader(AnyEpoch)
	if err == nil {
		err = p.await(ctx, goal{leaderEpoch: leader.epoch, lowWatermark: offset}, time.Now().Add(config.Forever))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		return storage.NoOffset, err
	}
	if p.leader == nil {
		return offset, nil
	}
	return max(p.lowWatermark(), offset), nil
}

// Producers returns the producers whose state this replica holds. A follower answers too, since Kafka's search for hanging
// transactions asks a broker about every replica on it.
func (p *Partition) Producers() ([]storage.ProducerState, error) {
	p.mu.Lock()
	err := cmp.Or(p.checkEpoch(AnyEpoch), p.log.Dir().Err())
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}
