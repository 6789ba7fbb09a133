package storage

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// kafkaIndexEntryBytes turns segment.index.bytes into the number of entries that it allows in Kafka.
const kafkaIndexEntryBytes = 8

// Appended says where a batch is in the log.
type Appended struct {
	BaseOffset, NextOffset int64
	// AppendTime is -1 unless the topic uses LogAppendTime.
	AppendTime int64
	// Duplicate is set if the batch was a retry of one already in the log.
	Duplicate bool
	// Flush is set if flush.messages asks that the batch be synced before it is acknowledged.
	Flush bool
	// Log is the state of the log after the append.
	Log Offsets
}

// Append stamps a validated batch with its offset, the current leader epoch and,
// under LogAppendTime, the time, and writes it. After an error the log is unchanged.
// It refuses a transactional batch, and any other whose producer has a transaction open.
func (l *Log) Append(b record.Batch, now time.Time) (Appended, error) {
	if err := l.checkSize(b); err != nil {
		return Appended{}, err
	}
	return l.AppendAnySize(b, now)
}

func (l *Log) checkSize(b record.Batch) error {
	if limit := l.Settings().SegmentBytes; int64(len(b)) > limit {
		return kafkaerr.New(kerr.RecordListTooLarge, "the batch has %d bytes, and segment.bytes is %d", len(b), limit)
	}
	return nil
}

// AppendAnySize is Append, but gives a batch that is larger than segment.bytes a segment of its own.
func (l *Log) AppendAnySize(b record.Batch, now time.Time) (Appended, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.appendable(); err != nil {
		return Appended{}, err
	}
	original, err := l.producers.check(b, l.offsets.End)
	if err == nil && (original == nil || b.Transactional()) {
		err = l.checkPlain(b)
	}
	if err != nil {
		return Appended{}, err
	}
	return l.appendChecked(b, original, now.UnixMilli())
}

// appendable needs l.mu.
func (l *Log) appendable() error {
	err := l.usable()
	if err == nil && l.epochs.latest() == NoEpoch {
		// Recovery would take a batch without an epoch for damage.
		return kafkaerr.New(kerr.NotLeaderForPartition, "partition %s has begun no leader epoch", l.id)
	}
	return err
}

// appendChecked writes a batch, unless it is the retry of an original. It needs l.mu.
func (l *Log) appendChecked(b record.Batch, original *producerBatch, nowMs int64) (Appended, error) {
	settings := l.Settings()
	done := Appended{AppendTime: noTimestamp}
	if original != nil {
		b.SetBaseOffset(original.baseOffset)
		done.Duplicate, done.Flush = true, settings.FlushMessages == 1
		if settings.LogAppendTime {
			done.AppendTime = original.timestamp
		}
	} else {
		b.SetBaseOffset(l.offsets.End)
		b.SetLeaderEpoch(l.epochs.latest())
		if settings.LogAppendTime {
			// The clock was read before the lock, so a rival may have got in with a later time.
			done.AppendTime = time.Now().UnixMilli()
			b.SetAppendTime(done.AppendTime)
		}
		if err := l.write(b, settings, nowMs); err != nil {
			l.producers.expect(b, nowMs)
			return Appended{}, l.dir.fault(err)
		}
		if l.offsets.End-l.flushedTo >= settings.FlushMessages {
			done.Flush, l.flushedTo = true, l.offsets.End
		}
	}
	done.BaseOffset, done.NextOffset, done.Log = b.BaseOffset(), b.NextOffset(), l.offsets
	return done, nil
}

func (l *Log) write(b record.Batch, settings *config.Topic, nowMs int64) error {
	if err := l.makeRoom(b, settings, nowMs); err != nil {
		return err
	}
	s := l.active()
	if err := s.write(b); s.sealIfWorn(err) {
		return l.write(b, settings, nowMs)
	} else if err != nil {
		return err
	}
	l.account(s, b, settings, nowMs)
	l.armTimers()
	l.queueAsideRemoval()
	return nil
}

