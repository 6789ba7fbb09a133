package record

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// maxFaults keeps a reply small when a batch holds millions of bad records.
const maxFaults = 1000

// RecordsError names the records that got a batch refused.
type RecordsError struct {
	// Records holds the first 1000 faults at most, in the batch's order.
	Records []Fault

	total int
}

// Fault is what is wrong with the record at Index in its batch.
type Fault struct {
	Index   int32
	Message string
}

func (e *RecordsError) Error() string {
	if len(e.Records) == 0 {
		return "the batch has unacceptable records"
	}
	first := fmt.Sprintf("record %d: %s", e.Records[0].Index, e.Records[0].Message)
	if e.total > 1 {
		return fmt.Sprintf("%d records are unacceptable, starting with %s", e.total, first)
	}
	return first
}

// faultList collects faults during a walk. Its zero value allocates nothing.
type faultList struct {
	listed []Fault
	total  int
	// anyTimestamp decides the batch's code, even if that fault is not listed.
	anyTimestamp bool
}

func (f *faultList) add(index int32, message string) {
	if f.total++; f.total <= maxFaults {
		f.listed = append(f.listed, Fault{index, message})
	}
}

func (f *faultList) missingKey(index int32) {
	f.add(index, "a compacted topic needs a key on every record")
}

func (f *faultList) claimsAppendTime(index int32) {
	f.anyTimestamp = true
	f.add(index, "only the broker may mark a batch as LogAppendTime")
}

func (f *faultList) outOfBounds(index int32, timestamp int64, bounds timeBounds) {
	f.anyTimestamp = true
	var message string
	switch {
	case f.total >= maxFaults: // Only counted, so not worth formatting.
	case timestamp < bounds.earliest:
		message = fmt.Sprintf("timestamp %d is before %d (message.timestamp.before.max.ms)", timestamp, bounds.earliest)
	default:
		message = fmt.Sprintf("timestamp %d is after %d (message.timestamp.after.max.ms)", timestamp, bounds.latest)
	}
	f.add(index, message)
}

func (f *faultList) err() error {
	if f.total == 0 {
		return nil
	}
	code := kerr.InvalidRecord
	if f.anyTimestamp {
		code = kerr.InvalidTimestamp
	}
	return kafkaerr.New(code, "%w", &RecordsError{Records: f.listed, total: f.total})
}

// timeBounds is the closed range of timestamps that a topic accepts.
type timeBounds struct{ earliest, latest int64 }

func newTimeBounds(rules *Rules, nowMs int64) timeBounds {
	bounds := timeBounds{math.MinInt64, math.MaxInt64}
	if rules.LogAppendTime {
		return bounds
	}
	// A sum that wraps around leaves that side open.
	if earliest := nowMs - rules.TimestampBeforeMaxMs; earliest <= nowMs {
		bounds.earliest = earliest
	}
	if latest := nowMs + rules.TimestampAfterMaxMs; latest >= nowMs {
		bounds.latest = latest
	}
	return bounds
}

func (t timeBounds) allow(timestamp int64) bool {
	return t.earliest <= timestamp && timestamp <= t.latest || timestamp == NoTimestamp
}
