package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

// A cleaned segment replaces others in steps that are each durable before the next:
//
//  1. Its complete file gets a swap's name, which gives the offsets that it covers.
//  2. A checkpoint describes the log with it, and has the swap's number.
//  3. The other segments with those offsets are removed.
//  4. It takes the name of the first.
//
// A start that finds a swap undoes it if the checkpoint is from before step 2, and otherwise finishes it.
type swap struct {
	base, end int64
	number    uint64
}

func (s swap) name() string {
	return segmentName(s.base, fmt.Sprintf(".%d.%d%s", s.end, s.number, swapSuffix))
}

func parseSwap(name string) (s swap, ok bool) {
	_, err := fmt.Sscanf(name, "%d.%d.%d", &s.base, &s.end, &s.number)
	return s, err == nil && s.name() == name
}

// swap puts a finished segment in the place of its sources.
func (c *cleaning) swap(sources []source, out *staged) error {
	l := c.log
	l.maintaining.enter()
	defer l.maintaining.leave()
	if err := c.check(sources); err != nil {
		return err
	}
	if err := l.dir.raiseFormat(CompactedFormatVersion); err != nil {
		return err
	}
	l.noteOldestOpen(out.segment, sources[len(sources)-1].oldestOpen())
	s := swap{base: out.base, end: out.end.offset, number: l.compaction.swaps + 1}
	replace := func(segments []*segment) []*segment {
		// A trim may have taken the first sources.
		next := slices.Index(segments, sources[len(sources)-1].original) + 1
		return slices.Concat(segments[:max(next-len(sources), 0)], []*segment{out.segment}, segments[next:])
	}
	if err := out.file.Rename(filepath.Join(l.path, s.name())); err != nil {
		return l.dir.stagingFault(err)
	}
	err := l.dir.fault(disk.Synced(l.dir.fs.SyncDir(l.path)))
	if err == nil {
		err = l.settleReplace(l.checkpointAs(replace, s.number))
	}
	if err != nil {
		// After a failed sync the checkpoint may be either one, so the next start decides.
		if out.taken = l.dir.Err() != nil; out.taken {
			out.retire()
		} else if err := l.dir.fs.Remove(out.file.Name()); err != nil {
			l.dir.fail(err)
		}
		return err
	}
	l.mu.Lock()
	l.segments, l.compaction.swaps, out.taken = replace(l.segments), s.number, true
	l.mu.Unlock()
	reclaimed := -out.end.pos
	for _, old := range sources {
		old.original.retire()
		reclaimed += old.end.pos
	}
	l.dir.metrics.reclaimedBytes.Add(float64(max(reclaimed, 0)))
	// The files no longer match the log, so no write may follow a failure.
	patience := deletePatience
	if err := awaitDescriptor(&patience, func() error { return l.finishSwap(s, out.file, out.index.file, out.aborts.pagedFile()) }); err != nil {
		l.dir.fail(err)
	}
	return l.dir.Err()
}

// settleReplace takes the result of replacing a file that must agree with memory.
// One that found no descriptor for its last sync has taken effect all the same,
// so that sync is made up for, or the directory goes offline.
func (l *Log) settleReplace(err error) error {
	if _, replaced := errors.AsType[*disk.SyncError](err); !replaced || !disk.IsOutOfFiles(err) {
		return err
	}
	patience := deletePatience
	if err := awaitDescriptor(&patience, func() error { return l.dir.fs.SyncDir(l.path) }); err != nil {
		l.dir.fail(err)
	}
	return l.dir.Err()
}

// finishSwap takes steps 3 and 4. It can be repeated. aborts is nil if the segment is known to have no such file.
func (l *Log) finishSwap(s swap, file, index, aborts *disk.Handle) error {
	entries, err := l.dir.fs.ReadDir(l.path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		for _, suffix := range []string{segmentSuffix, indexSuffix, abortsSuffix} {
			if base, ok := parseSegmentName(e.Name, suffix); ok && s.base < base && base < s.end {
				if err := l.dir.fs.Remove(filepath.Join(l.path, e.Name)); err != nil {
					return err
				}
			}
		}
	}
	// A small index has no file, and leaves the old one unused.
	if err := index.Rename(l.indexPath(s.base)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if aborts == nil {
		err = l.dir.fs.Remove(l.abortsPath(s.base))
	} else {
		err = aborts.Rename(l.abortsPath(s.base))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.Synced(l.dir.fs.SyncDir(l.path)); err != nil {
		return err
	}
	if err := file.Rename(l.segmentPath(s.base)); err != nil {
		return err
	}
	return disk.Synced(l.dir.fs.SyncDir(l.path))
}

// readSettledDir lists a log's files once no cleaning is left half done among them.
func (r *recovery) readSettledDir() ([]disk.Entry, error) {
	entries, err := r.dir.fs.ReadDir(r.path)
	if err != nil {
		return nil, err
	}
	if found, err := r.settleSwaps(entries); !found || err != nil {
		return entries, err
	}
	return r.dir.fs.ReadDir(r.path)
}

// settleSwaps finishes or undoes what a cleaning left among a log's files, and reports whether there was any.
func (r *recovery) settleSwaps(entries []disk.Entry) (found bool, err error) {
	var swaps []swap
	var leftovers []string
	for _, e := range entries {
		if s, ok := parseSwap(e.Name); ok {
			swaps = append(swaps, s)
		} else if strings.HasSuffix(e.Name, stagedSuffix) {
			leftovers = append(leftovers, e.Name)
		}
	}
	if len(swaps)+len(leftovers) == 0 {
		return false, nil
	}
	// What is decided here must not rest on names that a power cut could take back.
	if err := disk.Synced(r.dir.fs.SyncDir(r.path)); err != nil {
		return true, err
	}
	var state *storagepb.Checkpoint
	if data, err := disk.ReadFile(r.dir.fs, filepath.Join(r.path, checkpointName)); err == nil {
		state = r.decodeCheckpoint(data)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return true, err
	}
	for _, s := range swaps {
		if state != nil && state.GetSwaps() != s.number {
			leftovers = append(leftovers, s.name())
			continue
		}
		file := r.dir.files.Handle
		if err := r.finishSwap(s, file(filepath.Join(r.path, s.name())), file(r.indexPath(s.base)+stagedSuffix), file(r.abortsPath(s.base)+stagedSuffix)); err != nil {
			return true, err
		}
	}
	for _, name := range leftovers {
		if err := r.dir.fs.RemoveAll(filepath.Join(r.path, name)); err != nil {
			return true, err
		}
	}
	return true, disk.Synced(r.dir.fs.SyncDir(r.path))
}