// makeRoom leaves the log with a last segment that takes the batch whose header is h.
func (l *Log) makeRoom(h record.Batch, settings *config.Topic, nowMs int64) error {
	if err := l.materialize(); err != nil {
		return err
	}
	if len(l.segments) == 0 || l.isDueToRoll(l.active(), h, settings, nowMs) {
		return l.roll(h.BaseOffset(), nowMs)
	}
	return nil
}

// account adds a batch that is in the file to the log's state, live and in recovery alike.
// Its header is enough, unless it is a marker.
func (l *Log) account(s *segment, b record.Batch, settings *config.Topic, nowMs int64) {
	s.extend(l.dir.files, b, settings.IndexIntervalBytes, nowMs)
	l.epochs = l.epochs.begin(b.LeaderEpoch(), b.BaseOffset())
	l.producers.record(b, nowMs)
	if l.txns != nil || b.Transactional() {
		l.accountTransactional(s, b, nowMs)
	}
	l.offsets.End = b.NextOffset()
	l.uncheckpointed += int64(b.Size())
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

func (l *Log) isDueToRoll(s *segment, b record.Batch, settings *config.Topic, nowMs int64) bool {
	if s.end.offset == s.base {
		return false
	}
	// Age goes by the records' own times where they have them, so that loading
	// old data cuts segments as writing it live would have.
	ageMs := nowMs - s.createdMs
	if s.firstTimestamp >= 0 && b.MaxTimestamp() >= 0 {
		ageMs = b.MaxTimestamp() - s.firstTimestamp
	}
	jitter := time.Duration(l.jitter * float64(min(settings.SegmentJitter, settings.SegmentAge)))
	return s.sealed || s.end.pos+int64(b.Size()) > settings.SegmentBytes ||
		settings.SegmentAge != config.Forever && ageMs > (settings.SegmentAge-jitter).Milliseconds() ||
		s.index.len() >= max(settings.SegmentIndexBytes/kafkaIndexEntryBytes, 1) ||
		b.LastOffset()-s.base > math.MaxInt32
}

// roll starts a new last segment. The log's directory must exist.
func (l *Log) roll(base, nowMs int64) error {
	path := l.segmentPath(base)
	file, err := l.dir.files.Create(path)
	if err != nil {
		return err
	}
	settings := l.Settings()
	if settings.Preallocate {
		_ = file.Reserve(settings.SegmentBytes) // Without the space, appends find out for themselves.
	}
	if len(l.segments) > 0 {
		old := l.active()
		old.index.flush(l.dir.files, maxIdleEntries)
		old.aborts.flush(l.dir.files, maxIdleEntries)
		if settings.Preallocate && old.end.offset == base && !old.sealed {
			_ = old.file.Truncate(old.end.pos) // This only gives unused space back.
		}
		l.queueCheckpoint()
	}
	l.segments = append(l.segments, l.newSegment(base, file, nowMs))
	l.newSegments, l.jitter = true, spread(path)
	return nil
}

// materialize gives a log its directory and mark, if it lacks them.
func (l *Log) materialize() error {
	if !l.onDisk {
		// An existing directory is an error: where names ignore case, it is another topic's.
		if err := l.dir.fs.Mkdir(l.path); errors.Is(err, fs.ErrExist) {
			return kafkaerr.New(kerr.KafkaStorageError, "the directory of partition %s is taken: %w", l.id, err)
		} else if err != nil {
			return err
		}
		if err := disk.WriteFile(l.dir.fs, filepath.Join(l.path, topicIDName), encodeTopicID(l.id.TopicID)); err != nil {
			return errors.Join(err, l.dir.fs.RemoveAll(l.path))
		}
		l.onDisk, l.newDirectory, l.namedAt = true, true, l.dir.nameSyncs.Load()
	}
	return l.ensureMark()
}

// ensureMark needs l.mu.
func (l *Log) ensureMark() error {
	if l.mark != nil {
		return nil
	}
	var err error
	l.mark, err = l.dir.marks.allocate(l.id.markKey(), mark{start: l.offsets.Start, synced: l.offsets.Synced, epochOffset: l.offsets.Synced})
	return err
}
