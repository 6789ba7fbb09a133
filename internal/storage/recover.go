package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

// recovery rebuilds one log's state: it loads the checkpoint, replays what
// follows, and cuts a torn tail. Nobody else has the log yet.
type recovery struct {
	*Log
	maxEpoch int32
	// bases lists the segment files on disk, in order.
	bases []int64
	// durable is an offset below which everything is known to have been synced.
	durable int64
	// unsettled is set if bytes past durable must be written again before a sync can vouch for them.
	unsettled bool
	// sealed is set if the last segment is damaged at its end and must not be appended to.
	sealed bool
	// changed is set if the checkpoint on disk must be replaced.
	changed bool
}

func (l *Log) recover(ctx context.Context, leaderEpoch int32) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	saved := l.mark.get()
	r := &recovery{Log: l, maxEpoch: leaderEpoch, unsettled: saved.unsettled}
	err := r.run(ctx, saved)
	if err != nil {
		// A half-recovered state must never reach a checkpoint or a mark.
		l.closed = true
	}
	return err
}

func (r *recovery) run(ctx context.Context, saved mark) error {
	state, err := r.listFiles()
	if err != nil {
		return err
	}
	r.offsets.Start = max(saved.start, state.GetStartOffset())
	if r.mark == nil && state == nil && len(r.bases) > 0 {
		r.offsets.Start = r.bases[0] // Nothing else says where the log starts.
	}
	if err := r.dropBelowStart(); err != nil {
		return err
	}
	if err := r.loadCheckpoint(state); err != nil {
		return err
	}
	r.durable = max(saved.synced, r.offsets.End)
	if err := r.replay(ctx); err != nil {
		return err
	}
	return r.finish()
}

// listFiles finds the segments and the checkpoint, and removes what was about to be removed.
func (r *recovery) listFiles() (state *storagepb.Checkpoint, err error) {
	if !r.onDisk {
		return nil, nil
	}
	entries, err := r.dir.fs.ReadDir(r.path)
	if err != nil {
		return nil, err
	}
	var indexes []int64
	for _, e := range entries {
		path := filepath.Join(r.path, e.Name)
		if base, ok := parseSegmentName(e.Name, segmentSuffix); ok {
			r.bases = append(r.bases, base)
		} else if base, ok := parseSegmentName(e.Name, indexSuffix); ok {
			indexes = append(indexes, base)
		} else if strings.HasSuffix(e.Name, deletedSuffix) {
			r.dir.trash.add(path, 0)
		} else if e.Name == checkpointName {
			data, err := disk.ReadFile(r.dir.fs, path)
			if err != nil {
				return nil, err
			}
			if state = r.decodeCheckpoint(data); state == nil {
				r.dir.logger.Warn("a checkpoint is damaged; rebuilding it from the log", "file", path)
				r.changed = true
			}
		}
	}
	for _, base := range indexes {
		if _, found := slices.BinarySearch(r.bases, base); !found {
			_ = r.dir.fs.Remove(filepath.Join(r.path, segmentName(base, indexSuffix))) // A leftover does no harm.
		}
	}
	return state, nil
}

// dropBelowStart finishes a trim that a crash interrupted.
func (r *recovery) dropBelowStart() error {
	for len(r.bases) > 1 && r.bases[1] <= r.offsets.Start {
		if err := r.removeSegmentFiles(r.bases[0]); err != nil {
			return err
		}
		r.bases = r.bases[1:]
	}
	return nil
}

func (r *recovery) removeSegmentFiles(base int64) error {
	return errors.Join(
		r.dir.fs.RemoveAll(filepath.Join(r.path, segmentName(base, indexSuffix))),
		r.dir.fs.Remove(r.segmentPath(base)),
	)
}

func (r *recovery) loadCheckpoint(state *storagepb.Checkpoint) error {
	r.restore(state)
	if latest := r.epochs.latest(); latest > r.maxEpoch {
		return fmt.Errorf("the partition has reached leader epoch %d, but the cluster's metadata only %d: "+
			"the metadata is older than the data, as after restoring it alone from a backup", latest, r.maxEpoch)
	}
	r.segments = slices.DeleteFunc(r.segments, func(s *segment) bool {
		_, found := slices.BinarySearch(r.bases, s.base)
		return !found
	})
	// A file that the checkpoint does not list, yet lies before its end, was put back by hand.
	for i, s := range r.segments {
		if r.bases[i] != s.base {
			r.segments, r.epochs, r.producers, r.changed = nil, nil, nil, true
			break
		}
	}
	return nil
}

// replay scans every file from the checkpoint's last on.
func (r *recovery) replay(ctx context.Context) error {
	checkpointEnd := r.offsets.End
	first := max(len(r.segments)-1, 0)
	reached := r.offsets.Start
	for i, base := range r.bases {
		if base > max(reached, r.durable) {
			return r.cutSegments(r.bases[i:])
		}
		r.reportMissing(reached, base)
		if i >= first {
			if i == len(r.segments) && base > max(checkpointEnd, r.offsets.End) {
				// Batches in between are gone, so the saved sequences may be stale.
				r.producers = nil
			}
			if err := r.scanSegment(ctx, i); err != nil {
				return err
			}
		}
		reached = max(reached, r.segments[i].end.offset)
	}
	return nil
}

