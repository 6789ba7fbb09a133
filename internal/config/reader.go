package config

import (
	"strconv"
	"time"
)

// reader returns the checked value of a key, or "" if it has none. The table's
// types and ranges make every conversion below exact.
type reader func(name string) string

func (ls layers) brokerReader() reader {
	return func(name string) string {
		value, _ := ls.lookup(brokerKeys().must(name))
		return value
	}
}

func (ls layers) topicReader(overrides layer) reader {
	return func(name string) string {
		value, _ := ls.lookupTopic(topicKeys().must(name), overrides)
		return value
	}
}

func (r reader) bool(name string) bool { return r(name) == "true" }

func (r reader) int64(name string) int64 { return mustInt(r(name)) }

func (r reader) int(name string) int { return int(r.int64(name)) }

func (r reader) int32(name string) int32 { return int32(r.int64(name)) } //nolint:gosec // See reader.

func (r reader) int16(name string) int16 { return int16(r.int64(name)) } //nolint:gosec // See reader.

// millis takes a negative count, like one too long to represent, for Forever.
func (r reader) millis(name string) time.Duration {
	ms := r.int64(name)
	if ms < 0 || ms > Forever.Milliseconds() {
		return Forever
	}
	return time.Duration(ms) * time.Millisecond
}

func (r reader) seconds(name string) time.Duration {
	if s := r.int64(name); s <= int64(Forever/time.Second) {
		return time.Duration(s) * time.Second
	}
	return Forever
}

func (r reader) float64(name string) float64 {
	value, _ := strconv.ParseFloat(r(name), 64) // See reader.
	return value
}
