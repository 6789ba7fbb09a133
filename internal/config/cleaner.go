package config

import (
	"time"
)

// CleanerSettings tune the compaction of a node's logs.
type CleanerSettings struct {
	// Threads is 0 when the cleaner is off.
	Threads int
	Backoff time.Duration
	// BufferBytes is shared by the threads.
	BufferBytes int64
	// BytesPerSecond bounds their reads and writes together, if it is positive.
	BytesPerSecond float64
}

func newCleanerSettings(r reader) CleanerSettings {
	s := CleanerSettings{
		Backoff:        r.millis("log.cleaner.backoff.ms"),
		BufferBytes:    r.int64("log.cleaner.dedupe.buffer.size"),
		BytesPerSecond: r.float64("log.cleaner.io.max.bytes.per.second"),
	}
	if r.bool("log.cleaner.enable") {
		s.Threads = r.int("log.cleaner.threads")
	}
	return s
}
