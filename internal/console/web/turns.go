package web

import "context"

// maxReaders bounds the handlers that hold decoded records. One may hold over
// 100 MB of them, in a process that is also a broker.
const maxReaders = 4

// AwaitTurn waits until the handler may read records. It must call done when it no longer holds them.
func (r *Request) AwaitTurn(ctx context.Context) (done func(), err error) {
	select {
	case r.site.readers <- struct{}{}:
		return func() { <-r.site.readers }, nil
	case <-ctx.Done():
		return nil, Unavailable("This node reads records for %d pages at a time, and they have kept it busy. Try again, or use another node's console.", maxReaders)
	}
}
