// Package audit records logins, denials and admin changes as lines of JSON.
//
// # Contract
//
// Record never waits for the sink. Records queue in bounded memory and are
// written in order, at least once: a write that fails is tried again until the
// log closes. Whatever cannot be kept is counted, and the count is recorded as
// a gap once there is room. Logins and denials, which a stranger can cause at
// will, are folded and capped, and have only half of the queue, so they can
// neither fill a disk quickly nor push a change out.
//
// A nil *Log records nothing.
package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	maxQueuedBytes = 32 << 20
	// maxBatchBytes stays below the default limit of a topic's batches.
	maxBatchBytes = 512 << 10
	// writeTimeout is how long a sink may take before it counts as failing.
	writeTimeout = 10 * time.Second
	retryDelay   = time.Second
	// closeGrace is how long Close lets the queue drain.
	closeGrace = 2 * time.Second
)

var errBacklog = errors.New("too many records wait to be written")

// Sink stores records durably, or fails. Only one call runs at a time.
type Sink func(ctx context.Context, records [][]byte) error

// Config is what New needs.
type Config struct {
	NodeID int32
	Kinds  []Kind
	Sink   Sink
	// Strict makes Admits refuse all but the Exempt principals while the sink fails.
	Strict  bool
	Exempt  []string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Log is a node's audit trail. It is safe for concurrent use.
type Log struct {
	cfg           Config
	written, lost prometheus.Counter
	wake          chan struct{}
	closing, done chan struct{}
	abort         context.CancelFunc

	mu          sync.Mutex
	queue       [][]byte
	queuedBytes int
	fold        fold
	// missing counts the events lost since the last gap was recorded.
	missing int
	failure error
	// writingSince is zero between writes.
	writingSince time.Time
}

// New starts a log.
func New(cfg Config) *Log {
	l := &Log{
		cfg: cfg, wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		written: prometheus.NewCounter(prometheus.CounterOpts{Name: "klamm_audit_records_total", Help: "Audit records written."}),
		lost:    prometheus.NewCounter(prometheus.CounterOpts{Name: "klamm_audit_lost_events_total", Help: "Events left out of the audit trail."}),
	}
	cfg.Metrics.MustRegister(l.written, l.lost, prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "klamm_audit_failing", Help: "1 while audit records cannot be written."},
		func() float64 {
			if l.Err() != nil {
				return 1
			}
			return 0
		}))
	var ctx context.Context
	ctx, l.abort = context.WithCancel(context.Background())
	go l.run(ctx)
	return l
}

// Records reports whether events of a kind are kept, for a caller that has work to save.
func (l *Log) Records(kind Kind) bool { return l != nil && slices.Contains(l.cfg.Kinds, kind) }

// Record adds an event.
func (l *Log) Record(e Event) {
	if !l.Records(e.Kind) {
		return
	}
	e = e.clipped()
	l.mu.Lock()
	defer l.mu.Unlock()
	verdict := fresh
	if e.Kind != Change {
		verdict = l.fold.add(e)
	}
	switch verdict {
	case fresh:
		l.enqueue(e, 0)
	case excess:
		l.lose(1)
	case repeated:
		return
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) enqueue(e Event, count int) {
	line, room := e.encode(time.Now(), l.cfg.NodeID, count), maxQueuedBytes
	if e.Kind != Change {
		room /= 2
	}
	if l.queuedBytes+len(line) > room {
		l.lose(max(count, 1))
		return
	}
	l.queue, l.queuedBytes = append(l.queue, line), l.queuedBytes+len(line)
}

func (l *Log) lose(events int) {
	l.missing += events
	l.lost.Add(float64(events))
}

// ErrUnrecorded refuses what could not be recorded. It keeps the cause, which may name a path, from clients.
var ErrUnrecorded = errors.New("the audit trail cannot be written, and klamm.audit.on.failure is refuse")

// Admits returns ErrUnrecorded if a caller may not log in or change anything now.
func (l *Log) Admits(who auth.Principal) error {
	if l == nil || !l.cfg.Strict || slices.Contains(l.cfg.Exempt, string(who)) || l.Err() == nil {
		return nil
	}
	return ErrUnrecorded
}

// Login records a login, or its failure. Its error refuses one that had succeeded.
func (l *Log) Login(who *auth.Identity, failure error) (refusal error) {
	e := By(Login, who)
	if failure == nil {
		refusal = l.Admits(who.Principal)
		failure = refusal
	} else if e.Principal == auth.Anonymous {
		e.Principal = ""
	}
	if failure != nil {
		e.Error = failure.Error()
	}
	if f, ok := errors.AsType[*auth.LoginError](failure); ok {
		e.Claimed = f.User
	}
	l.Record(e)
	return refusal
}

// Err says why an event recorded now might never be written, or is nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.failure != nil:
		return l.failure
	case !l.writingSince.IsZero() && time.Since(l.writingSince) > writeTimeout:
		return fmt.Errorf("a write has taken over %s", writeTimeout)
	case l.queuedBytes > maxQueuedBytes*3/4:
		return errBacklog
	}
	return nil
}

// Close writes what it can in a short time. The rest goes to the node's own log.
func (l *Log) Close() {
	if l == nil {
		return
	}
	close(l.closing)
	select {
	case <-l.done:
	case <-time.After(closeGrace): // A hung disk heeds no context.
	}
	l.abort()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.queue {
		l.cfg.Logger.Warn("an audit record was not written before the stop", "record", string(line))
	}
}
