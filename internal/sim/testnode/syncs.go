package testnode

import (
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// Syncs holds up the syncs of one topic's segments.
type Syncs struct {
	begun   atomic.Int32
	verdict chan error
	// Release lets all syncs through from now on.
	Release func()
}

// HoldSyncs makes each sync of a topic's segments wait, at most until the test ends.
func (n *Node) HoldSyncs(topic string) *Syncs {
	s := &Syncs{verdict: make(chan error)}
	s.Release = sync.OnceFunc(func() { close(s.verdict) })
	n.TB.Cleanup(s.Release)
	n.Disk.SetHook(func(op simdisk.Op) error {
		if op.Kind != simdisk.OpSync || path.Ext(op.Path) != ".log" || !strings.HasPrefix(op.Path, "/data/"+topic+"-") {
			return nil
		}
		s.begun.Add(1)
		return <-s.verdict
	})
	return s
}

// Finish waits for a sync to begin, and lets it succeed if err is nil and otherwise fail.
func (s *Syncs) Finish(err error) { s.verdict <- err }

// Begun counts the syncs that have begun.
func (s *Syncs) Begun() int { return int(s.begun.Load()) }
