package netns_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sim"
)

// gapLimit is the longest that a partition may take no write.
const gapLimit = 6 * time.Second

func TestRealProcessesSurviveCutsAndRestarts(t *testing.T) {
	if !enterNamespace(t) {
		return
	}
	c, history := startCluster(t), new(sim.History)
	c.createTopic()

	c.settle()
	c.cutOffLeader(history, "leader", c.activeController())
	c.settle()
	c.cutOffLeader(history, "follower", c.activeController()%nodes+1)
	c.settle()
	c.restartEach(history)
}

func (c *cluster) newWriter(history *sim.History, name string, options ...kgo.Opt) *writer {
	return &writer{t: c.t, client: connect(c.t, options...), history: history, name: name}
}

// cutOffLeader parts a node that has some role in the quorum from the others, while clients go on writing to it.
func (c *cluster) cutOffLeader(history *sim.History, role string, id int32) {
	load := c.newWriter(history, "load-"+role)
	// The probe knows only the majority, so it measures the cluster and not a client's search for it.
	probe := c.newWriter(history, "probe-"+role, kgo.Dialer(func(ctx context.Context, network, to string) (net.Conn, error) {
		if to == address(id) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
		}
		return new(net.Dialer).DialContext(ctx, network, to)
	}))
	probe.send(id % nodes)
	probe.flush()
	var gap time.Duration
	load.during(func() {
		cut := time.Now()
		c.servers[id-1].cutOff(c.t)
		probe.send(id - 1)
		probe.flush()
		gap = time.Since(cut)
		// For a while the partition has two nodes that may think they lead it.
		time.Sleep(3 * time.Second)
		c.servers[id-1].heal(c.t)
		c.settle()
	})
	load.flush()
	c.audit(history)
	c.t.Logf("cut off a leader that is the quorum's %s: the majority wrote again after %v; %s", role, gap.Round(time.Millisecond), load)
	if gap > gapLimit {
		c.t.Errorf("the gap is over %v", gapLimit)
	}
}

func (c *cluster) restartEach(history *sim.History) {
	load := c.newWriter(history, "load-restart", kgo.RecordDeliveryTimeout(gapLimit))
	load.during(func() {
		for _, s := range c.servers {
			s.terminate(c.t)
			s.start(c.t)
			c.await("a restart", s.ready)
			c.await("full in-sync sets", func(ctx context.Context) error { return c.inSync(ctx, false) })
		}
	})
	load.flush()
	c.audit(history)
	c.t.Logf("restarted each node: %s", load)
	if load.acked != load.serial || load.slowest > gapLimit {
		c.t.Errorf("a write failed, or took over %v", gapLimit)
	}
}

func (w *writer) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Sprintf("%d of %d writes acknowledged, the slowest in %v", w.acked, w.serial, w.slowest.Round(time.Millisecond))
}