// scanSegment brings the ith segment up to the end of its file.
func (r *recovery) scanSegment(ctx context.Context, i int) error {
	path := r.segmentPath(r.bases[i])
	info, err := r.dir.fs.Stat(path)
	if err != nil {
		return err
	}
	if i == len(r.segments) {
		r.segments = append(r.segments, r.newSegment(r.bases[i], r.dir.files.Handle(path), info.ModTime.UnixMilli()))
	}
	s := r.segments[i]
	end := boundary{offset: s.base + min(math.MaxUint32, math.MaxInt64-s.base), pos: min(info.Size, math.MaxUint32)}
	if i+1 < len(r.bases) {
		end.offset = min(end.offset, r.bases[i+1])
	}
	if r.sealed = info.Size < s.end.pos; r.sealed {
		r.reportDamage(s, hole{from: boundary{offset: NoOffset, pos: info.Size}, to: s.end}, errCutShort)
		return nil
	}
	scan := newScanner(s.file, s.end, end, nil)
	defer scan.close()
	scan.maxEpoch = r.maxEpoch
	r.dir.metrics.recoveredBytes.Add(float64(end.pos - s.end.pos))
	for settings := r.Settings(); !scan.done() && !r.sealed; {
		if err := ctx.Err(); err != nil {
			return err
		}
		h, err := scan.verified()
		switch {
		case err == nil:
			if r.unsettled && h.NextOffset() > r.durable {
				if err := rewrite(scan, int64(h.Size())); err != nil {
					return err
				}
			}
			r.account(s, h, settings, info.ModTime.UnixMilli())
			scan.advance(h)
		case !isBadBatch(err):
			return err
		case scan.at.offset >= r.durable || scan.at.offset == end.offset:
			return r.cutTail(scan, err)
		default:
			if err := r.skipDamage(s, scan, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewrite writes the next n bytes over themselves, which makes the kernel write them out again.
func rewrite(scan *scanner, n int64) error {
	for pos, end := scan.at.pos, scan.at.pos+n; pos < end; {
		chunk, err := scan.bytes(pos, 1)
		if err != nil {
			return err
		}
		written, err := scan.file.WriteAt(chunk[:min(int64(len(chunk)), end-pos)], pos)
		if err != nil {
			return err
		}
		pos += int64(written)
	}
	return nil
}

// skipDamage goes on at the next good batch, or leaves the rest of the file as it is.
func (r *recovery) skipDamage(s *segment, scan *scanner, cause error) error {
	next, err := scan.nextIntact()
	if err != nil {
		return err
	}
	if next.offset > r.durable || next == scan.end {
		// What follows the synced offsets cannot be tied to them, so it counts as never written.
		next, r.sealed = boundary{offset: min(r.durable, scan.end.offset), pos: scan.end.pos}, true
	}
	r.reportDamage(s, hole{from: scan.at, to: next}, cause)
	s.integrity.noteHole(hole{from: scan.at, to: next})
	// A producer's last batch may be among those lost.
	scan.at, s.end, r.offsets.End, r.producers, r.changed = next, next, next.offset, nil, true
	return nil
}

func (r *recovery) reportMissing(from, to int64) {
	if from = max(from, r.offsets.Start); from < to {
		r.dir.metrics.damage.Inc()
		r.dir.logger.Error("synced records are missing: a segment file is gone or too short", "dir", r.path, "from_offset", from, "to_offset", to)
	}
}

// finish places the log's end, which never falls below what was synced or trimmed.
func (r *recovery) finish() error {
	var reached int64
	if len(r.segments) > 0 {
		reached = r.active().end.offset
	}
	r.reportMissing(reached, r.durable)
	r.offsets.Synced = max(r.durable, r.offsets.Start)
	r.offsets.End = max(reached, r.offsets.Synced)
	r.flushedTo, r.epochs = r.offsets.End, r.epochs.from(r.offsets.Start)
	if r.offsets.End > reached {
		r.producers = nil
	}
	if r.offsets.End > reached || r.sealed {
		if err := r.roll(time.Now().UnixMilli()); err != nil {
			return err
		}
	}
	if !r.onDisk {
		return nil
	}
	// The last process may not have synced the names it made, and the mark may be gone.
	unsynced := r.offsets.Synced < r.offsets.End
	r.newDirectory = r.newDirectory || r.durable == 0
	r.newSegments = r.newSegments || r.newDirectory || unsynced || len(r.segments) > 0 && r.active().end.pos == 0
	if err := r.materialize(); err != nil {
		return err
	}
	if unsynced || r.uncheckpointed >= minCheckpointBytes {
		r.armTimers()
	}
	if r.changed {
		r.queueCheckpoint()
	}
	return nil
}
