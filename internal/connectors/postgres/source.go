package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/klamm-io/klamm/connect"
)

const (
	// pollWait is how long a poll waits for its first record, and linger for more.
	pollWait = 500 * time.Millisecond
	linger   = 25 * time.Millisecond
	// pollBytes of rows end a poll.
	pollBytes = 2 << 20
)

// source is a task. It has no goroutine: while it is not polled, TCP holds the server back,
// and if the server then hangs up, the task connects again where it was.
type source struct {
	env     connect.SourceEnv
	options *options
	decoder *decoder
	out     *batch

	// db is nil while the task is not connected.
	db *session
	// With a snapshot, the stream runs only up to the snapshot's point, and starts again after its rows.
	stream   *stream
	snapshot *snapshot

	// committed is what the worker has stored, and so what the slot may forget.
	committed pglogrepl.LSN
	// failure waits for the next poll, behind the records that came before it.
	failure       error
	nextHeartbeat time.Time
}

func open(_ context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	o, err := parseOptions(cfg)
	if err != nil {
		return nil, err
	}
	s := &source{env: env, options: o, out: &batch{partition: partitionOf(cfg)}}
	s.decoder = newDecoder(o, env.Logger, s.out, func(ctx context.Context, r relation) (relation, error) { return describe(ctx, s.db, r) })
	return s, nil
}

// Poll implements connect.Source.
func (s *source) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	if err := s.failure; err != nil {
		s.failure = nil
		return nil, err
	}
	if err := s.fill(ctx); err != nil {
		s.disconnect()
		if len(s.out.records) == 0 {
			return nil, err
		}
		s.failure = err
	} else if every := s.options.Millis("heartbeat.interval.ms"); every > 0 && time.Now().After(s.nextHeartbeat) {
		s.nextHeartbeat = time.Now().Add(every)
		s.out.add(heartbeat(s.options))
	}
	return s.out.take(), nil
}

func (s *source) fill(ctx context.Context) (err error) {
	if s.db == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	if s.stream == nil && (s.snapshot == nil || s.out.at.lsn < s.snapshot.lsn) {
		if s.stream, err = startStream(ctx, s.db, s.options, s.out.at.lsn); err != nil {
			return err
		}
		s.decoder.restart(s.snapshot)
	}
	if s.stream != nil {
		if err := s.stream.report(s.committed, false); err != nil {
			return err
		}
	}
	deadline, most := time.Now().Add(pollWait), int(s.options.Int("max.batch.size"))
	for more, waiting := true, true; more && len(s.out.records) < most && s.out.bytes < pollBytes; {
		if more, err = s.step(ctx, deadline); err != nil {
			return err
		}
		if waiting && len(s.out.records) > 0 {
			waiting, deadline = false, time.Now().Add(linger)
		}
	}
	return nil
}

// step takes in one message, and reports whether the poll can go on.
func (s *source) step(ctx context.Context, deadline time.Time) (more bool, err error) {
	if s.stream != nil {
		more, err = s.stream.step(ctx, deadline, s.decoder)
		if s.snapshot != nil && s.out.at.lsn >= s.snapshot.lsn {
			s.stream.close()
			s.stream, more = nil, false
		}
		return more, err
	}
	if more, err = s.snapshot.step(deadline, s.out); err == nil && !s.out.at.snapshot {
		s.env.Logger.Info("the snapshot is complete", "rows", s.snapshot.rows)
		s.snapshot.close()
		s.snapshot = nil
	}
	return more, err
}

// connect finds where to go on, and takes a snapshot if one is owed.
func (s *source) connect(ctx context.Context) (err error) {
	if s.db, err = dial(ctx, s.options, false); err != nil {
		return err
	}
	if err := checkServer(ctx, s.db); err != nil {
		return err
	}
	slot, err := findSlot(ctx, s.db, s.options.Config["slot.name"])
	if err != nil {
		return err
	}
	at := s.out.at
	if at.lsn == 0 {
		// After the slot, since a task that is still stopping stores its position and then moves the slot.
		if at, err = s.storedPosition(ctx); err != nil {
			return err
		}
	}
	if err := slot.check(at.lsn); err != nil {
		return err
	}
	// Before the slot, whose changes are decoded with the publication as it was at their time.
	if err := preparePublication(ctx, s.db, s.options, s.env.Logger); err != nil {
		return err
	}
	if at.lsn == 0 {
		// If the slot exists, an earlier task may have sent rows without storing a position.
		at.lsn = slot.confirmed
	}
	if !slot.exists || at.snapshot {
		if at, err = s.markPoint(ctx, slot, at); err != nil {
			return err
		}
	}
	s.out.at = at
	return nil
}

func (s *source) storedPosition(ctx context.Context) (at position, err error) {
	offset, err := s.env.Offset(ctx, s.out.partition)
	if err != nil {
		return at, connect.Retry(err)
	}
	if offset != nil {
		if at, err = parsePosition(offset); err != nil {
			return at, fmt.Errorf("the stored position: %w; %s", err, startOver)
		}
	}
	mode := s.options.Config["snapshot.mode"]
	at.snapshot = mode == "always" || mode == "initial" && (offset == nil || at.snapshot)
	s.committed = at.lsn
	return at, nil
}

// markPoint creates the slot if it is missing, and opens the snapshot if one is owed. Only a
// new slot ties a snapshot to a point in the log, so beside an existing one it makes a temporary one.
func (s *source) markPoint(ctx context.Context, slot slot, at position) (position, error) {
	replication, err := dial(ctx, s.options, true)
	if err != nil {
		return at, err
	}
	defer replication.close()
	name := slot.name
	if slot.exists {
		name = fmt.Sprintf("klamm_snapshot_%d", replication.PID())
	}
	lsn, exported, err := createSlot(ctx, replication, name, slot.exists)
	if err != nil {
		return at, err
	}
	if !slot.exists {
		at.lsn = lsn
	}
	if at.snapshot {
		s.env.Logger.Info("taking a snapshot", "lsn", lsn.String())
		s.snapshot, err = openSnapshot(ctx, s.options, s.env.Logger, exported, lsn)
	}
	return at, err
}

// Committed implements connect.Committer.
func (s *source) Committed(_ context.Context, positions []connect.Position) error {
	for _, p := range positions {
		at, err := parsePosition(p.Offset)
		if err != nil {
			return err
		}
		s.committed = max(s.committed, at.lsn)
	}
	if s.stream != nil {
		// The next poll meets the same error, and connects again.
		_ = s.stream.report(s.committed, true)
	}
	return nil
}

func (s *source) disconnect() {
	s.stream.close()
	s.snapshot.close()
	s.db.close()
	s.stream, s.snapshot, s.db = nil, nil, nil
}

// Close implements connect.Source.
func (s *source) Close() error {
	s.disconnect()
	return nil
}
