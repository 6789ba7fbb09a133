// Package kafkalog reads the logs of a stopped Apache Kafka node.
//
// # Contract
//
// It sees files only through fs.FS, so it cannot change one. A Log is what Kafka
// would have after its own recovery: leftovers are passed over, a completed swap
// counts, and a torn tail is left off. Any other bad batch is an error that names
// its file and position, even where Kafka would cut the log there.
package kafkalog

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

const offsetDigits = 20

// Dir is one of Kafka's log directories.
type Dir struct {
	fs.FS
	// Path names it in messages.
	Path string
}

// Name returns the whole path of a file in the directory.
func (d Dir) Name(name string) string { return filepath.Join(d.Path, filepath.FromSlash(name)) }

// Segment is one file of a log.
type Segment struct {
	// Name is relative to the Dir.
	Name       string
	Base, Size int64
	Written    time.Time
}

// Log is the directory of one partition.
type Log struct {
	Dir Dir
	// Segments is in order of offset.
	Segments []Segment
	// Synced is the offset below which no write can be torn.
	Synced int64
	// Clean is set if Kafka closed the log, so that no write at all can be.
	Clean bool
}

// Open lists the segments of the partition whose directory has this name.
func Open(dir Dir, name string) (*Log, error) {
	entries, err := fs.ReadDir(dir, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir.Path, err)
	}
	l := &Log{Dir: dir}
	var swaps []Segment
	firstUnfinished := int64(math.MaxInt64)
	for _, e := range entries {
		digits, suffix, _ := strings.Cut(e.Name(), ".")
		base, err := strconv.ParseUint(digits, 10, 63)
		if err != nil || len(digits) != offsetDigits {
			continue
		}
		s := Segment{Name: path.Join(name, e.Name()), Base: int64(base)}
		if strings.HasSuffix(suffix, ".cleaned") {
			firstUnfinished = min(firstUnfinished, s.Base)
		}
		if suffix != "log" && suffix != "log.swap" {
			continue
		}
		info, err := fs.Stat(dir, s.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", dir.Path, err)
		}
		if s.Size, s.Written = info.Size(), info.ModTime(); suffix == "log" {
			l.Segments = append(l.Segments, s)
		} else {
			swaps = append(swaps, s)
		}
	}
	// Kafka renames a cleaning's files from the last to the first, and touches no old segment until it has renamed all.
	return l, l.completeSwaps(slices.DeleteFunc(swaps, func(s Segment) bool { return s.Base >= firstUnfinished }))
}

// completeSwaps puts cleaned segments in the place of those that they overlap.
func (l *Log) completeSwaps(swaps []Segment) error {
	for _, swap := range swaps {
		alone := Log{Dir: l.Dir, Segments: []Segment{swap}, Clean: true}
		found, err := alone.Scan(0, func(record.Batch, Position) error { return nil })
		if err != nil {
			return err
		}
		l.Segments = append(slices.DeleteFunc(l.Segments, func(s Segment) bool {
			return s.Base == swap.Base || s.Base > swap.Base && s.Base < found.End
		}), swap)
	}
	slices.SortFunc(l.Segments, func(a, b Segment) int { return cmp.Compare(a.Base, b.Base) })
	return nil
}

// Base returns the first offset of the first segment, or 0.
func (l *Log) Base() int64 {
	if len(l.Segments) == 0 {
		return 0
	}
	return l.Segments[0].Base
}

// From returns the segments that may hold an offset or any later one.
func (l *Log) From(offset int64) []Segment {
	segments := l.Segments
	for len(segments) > 1 && segments[1].Base <= offset {
		segments = segments[1:]
	}
	return segments
}

// SizeFrom returns the size of those segments.
func (l *Log) SizeFrom(offset int64) (size int64) {
	for _, s := range l.From(offset) {
		size += s.Size
	}
	return size
}
