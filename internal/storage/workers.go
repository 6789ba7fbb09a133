package storage

import "sync"

// workers runs jobs in order of arrival on a bounded number of goroutines, none
// of which exists while there is no work. A Log has at most one job of a kind
// queued, which bounds the queue.
type workers struct {
	mu      sync.Mutex
	limit   int
	queue   []func()
	running int
	stopped bool
	idle    sync.WaitGroup
}

// setLimit changes the bound for the jobs that have yet to start. It must be positive.
func (w *workers) setLimit(limit int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = limit
}

func (w *workers) submit(job func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.stopped:
	case w.running < w.limit:
		w.running++
		w.idle.Go(func() {
			for next := job; next != nil; next = w.take() {
				next()
			}
		})
	default:
		w.queue = append(w.queue, job)
	}
}

func (w *workers) take() func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		w.queue = nil
	}
	if w.queue == nil || w.running > w.limit {
		w.running--
		return nil
	}
	job := w.queue[0]
	w.queue[0], w.queue = nil, w.queue[1:]
	return job
}

// stop drops the queued jobs and waits for the running ones.
func (w *workers) stop() {
	w.mu.Lock()
	w.stopped, w.queue = true, nil
	w.mu.Unlock()
	w.idle.Wait()
}
