package quorum

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

const shortageRetry = 100 * time.Millisecond

// writer is the one goroutine that touches the disk. Writes that wait together share a sync.
type writer struct {
	q    *Quorum
	log  *mirror
	jobs *queue[write]
	// step rises when a round of jobs begins and when it ends, so it is odd during one.
	step atomic.Uint64
	// state is what the log holds once unwritten has been flushed.
	state     walState
	unwritten []*raftpb.Entry
	mustSync  bool
}

// write is one job. Its parts are optional.
type write struct {
	// install replaces the whole log, and compact its beginning.
	install, compact *pb.Snapshot
	entries          []*raftpb.Entry
	hard             *raftpb.HardState
	// sync asks for even the commit index to be durable.
	sync bool
	// done runs on the writer's goroutine, once this and all earlier jobs are complete.
	done func()
}

func (w *writer) run() error {
	defer w.log.close()
	for jobs := w.jobs.await(w.q.ctx); jobs != nil; jobs = w.jobs.await(w.q.ctx) {
		if err := w.perform(jobs); err != nil {
			return err
		}
	}
	// Raft can do without the last hard state, but it is the only frame that
	// vouches for the last entry, whose damage would pass for a torn tail.
	if errors.Is(w.q.Err(), ErrClosed) {
		if err := w.perform(append(w.jobs.drain(), write{sync: true})); err != nil && !errors.Is(err, ErrClosed) {
			w.q.closeErr.Store(&err)
		}
	}
	return nil
}

func (w *writer) perform(jobs []write) error {
	w.step.Add(1)
	defer w.step.Add(1)
	for _, job := range jobs {
		if err := w.take(job); err != nil {
			return err
		}
	}
	if err := w.flush(); err != nil {
		return err
	}
	for _, job := range jobs {
		if job.done != nil {
			job.done()
		}
	}
	return nil
}

func (w *writer) take(job write) error {
	overwrites := len(job.entries) > 0 && job.entries[0].GetIndex() <= w.state.lastIndex()
	if overwrites || job.install != nil || job.compact != nil {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if job.hard != nil {
		w.mustSync = w.mustSync || job.hard.GetTerm() != w.state.hard.GetTerm() || job.hard.GetVote() != w.state.hard.GetVote()
		w.state.hard = job.hard
		w.log.hold(job.hard)
	}
	switch {
	case job.install != nil:
		w.state.setSnapshot(job.install)
		w.state.entries = slices.Clone(job.entries)
		w.state.cuts++
		return w.retry(func() error { return w.log.replace(w.state, w.retry) })
	case job.compact != nil:
		return w.compact(job.compact)
	case overwrites:
		c := cut{count: w.state.cuts + 1, from: job.entries[0].GetIndex()}
		if err := w.state.cut(c); err != nil {
			return err
		}
		w.log.cut = c
	}
	w.state.entries = append(w.state.entries, job.entries...)
	w.unwritten = append(w.unwritten, job.entries...)
	w.mustSync = w.mustSync || job.sync || len(job.entries) > 0
	return nil
}

func (w *writer) flush() error {
	if !w.mustSync {
		return nil
	}
	size := 0
	for _, e := range w.unwritten {
		size += len(e.GetData())
	}
	if size > 0 {
		_ = w.log.makeRoom(size) // This renews a follower's reserve. The entries are due either way.
	}
	err := w.log.flush(w.unwritten, w.retry)
	w.unwritten, w.mustSync = nil, false
	return err
}

func (w *writer) compact(s *pb.Snapshot) error {
	first := w.state.snapshot.GetMetadata().GetIndex()
	if s.GetIndex() <= first {
		return nil // The leader's snapshot has overtaken it.
	}
	w.state.entries = slices.Clone(w.state.entries[s.GetIndex()-first:])
	w.state.setSnapshot(s)
	err := w.log.replace(w.state, w.retry)
	if errors.Is(err, errNotReplaced) {
		w.q.cfg.Logger.Warn("could not write a metadata snapshot", "err", err)
		return nil
	}
	return err
}

// retry waits out a lack of disk space or of descriptors.
func (w *writer) retry(step func() error) error {
	err := step()
	if mayPass(err) {
		w.q.cfg.Logger.Error("the metadata log is waiting for disk space or a file descriptor", "err", err)
	}
	for ; mayPass(err); err = step() {
		if !sleep.For(w.q.ctx, shortageRetry) { // No event announces either.
			return ErrClosed
		}
	}
	return err
}

// mayPass reports whether err is a shortage, after which a step can be repeated.
func mayPass(err error) bool {
	_, failedSync := errors.AsType[*disk.SyncError](err)
	return !failedSync && (disk.IsFull(err) || disk.IsOutOfFiles(err))
}
