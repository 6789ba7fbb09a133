package storage

import "sync"

// gate is a lock that may be held across a sync. Waiting for a sync.Mutex would
// stop virtual time, and with it a simulated sync. The zero gate is open.
type gate struct {
	mu sync.Mutex
	// callers counts the one inside and those who wait.
	callers int32
	// turn is made at the first wait, which the gates of an idle log never see.
	turn chan struct{}
}

func (g *gate) enter() {
	g.mu.Lock()
	g.callers++
	waits := g.callers > 1
	if waits && g.turn == nil {
		g.turn = make(chan struct{}, 1)
	}
	g.mu.Unlock()
	if waits {
		<-g.turn
	}
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.callers--; g.callers > 0 {
		g.turn <- struct{}{}
	}
}
