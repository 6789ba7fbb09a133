package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

// Write is a batch that is in the log, and perhaps not yet fit to be acknowledged.
type Write struct {
	BaseOffset int64
	// AppendTime is -1 unless the topic uses LogAppendTime.
	AppendTime     int64
	LogStartOffset int64

	// partition is nil if there is nothing to wait for.
	partition *Partition
	goal      goal
}

// Validate holds a client's batch against the topic's settings. It returns the
// batch to append: b, perhaps changed in place, or a recompressed one.
func (p *Partition) Validate(b record.Batch, now time.Time) (record.Batch, error) {
	rules := validationRules(p.log.Settings(), p.manager.Settings().Broker())
	return record.Validate(b, &rules, now.UnixMilli())
}

// Postpone keeps the place of a batch that its client is told to send again.
func (p *Partition) Postpone(b record.Batch, now time.Time) { p.log.Postpone(b, now) }

// Append writes a batch that Validate returned. It changes the batch's bytes and
// does not retain them. If commit is set, the Write waits for the high watermark.
// It refuses a batch of a transaction.
func (p *Partition) Append(b record.Batch, commit bool, now time.Time) (Write, error) {
	return p.appendAt(AnyEpoch, (*storage.Log).Append, b, commit, now)
}

type appender func(*storage.Log, record.Batch, time.Time) (storage.Appended, error)

func (p *Partition) appendAt(leaderEpoch int32, write appender, b record.Batch, commit bool, now time.Time) (Write, error) {
	p.lockForAppend()
	defer p.mu.Unlock()
	err := p.checkLeader(leaderEpoch)
	if err == nil && commit {
		err = p.checkMinISR()
	}
	if err != nil {
		p.Postpone(b, now) // This replica may be able to write by the time that the next batch is read.
		return Write{}, err
	}
	done, err := write(p.log, b, now)
	if err != nil {
		return Write{}, p.writeFault(err)
	}
	if !done.Duplicate {
		p.bytesIn.Add(int64(len(b)))
		p.recordsIn.Add(int64(b.Count()))
	}
	return p.written(done, commit, now)
}

// checkMinISR is for a leader, and needs p.mu.
func (p *Partition) checkMinISR() error {
	if len(p.state.ISR) < p.minISR {
		return kafkaerr.New(kerr.NotEnoughReplicas, "partition %s has %d in-sync replicas and needs %d", p.id, len(p.state.ISR), p.minISR)
	}
	return nil
}

func (p *Partition) writeFault(err error) error {
	if disk.IsFull(err) {
		p.manager.needSpace()
	}
	return err
}

// written follows a leader's append, under the same hold of p.mu.
func (p *Partition) written(done storage.Appended, commit bool, now time.Time) (Write, error) {
	if !done.Duplicate && len(p.leader.followers) > 0 {
		p.leader.appended(done.BaseOffset, now)
		p.wakeFetches(followersOnly)
	}
	if done.Flush || p.countsOnlySynced() {
		p.log.RequestSync()
	}
	p.advance(done.Log)

	w := Write{BaseOffset: done.BaseOffset, AppendTime: done.AppendTime, LogStartOffset: p.bounds.Start}
	w.goal.leaderEpoch = p.state.LeaderEpoch
	if commit {
		w.goal.highWatermark = done.NextOffset
	} else {
		p.leader.acknowledged = max(p.leader.acknowledged, done.NextOffset)
	}
	if done.Flush {
		w.goal.synced = done.NextOffset
	}
	reached, err := p.outcome(w.goal, done.Log)
	if !reached {
		w.partition = p
	}
	return w, err
}

// Acknowledged returns a Write that waits until the writes already answered have
// committed, if only a sync stands in their way. Kafka's lone replica commits a
// write before answering it, and clients count on finding it by offset or time.
func (p *Partition) Acknowledged() Write {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || len(p.state.ISR) > 1 || p.minISR > 1 || p.leader.acknowledged <= p.bounds.HighWatermark {
		return Write{}
	}
	return Write{partition: p, goal: goal{leaderEpoch: p.state.LeaderEpoch, highWatermark: p.leader.acknowledged}}
}

func validationRules(topic *config.Topic, broker *config.Broker) record.Rules {
	rules := record.Rules{
		MaxBatchBytes: topic.MaxMessageBytes, MaxDecompressedBytes: broker.MaxDecompressedBytes,
		RequireKeys: topic.Compact, LogAppendTime: topic.LogAppendTime,
		TimestampBeforeMaxMs: topic.TimestampBeforeMaxMs, TimestampAfterMaxMs: topic.TimestampAfterMaxMs,
	}
	switch rules.Codec, rules.Recompress = record.ParseCodec(topic.Compression); rules.Codec {
	case record.Gzip:
		rules.Level = topic.GzipLevel
	case record.LZ4:
		rules.Level = topic.LZ4Level
	case record.Zstd:
		rules.Level = topic.ZstdLevel
	case record.None, record.Snappy:
	}
	return rules
}
