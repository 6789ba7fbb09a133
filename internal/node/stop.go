package node

import (
	"context"
	"errors"
	"slices"
	"sync"
)

var (
	errStopped = errors.New("the node has stopped")
	errKilled  = errors.New("the node was killed")
)

// Close hands the node's leaderships over and stops it, leaving every log synced
// unless it returns an error.
func (n *Node) Close() error {
	// A sync.Once would have the other callers wait on a mutex, which stops a simulation's clock.
	if n.stopping.Swap(true) {
		<-n.stopped
		return n.stopErr
	}
	defer close(n.stopped)
	if n.ready.Swap(false) && n.life.Err() == nil && n.broker().ControlledShutdown {
		n.handOver()
	}
	n.end(errStopped)
	for _, stop := range slices.Backward(n.stops) {
		n.stopErr = errors.Join(n.stopErr, stop())
	}
	return n.stopErr
}

// Kill stops the node as the end of its process would: nothing is handed over,
// synced or marked clean. It cuts short a Close that is handing over.
func (n *Node) Kill() {
	n.end(errKilled)
	_ = n.Close() // A killed process reports nothing.
}

// Done is closed once the node stops. If nobody asked it to, Err says why, and
// Close waits for the rest of the stop.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// fail stops a node that can no longer be part of its cluster.
func (n *Node) fail(cause error) {
	if n.life.Err() == nil {
		n.cfg.Logger.Error("the node is stopping", "cause", cause)
		n.end(cause)
	}
}

// handOver waits no longer than the cluster would take to notice that the node is gone.
func (n *Node) handOver() {
	ctx, cancel := context.WithTimeout(n.life, n.broker().SessionTimeout)
	defer cancel()
	if n.member != nil {
		n.member.leave(ctx)
	}
	n.quorum.Resign(ctx)
}

func (n *Node) closeDir() error {
	if errors.Is(context.Cause(n.life), errKilled) {
		n.dirs.Abandon()
		return nil
	}
	return n.dirs.Close()
}

func (n *Node) onClose(stop func()) {
	n.stops = append(n.stops, func() error {
		stop()
		return nil
	})
}

// background runs work until the node stops. It is for the start alone.
func (n *Node) background(work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(n.life) })
	n.onClose(running.Wait)
}
