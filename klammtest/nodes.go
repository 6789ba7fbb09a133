package klammtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/node"
)

// member is a place in the cluster, which outlasts the nodes that run in it.
type member struct {
	id       int32
	settings *config.Static
	addr     string
	// node is nil while the member is down.
	node  *node.Node
	level slog.LevelVar
}

// Stop shuts a node down as SIGTERM does: it hands its leaderships over and
// syncs its logs. A node that is down stays so.
func (c *Cluster) Stop(id int32) {
	c.tb.Helper()
	c.must(c.member(id).stop())
}

// Kill ends a node as SIGKILL does: nothing is handed over, and the others must
// notice by themselves. A node that is down stays so.
func (c *Cluster) Kill(id int32) {
	c.tb.Helper()
	c.member(id).kill()
}

// Restart starts nodes again, with the addresses and data that they had, after
// stopping those that run. It returns when they serve; their replicas may still
// be catching up. A node serves only in a cluster that works, so name enough of
// them at once to make more than half.
func (c *Cluster) Restart(id int32, more ...int32) {
	c.tb.Helper()
	var members []*member
	for _, id := range append([]int32{id}, more...) {
		if m := c.member(id); !slices.Contains(members, m) {
			members = append(members, m)
		}
	}
	for _, m := range members {
		c.must(m.stop())
	}
	c.must(c.start(members))
}

// Isolate cuts a node off from the other nodes, in both directions, until Heal.
// Nothing is refused: they hear only silence from each other. Clients still reach it.
func (c *Cluster) Isolate(id int32) {
	c.tb.Helper()
	c.network.isolate(c.member(id).id)
}

// Heal undoes Isolate. It does not wait for the node to catch up.
func (c *Cluster) Heal(id int32) {
	c.tb.Helper()
	c.network.heal(c.member(id).id)
}

// Leader returns the id of the node that leads a partition. It waits until that
// is a node that runs and is not isolated, so after a fault it gives the successor.
func (c *Cluster) Leader(topic string, partition int32) int32 {
	c.tb.Helper()
	ctx, cancel := c.deadline()
	defer cancel()
	connected := c.connected()
	image, err := c.agree(ctx, func(image *metadata.Image) bool {
		p := image.Topic(topic).Partition(partition)
		return p != nil && slices.ContainsFunc(connected, func(m *member) bool { return m.id == p.Leader })
	})
	if err != nil {
		c.tb.Fatalf("klammtest: partition %d of topic %q does not exist or has no leader: %v", partition, topic, err)
	}
	return image.Topic(topic).Partition(partition).Leader
}

func (c *Cluster) member(id int32) *member {
	c.tb.Helper()
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.id == id })
	if i < 0 {
		c.tb.Fatalf("klammtest: there is no node %d; the ids run from %d to %d", id, c.members[0].id, c.members[len(c.members)-1].id)
	}
	return c.members[i]
}

// connected returns the members that run and are not isolated.
func (c *Cluster) connected() []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool {
		return m.node == nil || len(c.members) > 1 && c.network.isIsolated(m.id)
	})
}

// agree waits until the metadata of every connected node meets a condition, and
// is no older than the newest that any of them has now.
func (c *Cluster) agree(ctx context.Context, met func(*metadata.Image) bool) (image *metadata.Image, err error) {
	connected := c.connected()
	if len(connected) == 0 {
		return nil, errors.New("every node is down or isolated")
	}
	var version uint64
	for _, m := range connected {
		version = max(version, m.node.Image().Version)
	}
	for _, m := range connected {
		if image, err = m.node.Await(ctx, func(image *metadata.Image) bool { return image.Version >= version && met(image) }); err != nil {
			return nil, err
		}
		version = image.Version
	}
	return image, nil
}

// start runs members side by side, since each waits for a majority.
func (c *Cluster) start(members []*member) error {
	ctx, cancel := c.deadline()
	defer cancel()
	starting, startCtx := errgroup.WithContext(ctx)
	for _, m := range members {
		starting.Go(func() error { return c.startOne(startCtx, m) })
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	_, err := c.agree(ctx, func(image *metadata.Image) bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return !image.Broker(m.id).Active() })
	})
	return err
}

func (c *Cluster) startOne(ctx context.Context, m *member) error {
	logger := slog.New(slog.NewTextHandler(c.tb.Output(), &slog.HandlerOptions{Level: &m.level}))
	if len(c.members) > 1 {
		logger = logger.With("node", m.id)
	}
	n, err := node.Start(ctx, node.Config{Settings: m.settings, Logger: logger, LogLevel: &m.level, Dial: c.network.dialer(m.id)})
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = context.Cause(ctx)
		}
		return fmt.Errorf("starting node %d: %w", m.id, err)
	}
	m.node = n
	addresses := n.Addresses()
	if i := slices.IndexFunc(addresses, func(a node.Address) bool { return !a.Controller }); i >= 0 {
		m.addr = addresses[i].Advertised
	}
	return nil
}

func (m *member) stop() error {
	n := m.node
	if m.node = nil; n == nil {
		return nil
	}
	if err := n.Close(); err != nil {
		return fmt.Errorf("stopping node %d: %w", m.id, err)
	}
	return nil
}

func (m *member) kill() {
	if m.node != nil {
		m.node.Kill()
		m.node = nil
	}
}

// shutDown kills the nodes, unless there is only one: their data is about to
// go, and the last ones would have nobody to hand over to.
func (c *Cluster) shutDown() {
	if len(c.members) == 1 {
		if err := c.members[0].stop(); err != nil {
			c.tb.Errorf("klammtest: %v", err)
		}
	}
	for _, m := range c.members {
		m.level.Set(slog.LevelError) // Each is about to lose its peers, which is no news.
		if m.node == nil {
			continue
		}
		if err := m.node.Err(); err != nil {
			c.tb.Errorf("klammtest: node %d had failed: %v", m.id, err)
		}
	}
	for _, m := range c.members {
		m.kill()
	}
	c.network.close()
}
