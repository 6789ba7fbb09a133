package replica

import (
	"context"
	"sync"
)

// workList hands partitions to one goroutine, each once however often it was added.
type workList struct {
	// wake has a value if the list may have grown.
	wake chan struct{}

	mu     sync.Mutex
	order  []*Partition
	listed map[*Partition]struct{}
}

func newWorkList() *workList {
	return &workList{wake: make(chan struct{}, 1), listed: map[*Partition]struct{}{}}
}

func (w *workList) add(partitions ...*Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range partitions {
		if _, ok := w.listed[p]; !ok {
			w.listed[p], w.order = struct{}{}, append(w.order, p)
			signal(w.wake)
		}
	}
}

// take removes the partitions that were added first, up to a limit.
func (w *workList) take(limit int) []*Partition {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min(limit, len(w.order))
	taken := w.order[:n:n]
	if w.order = w.order[n:]; len(w.order) == 0 {
		w.order = nil
	}
	for _, p := range taken {
		delete(w.listed, p)
	}
	return taken
}

// next is take, waiting for something to take. It returns nil once ctx ends.
func (w *workList) next(ctx context.Context, limit int) []*Partition {
	for ctx.Err() == nil {
		if taken := w.take(limit); len(taken) > 0 {
			return taken
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// gate is a lock that may be held across a sync.
type gate chan struct{}

func (g gate) enter() { g <- struct{}{} }
func (g gate) leave() { <-g }
