package herder

import (
	"context"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
	"github.com/klamm-io/klamm/internal/sleep"
)

// maxTrace is the most bytes of a cause that a status keeps.
const maxTrace = 16 << 10

// reporter keeps the status topic true of the jobs that are assigned here. It writes a status
// whenever the topic has another, so it also mends what a former owner or a sweep has undone.
type reporter struct {
	h    *Herder
	wake chan struct{}
	// flushing keeps the writes in order.
	flushing chan struct{}

	mu    sync.Mutex
	owned map[assign.Job]store.Status
	// released are jobs that were owned and have yet to be marked UNASSIGNED.
	released map[assign.Job]bool
	uses     map[store.Use]bool
}

func newReporter(h *Herder) *reporter {
	return &reporter{
		h: h, wake: make(chan struct{}, 1), flushing: make(chan struct{}, 1),
		owned: map[assign.Job]store.Status{}, released: map[assign.Job]bool{}, uses: map[store.Use]bool{},
	}
}

func (r *reporter) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// own takes a job on. It is UNASSIGNED until it has started.
func (r *reporter) own(j assign.Job) {
	r.change(func() {
		if _, owned := r.owned[j]; !owned {
			r.owned[j] = store.Status{State: string(runner.Unassigned)}
			delete(r.released, j)
		}
	})
}

func (r *reporter) set(j assign.Job, s store.Status) {
	// What JSON cannot carry would never read back the same.
	s.Trace = strings.ToValidUTF8(s.Trace[:min(len(s.Trace), maxTrace)], "?")
	r.change(func() {
		if _, owned := r.owned[j]; owned {
			r.owned[j] = s
		}
	})
}

// retain releases the jobs that are not wanted.
func (r *reporter) retain(wanted func(assign.Job) bool) {
	r.change(func() {
		for j := range r.owned {
			if !wanted(j) {
				delete(r.owned, j)
				r.released[j] = true
			}
		}
	})
}

func (r *reporter) note(u store.Use) { r.change(func() { r.uses[u] = true }) }

func (r *reporter) state(j assign.Job) runner.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return runner.State(r.owned[j].State)
}

func (r *reporter) run(ctx context.Context) {
	for failures := 0; ; {
		changed := r.h.statuses.Changed()
		err := r.flush(ctx)
		if err == nil {
			err = r.sweep(ctx)
		}
		if err != nil {
			if ctx.Err() == nil {
				r.h.logger.Warn("writing statuses failed; trying again", "error", err)
			}
			if failures++; !sleep.For(ctx, backoff(failures)) {
				return
			}
			continue
		}
		failures = 0
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-r.wake:
		}
	}
}

func (r *reporter) flush(ctx context.Context) error {
	h := r.h
	select {
	case r.flushing <- struct{}{}:
		defer func() { <-r.flushing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.mu.Lock()
	released, uses := maps.Clone(r.released), maps.Clone(r.uses)
	r.mu.Unlock()
	if len(released) > 0 {
		// A successor may have written by now.
		if err := h.statusLog.ReadToEnd(ctx); err != nil {
			return err
		}
	}
	if err := h.record(ctx, r.records(released, uses)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.released, func(j assign.Job, _ bool) bool { return released[j] })
	maps.DeleteFunc(r.uses, func(u store.Use, _ bool) bool { return uses[u] })
	return nil
}

func (r *reporter) records(released map[assign.Job]bool, uses map[store.Use]bool) (records []*kgo.Record) {
	h := r.h
	connectors, _ := h.configs.All()
	p := h.where()
	r.mu.Lock()
	defer r.mu.Unlock()
	for j := range released {
		if stored, _ := h.statuses.Get(j); r.released[j] && stored.WorkerID == h.id && exists(j, connectors) {
			records = append(records, store.StatusRecord(j, store.Status{State: string(runner.Unassigned), WorkerID: h.id, Generation: stored.Generation}))
		}
	}
	for j, want := range r.owned {
		stored, _ := h.statuses.Get(j)
		if want.WorkerID, want.Generation = h.id, stored.Generation; want == stored || p.LeaderURL == "" || !exists(j, connectors) {
			continue
		}
		// A group that has been empty for long counts its generations anew, so they alone would not do.
		if stored.WorkerID != h.id && want.Generation < math.MaxInt32 {
			want.Generation++
		}
		want.Generation = max(want.Generation, p.generation)
		records = append(records, store.StatusRecord(j, want))
	}
	for u := range uses {
		if _, found := connectors[u.Connector]; found && !h.statuses.Has(u) {
			records = append(records, store.UseRecord(u, time.Now()))
		}
	}
	return records
}

// sweep has the leader remove what is said of jobs that no longer exist.
func (r *reporter) sweep(ctx context.Context) error {
	h := r.h
	orphans := func() []*kgo.Record {
		connectors, _ := h.configs.All()
		return h.statuses.Tombstones(func(j assign.Job) bool { return !exists(j, connectors) }, func(u store.Use) bool {
			_, found := connectors[u.Connector]
			return !found
		})
	}
	if !h.where().leads || len(orphans()) == 0 {
		return nil
	}
	if err := h.configLog.ReadToEnd(ctx); err != nil {
		return err
	}
	return h.record(ctx, orphans())
}

// record writes to the status topic and reads that back.
func (h *Herder) record(ctx context.Context, records []*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := h.statusLog.Write(ctx, records...); err != nil {
		return err
	}
	return h.statusLog.ReadToEnd(ctx)
}
