package replica

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// errOutdated is an answer to a fetch that the replica would no longer make.
var errOutdated = errors.New("the partition has changed since the fetch was sent")

// follow hands the partition to the fetcher of its leader, if that is another broker. It needs p.mu.
func (p *Partition) follow(newEpoch bool) {
	var next *fetcher
	if p.state != nil && p.state.Leader != p.manager.nodeID && p.state.Leader != metadata.NoLeader {
		next = p.manager.fetcherFor(p.state.Leader, p.key())
	}
	if p.fetcher != nil && p.fetcher != next {
		p.fetcher.changed.add(p)
	}
	if next != nil && (newEpoch || next != p.fetcher) {
		next.invite(p)
	}
	p.fetcher = next
}

// position is what a follower asks its leader for, and by asking claims to hold.
type position struct {
	leaderEpoch, lastEpoch int32
	// start is the log's, and partitionStart may be in the tier.
	start, partitionStart, end int64
	brake                      brake
	compaction                 Compaction
}

// wanted returns what to fetch through f, if anything, and whether the log must be synced first.
func (p *Partition) wanted(f *fetcher) (at position, unsynced, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fetcher != f || p.damaged || p.log.Dir().Err() != nil {
		return at, false, false
	}
	log, settings := p.log.Offsets(), p.log.Settings()
	at = position{leaderEpoch: p.state.LeaderEpoch, start: log.Start, partitionStart: p.startOf(log), compaction: Compaction(p.log.Compaction())}
	at.lastEpoch, at.end = p.log.Last()
	at.brake = p.followerBrake()
	return at, settings.Durability == config.DurabilityFsync && log.Synced < at.end, true
}

// absorb acts on the leader's answer, and reports whether the replica's position has changed.
func (p *Partition) absorb(f *fetcher, asked position, answer *kmsg.FetchResponseTopicPartition, now time.Time) (moved bool, err error) {
	p.gate.enter()
	defer p.gate.leave()
	if at, _, ok := p.wanted(f); !ok || at.leaderEpoch != asked.leaderEpoch || at.end != asked.end {
		return false, errOutdated
	}
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange) && answer.LogStartOffset >= 0:
		return true, p.restart(asked, answer)
	case errors.Is(err, kerr.OffsetMovedToTieredStorage):
		return false, p.askRestore()
	case err != nil:
		return false, err
	case answer.DivergingEpoch.EndOffset >= 0:
		return true, p.truncate(asked, EpochEnd{Epoch: answer.DivergingEpoch.Epoch, Offset: answer.DivergingEpoch.EndOffset})
	}
	if emptied, err := p.followCompaction(asked, DecodeCompaction(&answer.UnknownTags), answer.LogStartOffset); emptied || err != nil {
		return true, err
	}
	log := p.log.Offsets()
	if len(answer.RecordBatches) > 0 {
		switch log, err = p.log.AppendReplicated(answer.RecordBatches, asked.leaderEpoch, now); {
		case disk.IsFull(err):
			p.manager.needSpace()
		case errors.Is(err, storage.ErrMisplaced) && log.End <= max(log.Start, answer.LogStartOffset):
			// The log holds nothing that the leader still has, and what it remembers of its past is not the leader's.
			err = errors.Join(err, p.cut(func() error { return p.log.Reset(log.End) }))
		}
		if err != nil {
			return false, err
		}
		if log.End == asked.end {
			return false, errOutdated // The batches are of a later epoch than this replica knows.
		}
		p.manager.counters.copiedBytes.Add(int64(len(answer.RecordBatches)))
		if p.log.Settings().Durability == config.DurabilityFsync {
			p.log.RequestSync()
		}
	}
	committed := p.learn(answer.HighWatermark)
	if start := min(answer.LogStartOffset, committed); start > log.Start {
		return true, p.log.MoveStart(start)
	}
	// The replica's own retention may have moved its start, which a DeleteRecords waits to hear.
	return log.End != asked.end || log.Start != asked.start, nil
}

// learn takes on the leader's high watermark, as far as this log reaches, and returns its own.
func (p *Partition) learn(leaders int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leaderHighWatermark = leaders
	log := p.log.Offsets()
	p.moveBounds(p.startOf(log), max(p.bounds.HighWatermark, p.floorOf(log), min(leaders, log.End)))
	return p.bounds.HighWatermark
}

// truncate cuts the log where it parts from the leader's. If this replica never
// had the epoch that the leader names, the next fetch finds the next place.
func (p *Partition) truncate(asked position, leaders EpochEnd) error {
	to := leaders.Offset
	if epoch, end := p.log.EndOfEpoch(leaders.Epoch); epoch != storage.NoEpoch {
		to = min(to, end)
	}
	if to >= asked.end {
		return fmt.Errorf("the leader reports a divergence at offset %d, and the log ends at %d", to, asked.end)
	}
	m := p.manager
	committed := max(p.Status().HighWatermark, asked.compaction.Cleaned)
	if to < committed {
		m.logger.Warn("the leader lacks committed records, as after an unclean election; dropping them",
			"partition", p.id, "from_offset", to, "to_offset", committed)
	} else {
		// A restart can forget the high watermark, so these may have been committed too.
		m.logger.Info("dropping records that the leader lacks; only an unclean election drops committed ones", "partition", p.id, "from_offset", to, "to_offset", asked.end)
	}
	m.counters.truncations.Add(1)
	if to < committed && to > asked.start && (p.log.Settings().Compact || asked.compaction.Cleaned > 0) {
		return p.rebuild(asked.start, "the replica may have been compacted in favour of those records, and is copied afresh")
	}
	return p.cut(func() error { return p.log.Truncate(to) })
}

// restart empties a log that has nothing in common with the leader's.
func (p *Partition) restart(asked position, answer *kmsg.FetchResponseTopicPartition) error {
	// A log with batches that reaches the leader's start is told where it diverges instead.
	if asked.end >= answer.LogStartOffset && asked.lastEpoch != storage.NoEpoch {
		return kerr.OffsetOutOfRange
	}
	p.manager.logger.Info("the replica is outside the leader's log, and starts again from its start", "partition", p.id, "offset", answer.LogStartOffset)
	return p.cut(func() error { return p.log.Reset(answer.LogStartOffset) })
}

func (p *Partition) cut(shorten func() error) error {
	err := shorten()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.afterCut()
	return err
}

// afterCut is the one place where the bounds may fall. It needs p.mu.
func (p *Partition) afterCut() {
	log := p.log.Offsets()
	p.setBounds(p.startOf(log), max(min(p.bounds.HighWatermark, log.End), p.floorOf(log)))
}
