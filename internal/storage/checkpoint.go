package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

const (
	// checkpointBytes bounds the synced bytes that recovery scans in one log.
	checkpointBytes = 32 << 20
	// minCheckpointBytes is how much is quicker to scan than to checkpoint.
	minCheckpointBytes = 16 << 10
)

// queueCheckpoint needs l.mu.
func (l *Log) queueCheckpoint() {
	if l.checkpointQueued {
		return
	}
	l.checkpointQueued = true
	l.dir.upkeep.submit(func() {
		l.maintaining.enter()
		defer l.maintaining.leave()
		l.report("checkpoint", l.checkpoint())
	})
}

// checkpointIfWorthwhile syncs the log, and checkpoints it unless little has changed.
func (l *Log) checkpointIfWorthwhile() error {
	l.maintaining.enter()
	defer l.maintaining.leave()
	l.mu.Lock()
	l.sweepQueued = false
	worthwhile := l.uncheckpointed >= minCheckpointBytes || l.checkpointQueued
	l.mu.Unlock()
	if err := l.Sync(); err != nil || !worthwhile {
		return err
	}
	if err := l.checkpoint(); !disk.IsFull(err) {
		return err
	}
	return nil // The next start scans a little more.
}

// checkpoint saves the log's state as of now, once all that it describes is
// durable. The caller is inside l.maintaining.
func (l *Log) checkpoint() error {
	return l.checkpointAs(func(segments []*segment) []*segment { return segments }, l.compaction.swaps)
}

// checkpointAs is checkpoint for the segments as a swap will leave them.
func (l *Log) checkpointAs(swapped func([]*segment) []*segment, swaps uint64) error {
	l.mu.Lock()
	l.checkpointQueued = false
	if err := l.usable(); err != nil || len(l.segments) == 0 {
		l.mu.Unlock()
		return err
	}
	segments := swapped(l.segments)
	state := l.describe(segments, l.epochs, l.producers, l.txns)
	state.Swaps, l.uncheckpointed = swaps, 0
	indexes := unsyncedIndexes(segments)
	for _, s := range segments {
		s.syncedPages = s.index.pages
		if s.aborts != nil {
			s.aborts.syncedPages = s.aborts.pages
		}
	}
	l.mu.Unlock()

	err := l.Sync()
	if err == nil {
		err = syncIndexes(indexes)
	}
	if err == nil {
		err = writeMessage(l.dir.fs, filepath.Join(l.path, checkpointName), state)
	}
	if err != nil {
		l.mu.Lock()
		// Enough for the timer or a close to try again, and too little for each sync to.
		l.uncheckpointed += minCheckpointBytes
		for _, s := range l.segments {
			if slices.Contains(indexes, s.index.file) {
				s.syncedPages = 0
			}
			if s.aborts != nil && slices.Contains(indexes, s.aborts.file) {
				s.aborts.syncedPages = 0
			}
		}
		l.armTimers()
		l.mu.Unlock()
	}
	return l.dir.fault(err)
}

func unsyncedIndexes(segments []*segment) (indexes []*disk.Handle) {
	for _, s := range segments {
		if s.syncedPages < s.index.pages {
			indexes = append(indexes, s.index.file)
		}
		if x := s.aborts; x != nil && x.syncedPages < x.pages {
			indexes = append(indexes, x.file)
		}
	}
	return indexes
}

