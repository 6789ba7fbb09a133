package storage

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"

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
	// saved is the mark as it was found. If it is unsettled, bytes past durable
	// must be written again before a sync can vouch for them.
	saved mark
	// markLost is set if nothing says how far the log was synced. Whatever a good
	// batch or a later segment follows then counts as synced.
	markLost bool
	// epochIsNew is set if the last batch replayed was the first of its epoch.
	epochIsNew bool
	// sealed is set if the last segment is damaged at its end and must not be appended to.
	sealed bool
	// changed is set if the checkpoint on disk must be replaced.
	changed                      bool
	hasCheckpoint, hasCompaction bool
	hasOrigin                    bool
	// suspects gives a position in each segment that is damaged at offsets yet unknown.
	suspects map[*segment]int64
}

func (l *Log) recover(ctx context.Context, leaderEpoch int32) error {
	r := &recovery{Log: l, maxEpoch: leaderEpoch, saved: l.mark.get(), markLost: l.lostMark(), suspects: map[*segment]int64{}}
	// The upkeep that recovery queues waits until the damage is known.
	l.maintaining.enter()
	defer l.maintaining.leave()
	if err := r.runLocked(ctx); err != nil {
		return err
	}
	err := l.locateDamage(r.suspects)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queueAsideRemoval()
	return err
}

func (r *recovery) runLocked(ctx context.Context) error {
	l := r.Log
	l.mu.Lock()
	defer l.mu.Unlock()
	err := r.run(ctx)
	if _, failedSync := errors.AsType[*disk.SyncError](err); failedSync && l.materialize() == nil {
		err = errors.Join(err, l.mark.update(func(m *mark) { m.unsettled = true }))
	}
	if err != nil {
		// A half-recovered state must never reach a checkpoint or a mark.
		l.closed = true
	}
	return err
}

func (r *recovery) run(ctx context.Context) error {
	state, err := r.listFiles()
	if err != nil {
		return err
	}
	if err := r.settleCut(); err != nil {
		return err
	}
	r.offsets.Start = max(r.saved.start, state.GetStartOffset())
	// A start moves only once its mark is durable, so with every mark in place, a
	// log that has none starts at 0 and has lost its first segment to a power cut.
	if r.markLost && state == nil && len(r.bases) > 0 {
		r.offsets.Start = r.bases[0] // Nothing else says where the log starts.
	}
	if err := r.dropTrimmed(state); err != nil {
		return err
	}
	if err := r.loadCheckpoint(state); err != nil {
		return err
	}
	if err := r.loadOrigin(); err != nil {
		return err
	}
	r.durable = max(r.saved.synced, r.offsets.Start, r.offsets.End)
	if r.markLost && len(r.bases) > 0 {
		r.durable = max(r.durable, r.bases[len(r.bases)-1])
	}
	if err := r.replay(ctx); err != nil {
		return err
	}
	if err := r.finish(); err != nil {
		return err
	}
	return r.loadCleaned(state)
}

// listFiles finds the segments and the checkpoint, and removes what was about to be removed.
func (r *recovery) listFiles() (state *storagepb.Checkpoint, err error) {
	if !r.onDisk {
		return nil, nil
	}
	entries, err := r.readSettledDir()
	if err != nil {
		return nil, err
	}
	var indexes []string
	for _, e := range entries {
		path := filepath.Join(r.path, e.Name)
		base, isSegment := parseSegmentName(e.Name, segmentSuffix)
		_, isIndex := parseIndexName(e.Name)
		a, isAside := parseAside(path)
		switch {
		case isSegment:
			r.bases = append(r.bases, base)
		case isIndex:
			indexes = append(indexes, e.Name)
		case strings.HasSuffix(e.Name, deletedSuffix):
			r.dir.trash.add(path, 0)
		case isAside:
			r.asides = append(r.asides, a)
		case e.Name == compactionName:
			r.hasCompaction = true
		case e.Name == originName:
			r.hasOrigin = true
		case e.Name == checkpointName:
			r.hasCheckpoint = true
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
	for _, name := range indexes {
		base, _ := parseIndexName(name)
		if _, found := slices.BinarySearch(r.bases, base); !found {
			_ = r.dir.fs.Remove(filepath.Join(r.path, name)) // A leftover does no harm.
		}
	}
	return state, nil
}

// dropTrimmed removes segments that came back after a trim. Others below the
// start are left to the next trim, which first saves their producers' state.
func (r *recovery) dropTrimmed(state *storagepb.Checkpoint) error {
	listed := state.GetSegments()
	for len(listed) > 0 && len(r.bases) > 1 && r.bases[0] < listed[0].GetBaseOffset() && r.bases[1] <= r.offsets.Start {
		if err := errors.Join(r.removeIndexes(r.bases[0]), r.dir.fs.Remove(r.segmentPath(r.bases[0]))); err != nil {
			return err
		}
		r.bases = r.bases[1:]
	}
	return nil
}

func (r *recovery) loadCheckpoint(state *storagepb.Checkpoint) error {
	r.restore(state)
	if latest := max(r.epochs.latest(), r.saved.epochs().at(r.saved.synced-1)); latest > r.maxEpoch {
		return r.epochAhead(latest)
	}
	// An epoch that had written nothing may have been followed by a lower one, from another leader.
	r.epochs = r.epochs.before(r.offsets.End)
	r.segments = slices.DeleteFunc(r.segments, func(s *segment) bool {
		_, found := slices.BinarySearch(r.bases, s.base)
		return !found
	})
	restored, err := r.wasRestored()
	if restored {
		r.segments, r.epochs, r.producers, r.txns, r.changed = nil, nil, nil, nil, true
	}
	for _, s := range r.segments {
		if s.skipped != nil {
			r.suspects[s] = s.skipped.GetPosition()
		}
	}
	return err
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
				r.txns.passDamage(offsetRange{r.offsets.End, base})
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
		if pos, known := r.suspects[s]; !known || info.Size < pos {
			r.suspects[s] = info.Size
		}
		return nil
	}
	scan := newScanner(s.file, s.end, end, r.saved.epochs())
	defer scan.close()
	scan.maxEpoch = r.maxEpoch
	r.dir.metrics.recoveredBytes.Add(float64(end.pos - s.end.pos))
	for settings := r.Settings(); !scan.done() && !r.sealed; {
		if err := ctx.Err(); err != nil {
			return err
		}
		h, err := scan.verified()
		if err == nil {
			err = r.checkEpoch(h)
		}
		switch {
		case err == nil:
			if r.saved.unsettled && h.NextOffset() > r.durable {
				if err := rewrite(scan, int64(h.Size())); err != nil {
					return err
				}
			}
			if h, err = scan.withMarker(h); err != nil {
				return err
			}
			r.account(s, h, settings, info.ModTime.UnixMilli())
			r.txns.commit(min(r.saved.highWatermark, r.offsets.End))
			scan.advance(h)
		case !isBadBatch(err):
			return err
		default:
			if err := r.passBadBatch(s, scan, err); err != nil {
				return err
			}
		}
	}
	if r.markLost {
		return s.file.Sync() // What counts as synced without a mark may not have been.
	}
	return nil
}
