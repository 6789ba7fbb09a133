package compact

import (
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// Segment is what a plan needs to know of one.
type Segment struct {
	Base, End, Bytes int64
	// FirstMs and LatestMs are the times from which its oldest and newest records count their age.
	FirstMs, LatestMs int64
}

// Survey is a log at one moment.
type Survey struct {
	// Segments ends with the one being written.
	Segments []Segment
	// Cleaned is where the last cleaning ended, and Bound the offset below which tombstones may go.
	Cleaned, Bound int64
	// Committed is the last stable offset.
	Committed int64
	// Wanted is how far some replica's tombstones need this log cleaned.
	Wanted     int64
	Tombstones Tombstones
}

// Plan is what a log needs.
type Plan struct {
	// Roll asks for a new segment, and then a new plan.
	Roll bool
	// Limit is the offset up to which keys should be mapped, or 0 if that is not worthwhile.
	Limit int64
	// Expire is set if there are tombstones to remove.
	Expire bool
	// Due is the end of the tombstones that only the bound keeps, or 0.
	Due int64
	// Wait is how long it takes for time alone to change the plan, or config.Forever.
	Wait time.Duration
	// Delay is how far past max.compaction.lag.ms the oldest uncleaned record is.
	Delay time.Duration
}

// Plan decides what the log needs at a time.
func (s *Survey) Plan(topic *config.Topic, nowMs int64) Plan {
	p := Plan{Wait: config.Forever}
	if !topic.Compact || len(s.Segments) == 0 {
		return p
	}
	forced := s.Cleaned < s.Wanted && s.Wanted <= s.Committed
	var cleanBytes, dirtyBytes, limit int64
	var overdue, held bool
	for i, segment := range s.Segments {
		if segment.End <= max(s.Cleaned, segment.Base) {
			cleanBytes += segment.Bytes
			continue
		}
		late := p.hasPassed(segment.FirstMs, topic.MaxCompactionLag, nowMs)
		if late {
			p.Delay = max(p.Delay, time.Duration(nowMs-segment.FirstMs)*time.Millisecond-topic.MaxCompactionLag)
		}
		if i == len(s.Segments)-1 {
			p.Roll = late || forced && s.Wanted > segment.Base
			break
		}
		held = held || segment.End > s.Committed || topic.MinCompactionLag > 0 && !p.hasPassed(segment.LatestMs, topic.MinCompactionLag, nowMs)
		if !held {
			dirtyBytes, limit, overdue = dirtyBytes+segment.Bytes, segment.End, overdue || late
		}
	}
	if forced || overdue || float64(dirtyBytes) > topic.MinDirtyRatio*float64(cleanBytes+dirtyBytes) {
		p.Limit = limit
	}
	for _, t := range s.Tombstones {
		switch {
		case !p.hasPassed(t.HorizonMs, 0, nowMs):
		case t.End <= min(s.Bound, s.Cleaned):
			p.Expire = true
		default:
			p.Due = t.End
		}
	}
	// A cut can leave cleaned records in the last segment, whose tombstones a cleaning would pass over and forget.
	if last := s.Segments[len(s.Segments)-1]; p.Expire && last.Base < min(s.Cleaned, last.End) {
		p.Roll = true
	}
	return p
}

// hasPassed reports whether a span has gone by since a time, which is not negative. If not, the plan waits for it.
func (p *Plan) hasPassed(sinceMs int64, span time.Duration, nowMs int64) bool {
	foreverMs := config.Forever.Milliseconds()
	leftMs := min(sinceMs-nowMs, foreverMs) + span.Milliseconds()
	if leftMs > 0 && leftMs < foreverMs && span != config.Forever {
		p.Wait = min(p.Wait, time.Duration(leftMs)*time.Millisecond)
	}
	return leftMs <= 0
}