func syncIndexes(indexes []*disk.Handle) error {
	for _, index := range indexes {
		// An index that has gone is rebuilt when it is next needed.
		if err := index.Sync(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// describe needs l.mu.
func (l *Log) describe(segments []*segment, history epochs, all producers, txns *transactions) *storagepb.Checkpoint {
	state := &storagepb.Checkpoint{
		TopicId: l.id.TopicID[:], StartOffset: l.offsets.Start, Swaps: l.compaction.swaps, BoundOffset: l.compaction.saved.bound,
		Producers: all.describe(), Transactions: txns.describe(),
	}
	for _, s := range segments {
		state.Segments = append(state.Segments, &storagepb.Segment{
			BaseOffset: s.base, NextOffset: s.end.offset, SizeBytes: s.end.pos,
			FirstTimestamp: s.firstTimestamp, MaxTimestamp: s.maxTimestamp, CreatedMs: s.createdMs, WrittenMs: s.writtenMs,
			IndexPages: int32(s.index.pages), IndexTail: appendEntries(nil, s.index.tail), Skipped: s.skipped, Aborts: s.aborts.describe(),
		})
	}
	for _, e := range history {
		state.Epochs = append(state.Epochs, &storagepb.Epoch{Epoch: e.epoch, StartOffset: e.offset})
	}
	return state
}

// restore is the inverse of describe.
func (l *Log) restore(state *storagepb.Checkpoint) {
	l.compaction.swaps, l.txns = state.GetSwaps(), restoreTransactions(state.GetTransactions())
	for _, saved := range state.GetSegments() {
		s := l.newSegment(saved.GetBaseOffset(), l.dir.files.Handle(l.segmentPath(saved.GetBaseOffset())), saved.GetCreatedMs())
		s.end = boundary{offset: saved.GetNextOffset(), pos: saved.GetSizeBytes()}
		s.firstTimestamp, s.maxTimestamp, s.writtenMs = saved.GetFirstTimestamp(), saved.GetMaxTimestamp(), saved.GetWrittenMs()
		s.index.pages, s.syncedPages = int(saved.GetIndexPages()), int(saved.GetIndexPages())
		for raw := range slices.Chunk(saved.GetIndexTail(), entryBytes) {
			s.index.tail = append(s.index.tail, decodeEntry(raw))
		}
		s.integrity.checked[0].from, s.skipped = s.end.pos, saved.GetSkipped()
		l.restoreAborts(s, saved.GetAborts())
		l.segments, l.offsets.End = append(l.segments, s), s.end.offset
	}
	for _, e := range state.GetEpochs() {
		l.epochs = l.epochs.begin(e.GetEpoch(), e.GetStartOffset())
	}
	l.producers = restoreProducers(state.GetProducers(), l.txns)
}

// writeMessage durably replaces a file by a CRC-32C and then the message that it covers.
func writeMessage(fsys disk.FS, name string, state proto.Message) error {
	data, err := encodeMessage(state)
	if err != nil {
		return err
	}
	return disk.Replace(fsys, name, data)
}

func encodeMessage(state proto.Message) ([]byte, error) {
	data, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, 4), state)
	if err == nil {
		binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
	}
	return data, err
}

func decodeMessage(data []byte, into proto.Message) bool {
	return len(data) >= 4 && binary.BigEndian.Uint32(data) == crc32.Checksum(data[4:], castagnoli) && proto.Unmarshal(data[4:], into) == nil
}

// decodeCheckpoint returns nil unless data is a sound checkpoint of this log.
func (l *Log) decodeCheckpoint(data []byte) *storagepb.Checkpoint {
	state := new(storagepb.Checkpoint)
	if !decodeMessage(data, state) || !slices.Equal(state.GetTopicId(), l.id.TopicID[:]) {
		return nil
	}
	var floor int64
	for _, s := range state.GetSegments() {
		empty := s.GetNextOffset() == s.GetBaseOffset()
		if s.GetBaseOffset() < floor || s.GetBaseOffset() == math.MaxInt64 || s.GetNextOffset() < s.GetBaseOffset() ||
			empty != (s.GetSizeBytes() == 0) || s.GetIndexPages() < 0 || s.GetAborts().GetPages() < 0 ||
			s.GetSizeBytes() < 0 || s.GetSizeBytes() > math.MaxInt32 || len(s.GetIndexTail())%entryBytes != 0 {
			return nil
		}
		floor = max(s.GetNextOffset(), s.GetBaseOffset()+1)
	}
	return state
}
