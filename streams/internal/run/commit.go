package run

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// The metadata of a committed offset is this, which is its version, and then the task's stream time in decimal milliseconds.
const streamTimePrefix = "1:"

// decodeStreamTime gives NoTime for metadata that another program wrote.
func decodeStreamTime(metadata string) int64 {
	digits, ours := strings.CutPrefix(metadata, streamTimePrefix)
	if ms, err := strconv.ParseInt(digits, 10, 64); ours && err == nil {
		return max(ms, task.NoTime)
	}
	return task.NoTime
}

func (s *session) dirtyBytes() (dirty int64) {
	for _, u := range s.units {
		if u.task != nil {
			dirty += u.task.DirtyBytes()
		}
	}
	return dirty
}

func (s *session) commitDue() bool {
	return s.dirtyBytes() > s.pace.dirtyLimit || time.Since(s.committedAt) >= s.cfg.CommitInterval
}

// commit makes all work so far take effect. After an error nobody knows whether it has.
func (s *session) commit() error {
	units := slices.DeleteFunc(slices.Clone(s.units), func(u *unit) bool { return !u.uncommitted() })
	if len(units) == 0 {
		return nil
	}
	dirty, start := s.dirtyBytes(), time.Now()
	defer func() { s.pace.committed(dirty, time.Since(start)) }()
	if err := s.flush(units); err != nil {
		return err
	}
	marks, sent := map[cluster.Partition]cluster.Mark{}, false
	for _, u := range units {
		// A task that only wrote commits its offsets too, or nothing would fence it.
		if u.worked, sent = false, sent || u.sent; u.sent || u.moved() {
			metadata := streamTimePrefix + strconv.FormatInt(u.task.StreamTime(), 10)
			for _, in := range u.inputs {
				marks[in.Partition] = cluster.Mark{Offset: u.position(in), Metadata: metadata}
			}
		}
	}
	if len(marks) == 0 {
		s.committedAt = time.Now()
		return nil
	}
	ctx, cancel := s.commitContext()
	defer cancel()
	as := cluster.Committer{Group: s.cfg.ID, MemberID: s.generation.MemberID, Instance: s.db.Instance(), Generation: s.generation.ID}
	if err := s.producer.commit(ctx, s.client, as, marks, sent); err != nil {
		return err
	}
	err := inParallel(s.cfg.Workers, units, (*unit).settle)
	s.committed, s.committedAt = true, time.Now()
	s.update(func() {
		s.counts.Commits++
		for _, u := range units {
			s.counts.take(&u.tally)
		}
	})
	return err
}

func (s *session) commitContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(s.ctx, 2*s.cfg.TransactionTimeout)
}

// flush sends what the tasks hold back, and then their stores' changes.
func (s *session) flush(units []*unit) error {
	if err := inParallel(s.cfg.Workers, units, func(u *unit) error { return ofTask(u.task.Flush()) }); err != nil {
		return err
	}
	// Without a transaction, results must be safe before the state that says they were sent. A
	// window that its changelog has closed would not be sent again when its records are replayed.
	if !s.cfg.ExactlyOnce && s.dirtyBytes() > 0 {
		ctx, cancel := s.commitContext()
		defer cancel()
		if err := s.producer.flush(ctx); err != nil {
			return err
		}
	}
	return inParallel(s.cfg.Workers, units, (*unit).logChanges)
}

func (u *unit) logChanges() error {
	const recordsPerBlock = 64
	var block []kgo.Record
	now := time.Now()
	for _, st := range u.stores {
		for key, value := range st.Changes() {
			if len(block) == 0 {
				block = make([]kgo.Record, recordsPerBlock)
			}
			st.last, block = &block[0], block[1:]
			*st.last = kgo.Record{Topic: st.changelog.Topic, Partition: st.changelog.Index, Key: key, Value: value, Timestamp: now}
			if err := u.send(st.last); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle moves what has been committed into the tables.
func (u *unit) settle() error {
	u.sent = false
	for _, in := range u.inputs {
		in.committed = u.position(in)
	}
	for _, st := range u.stores {
		if st.last == nil {
			continue
		}
		// A repeated batch may be acknowledged without its offset. An early checkpoint does no harm.
		st.at.Offset, st.last = max(st.at.Offset, st.last.Offset+1), nil
		if err := st.checkpoint(); err != nil {
			return err
		}
	}
	return nil
}

func (st *store) checkpoint() error {
	st.at.WholeMs = time.Now().UnixMilli()
	if err := st.Commit(st.at); err != nil {
		return fatal(fmt.Errorf("the state store has failed: %w", err))
	}
	return nil
}
