package delivery

import "container/list"

type waiter struct {
	wake  chan<- struct{}
	place *list.Element
}

// Await makes one non-blocking send on wake when Acquire may have something, which
// may be at once. Waiters are woken in turn, so that one record does not wake fifty:
// an Acquire that leaves records passes the turn on, and so does cancel, which the caller must call.
func (p *Partition) Await(wake chan<- struct{}) (cancel func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := &waiter{wake: wake}
	w.place = p.waiters.PushBack(w)
	p.wake()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiters.Remove(w.place)
		if p.turn == w {
			p.turn = nil
			p.wake()
		}
	}
}

// wake gives the turn to the first waiter if there may be something for it. Once the partition has ended, it wakes all.
func (p *Partition) wake() {
	for p.waiters.Len() > 0 && (p.err != nil || p.turn == nil && p.promising()) {
		p.turn = p.waiters.Remove(p.waiters.Front()).(*waiter)
		select {
		case p.turn.wake <- struct{}{}:
		default:
		}
	}
}

func (p *Partition) promising() bool {
	if p.moved || p.window == nil || p.window.Ready() {
		return true
	}
	_, more := p.nextScan(1)
	return more
}

// logChanged may be called under the log's locks, so it leaves it to a fetch to see what has changed.
func (p *Partition) logChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved = true
	p.changes++
	if p.acquiring == 0 {
		p.wake()
	}
}
