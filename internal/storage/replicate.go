package storage

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// ErrMisplaced means that a sound batch does not continue the log, by its offset or its epoch.
var ErrMisplaced = errors.New("the batch does not continue the log")

// Last returns the epoch of the last batch held, or else that given to Restore or NoEpoch, and the log's end.
func (l *Log) Last() (epoch int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastEpoch(), l.offsets.End
}

func (l *Log) lastEpoch() int32 {
	if l.offsets.End == l.offsets.Start {
		return l.origin.epochsAt(l.offsets.End).latest()
	}
	return l.epochs.at(l.offsets.End - 1)
}

// AppendReplicated writes a leader's batches unchanged. It stops without an error
// at a partial batch or one with an epoch above maxEpoch. It stops with
// kerr.CorruptMessage at a damaged batch, and with ErrMisplaced at one that does
// not start at the log's end or whose epoch falls. The batches before the stop
// are written, and the offsets returned are the log's even after an error.
//
// After Reset, the first batch may begin below the start if it reaches past it.
// A first placeholder may begin below the end, and is stored from there on.
func (l *Log) AppendReplicated(batches []byte, maxEpoch int32, now time.Time) (Offsets, error) {
	batches, refusal := soundPrefix(batches, maxEpoch)
	if anyTransactional(batches) {
		if err := l.AllowTransactions(); err != nil {
			return l.Offsets(), err
		}
	}
	settings, nowMs := l.Settings(), now.UnixMilli()
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.usable()
	if err == nil && len(batches) > 0 {
		batches = l.clipPlaceholder(batches)
		err = l.checkContinues(batches)
	}
	for err == nil && len(batches) > 0 {
		var written int
		written, err = l.writeRun(batches, settings, nowMs)
		batches, err = batches[written:], l.dir.fault(err)
	}
	if l.offsets.End-l.flushedTo >= settings.FlushMessages {
		l.flushedTo = l.offsets.End
		l.queueSync()
	}
	return l.offsets, cmp.Or(err, refusal)
}

// soundPrefix returns the batches up to the first that is not to be written.
func soundPrefix(batches []byte, maxEpoch int32) ([]byte, error) {
	var previous record.Batch
	var size int
	for rest := batches; len(rest) >= record.HeaderSize; rest = batches[size:] {
		h, err := record.ParseHeader(rest)
		switch {
		case err != nil:
		case h.Size() > len(rest) || h.LeaderEpoch() > maxEpoch:
			return batches[:size], nil
		case h.LeaderEpoch() < 0:
			err = kafkaerr.New(kerr.CorruptMessage, "the batch has leader epoch %d", h.LeaderEpoch())
		default:
			err = record.Batch(rest[:h.Size()]).Verify()
		}
		if err == nil && previous != nil {
			err = checkFollows(h, previous.LeaderEpoch(), previous.NextOffset())
		}
		if err != nil {
			return batches[:size], fmt.Errorf("at byte %d of the fetched records: %w", size, err)
		}
		previous, size = h, size+h.Size()
	}
	return batches[:size], nil
}

func anyTransactional(batches record.Batch) bool {
	for ; len(batches) > 0; batches = batches[batches.Size():] {
		if batches.Transactional() {
			return true
		}
	}
	return false
}

func checkFollows(h record.Batch, epoch int32, end int64) error {
	if h.BaseOffset() == end && h.LeaderEpoch() >= epoch {
		return nil
	}
	return fmt.Errorf("%w: it has offset %d and epoch %d, after offset %d and epoch %d", ErrMisplaced, h.BaseOffset(), h.LeaderEpoch(), end-1, epoch)
}

// clipPlaceholder allows for a leader that has removed batches on both sides of the log's end.
func (l *Log) clipPlaceholder(batches record.Batch) []byte {
	if end := l.offsets.End; batches.IsPlaceholder() && batches.BaseOffset() < end && end < batches.NextOffset() && len(l.segments) > 0 {
		return append(record.Placeholder(end, batches.NextOffset(), batches.LeaderEpoch()), batches[batches.Size():]...)
	}
	return batches
}

func (l *Log) checkContinues(first record.Batch) error {
	if len(l.segments) == 0 && first.BaseOffset() <= l.offsets.End && l.offsets.End < first.NextOffset() {
		return nil
	}
	return checkFollows(first, l.lastEpoch(), l.offsets.End)
}

// writeRun writes, in one call, as many of the batches as belong in one segment.
func (l *Log) writeRun(batches []byte, settings *config.Topic, nowMs int64) (size int, err error) {
	if err := l.makeRoom(batches, settings, nowMs); err != nil {
		return 0, err
	}
	s := l.active()
	for grown := *s; size < len(batches); {
		h := record.Batch(batches[size:])
		if size > 0 && l.isDueToRoll(&grown, h, settings, nowMs) {
			break
		}
		grown.cover(h, nowMs)
		size += h.Size()
	}
	if err := s.write(batches[:size]); s.sealIfWorn(err) {
		return l.writeRun(batches, settings, nowMs)
	} else if err != nil {
		if s.end.offset < l.offsets.End {
			// An empty segment below the start would keep the retry out.
			s.retire()
			l.segments = nil
			_ = l.dir.fs.Remove(s.file.Name()) // The retry or the next start replaces it.
		}
		return 0, err
	}
	straddles := s.end.offset < l.offsets.Start
	for rest := record.Batch(batches[:size]); len(rest) > 0; rest = rest[rest.Size():] {
		l.account(s, rest, settings, nowMs)
	}
	if straddles {
		l.epochs = l.epochs.from(l.offsets.Start)
	}
	l.armTimers()
	l.queueAsideRemoval()
	return size, nil
}
