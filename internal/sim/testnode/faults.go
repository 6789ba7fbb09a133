package testnode

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

// Host returns a simulated node's machine.
func (n *Node) Host() *simnet.Host { return n.HostAt(n.ip) }

// HostAt returns any host of the node's network, such as a client's.
func (n *Node) HostAt(ip string) *simnet.Host { return n.network.Host(ip) }

// Kill ends a simulated node's process. What it wrote stays in the page cache.
func (n *Node) Kill() {
	n.Host().Crash()
	n.Disk.Kill()
	n.bury()
}

// PowerCut stops a simulated node's machine. Unsynced bytes may be lost, and its peers hear nothing.
func (n *Node) PowerCut() {
	n.Host().PowerCut()
	n.Disk.PowerCut()
	n.bury()
}

// Wipe gives a node that has stopped an empty disk.
func (n *Node) Wipe() { n.Disk = simdisk.New(uint64(n.ID)) }

func (n *Node) bury() {
	n.Node.Kill()
	n.hangUp()
}

func (n *Node) isRunning() bool {
	if n.Node == nil {
		return false
	}
	select {
	case <-n.Done():
		return false
	default:
		return true
	}
}

// Replica returns the node's replica of a topic's first partition, or nil.
func (n *Node) Replica(topic string) *replica.Partition {
	t := n.Replicas().Image().Topic(topic)
	if t == nil {
		return nil
	}
	return n.Replicas().Hosted(metadata.PartitionKey{Topic: t.ID})
}

// Committed returns the values below the high watermark of the node's own replica of a topic's first partition, on its disk.
func (n *Node) Committed(topic string) (values []string) {
	n.TB.Helper()
	p := n.Replica(topic)
	for status := p.Status(); status.LocalStart+int64(len(values)) < status.HighWatermark; {
		batches, err := p.ReadCommitted(status.LocalStart+int64(len(values)), 1<<20)
		n.check(err)
		values = append(values, Values(n.TB, batches)...)
	}
	return values
}

// Eventually lets virtual time pass until a condition holds, and returns how long that took.
func Eventually(tb testing.TB, what string, holds func() bool) time.Duration {
	tb.Helper()
	const step, limit = 10 * time.Millisecond, 2 * time.Minute
	began := time.Now()
	for synctest.Wait(); !holds(); synctest.Wait() {
		if time.Since(began) > limit {
			tb.Fatalf("waited %v for %s", limit, what)
		}
		time.Sleep(step)
	}
	return time.Since(began)
}
