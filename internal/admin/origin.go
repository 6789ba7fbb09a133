package admin

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// OriginKind says what the value of an Origin means.
type OriginKind int

// The kinds of Origin.
const (
	FromStart  OriginKind = iota
	FromOffset            // The value is the offset.
	FromTail              // The value is how many offsets before the end.
	FromTime              // The value is in milliseconds since 1970.
)

// Origin is where a read, or a group that is reset, begins in each partition.
type Origin struct {
	Kind  OriginKind
	Value int64
}

// ParseOrigin reads start, end, an offset, a count back from the end, a time or an age.
// It keeps the forms apart: a bare number is always an offset, a
// duration always has a unit, and a time always has a zone.
func ParseOrigin(text string, now time.Time) (Origin, bool) {
	switch text {
	case "start":
		return Origin{Kind: FromStart}, true
	case "end":
		return Origin{Kind: FromTail}, true
	}
	digits, negative := strings.CutPrefix(text, "-")
	if n, err := strconv.ParseUint(digits, 10, 63); err == nil {
		if negative {
			return Origin{FromTail, int64(n)}, true
		}
		return Origin{FromOffset, int64(n)}, true
	}
	// To ListOffsets, a negative time is a special request.
	if t, err := ParseTime(text); err == nil {
		return Origin{FromTime, max(t.UnixMilli(), 0)}, true
	}
	if age, ok := ParseAge(strings.TrimSuffix(text, " ago")); ok {
		return Origin{FromTime, max(now.Add(-age).UnixMilli(), 0)}, true
	}
	return Origin{}, false
}

// ParseAge reads a Go duration or a whole number of days, without a sign.
func ParseAge(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 63)
		return time.Duration(min(days, uint64(math.MaxInt64/day))) * day, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age > 0 && !strings.HasPrefix(text, "+")
}

// ParseTime reads RFC 3339, and the spellings of it that date(1) and databases
// print: a space for the T, and a zone without its colon or minutes. A time
// with no zone is refused, since it could mean any of several.
func ParseTime(text string) (t time.Time, err error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err = time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			break
		}
	}
	return t, err
}
