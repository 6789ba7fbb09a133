package quorum

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestALeaderWhoseDiskHangsHandsOver(t *testing.T) {
	withThree(t, func(t *testing.T, c *cluster) {
		old, mended := c.leader(), make(chan struct{})
		c.nodes[old].disk.SetHook(func(simdisk.Op) error { <-mended; return nil })
		func() {
			defer close(mended)
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			_, err := c.nodes[old].Propose(ctx, []byte("skip"))
			wantErr(t, err, context.DeadlineExceeded)
			c.eventually("another leader", 11*timeout, func() bool { return c.leading() != 0 && c.leading() != old })
			// It must not take the lead back, even if it is offered.
			for range 4 {
				c.nodes[c.leader()].Resign(t.Context())
				c.eventually("a sound leader", timeout, func() bool { return c.leading() != 0 })
			}
			c.commit("second")
		}()
		c.agree("first", "second")
	})
}

func TestALeaderWhoseDiskIsFullHandsOver(t *testing.T) {
	large := []byte(strings.Repeat("x", reserveBytes))
	refuse := func(c *cluster) {
		if _, err := c.nodes[c.leader()].Propose(c.t.Context(), large); !disk.IsFull(err) {
			c.t.Fatalf("got %v, want a full disk", err)
		}
		time.Sleep(timeout / 4)
	}
	withThree(t, func(_ *testing.T, c *cluster) {
		full := c.nodes[c.leader()].disk
		full.SetCapacity(full.Used())
		refuse(c)
		c.commit(string(large))
	})
	// Each election uses some of what is reserved, so they must not go on when no voter has room.
	withThree(t, func(t *testing.T, c *cluster) {
		for _, n := range c.nodes {
			n.disk.SetCapacity(n.disk.Used())
		}
		for range 400 {
			refuse(c)
		}
		if l, _ := c.nodes[c.leader()].Leader(); l.Term > 30 {
			t.Errorf("the term has reached %d", l.Term)
		}
	})
}
