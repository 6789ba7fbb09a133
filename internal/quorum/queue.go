package quorum

import (
	"context"
	"sync"
)

// queue hands work to one goroutine without ever making the sender wait. Its users bound it.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	wake  chan struct{}
}

func newQueue[T any]() *queue[T] { return &queue[T]{wake: make(chan struct{}, 1)} }

func (q *queue[T]) push(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue[T]) drain() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}

// await returns all that is queued, or nothing once ctx has ended.
func (q *queue[T]) await(ctx context.Context) []T {
	for ctx.Err() == nil {
		if items := q.drain(); len(items) > 0 {
			return items
		}
		select {
		case <-q.wake:
		case <-ctx.Done():
		}
	}
	return nil
}
