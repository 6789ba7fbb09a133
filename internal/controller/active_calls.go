package controller

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Register admits a broker's process and returns its epoch. It sets OldIsGone itself.
func (c *Controller) Register(ctx context.Context, r RegisterBroker) (int64, error) {
	if err := c.checkActive(); err != nil {
		return -1, err
	}
	// A broker serves once it has its registration, and so has the users by then.
	if err := c.seedUsers(ctx); err != nil {
		return -1, err
	}
	// The decision refuses the request unless Replaces still names what was probed.
	old := c.Image().Broker(r.Broker.ID)
	r.OldIsGone = old != nil && old.Epoch == r.Replaces && !old.Fenced && c.isGone(ctx, old, &r.Broker)
	result, err := Run(ctx, c, r)
	if err = cmp.Or(err, result.Err); err != nil {
		return -1, err
	}
	leadership, _ := c.cfg.Log.Leader()
	c.pulses.note(r.Broker.ID, pulse{epoch: result.Epoch, term: leadership.Term, at: time.Now(), told: c.Image().Version})
	if old != nil && old.DirectoryID != r.Broker.DirectoryID {
		c.noteNewDirectory(old.ID)
	}
	return result.Epoch, nil
}

// noteNewDirectory is the only trace that an operator gets of a lost partition: it is healthy again, and empty.
func (c *Controller) noteNewDirectory(broker int32) {
	var lost int
	var example string
	for topic := range c.Image().Topics() {
		for _, p := range topic.Partitions {
			if len(p.Replicas) == 1 && p.Replicas[0] == broker {
				lost, example = lost+1, cmp.Or(example, topic.Name)
			}
		}
	}
	if lost > 0 {
		c.cfg.Logger.Error("a broker has come back with another data directory; partitions that had no other replica have lost their records",
			"broker", broker, "partitions", lost, "first_topic", example)
	}
}

// isGone reports whether the process that a newcomer would replace is known to have ended.
func (c *Controller) isGone(ctx context.Context, old, newcomer *metadata.Broker) bool {
	// An address alone may come from a copied file. But at the first level no fencing would ever end the wait.
	samePlace := old.DirectoryID == newcomer.DirectoryID || c.Image().Level < metadata.LevelReplicated
	if samePlace && old.PeerAddress() == newcomer.PeerAddress() || c.isOwnPredecessor(old) {
		return true
	}
	if c.pulses.last(old).outlivesRefusal {
		return false
	}
	conn, err := c.dial(ctx, old)
	if err == nil {
		_ = conn.Close() // Nothing was sent.
	}
	return isRefusal(err)
}

// isOwnPredecessor reports whether a registration was made from the directory that this process has locked.
func (c *Controller) isOwnPredecessor(b *metadata.Broker) bool {
	self := c.cfg.Self
	return b.ID == self.NodeID && b.DirectoryID == self.DirectoryID && b.Incarnation != self.Incarnation
}

// Heartbeat says that a broker lives.
type Heartbeat struct {
	Broker int32
	Epoch  int64
	// Version is that of the metadata which the broker acts on.
	Version uint64
	// WantFence is set by a broker that cannot serve, and WantShutdown by one that is about to stop.
	WantFence, WantShutdown bool
}

// Pulse answers a Heartbeat.
type Pulse struct {
	CaughtUp, Fenced bool
	// ShouldShutDown says that the metadata of Version has the broker lead nothing.
	ShouldShutDown bool
	Version        uint64
	// Census, unless zero, asks for a Report with Sizes.
	Census uint64
}

// Heartbeat renews a broker's session. It waits for the log only if the broker's state must change.
func (c *Controller) Heartbeat(ctx context.Context, h Heartbeat) (Pulse, error) {
	if err := c.checkActive(); err != nil {
		return Pulse{}, err
	}
	image := c.Image()
	b, err := currentRegistration(image, h.Broker, h.Epoch)
	if err != nil {
		return Pulse{}, err
	}
	leadership, _ := c.cfg.Log.Leader()
	previous := c.pulses.note(b.ID, pulse{epoch: b.Epoch, term: leadership.Term, at: time.Now(), told: image.Version})
	// A busy log is always a little ahead, so the mark is where it stood one heartbeat ago.
	caughtUp := h.Version >= image.Version || previous.epoch == b.Epoch && h.Version >= previous.told
	switch {
	case h.WantShutdown && !b.Stopping:
		err = c.changeBroker(ctx, StopBroker{ID: b.ID, Epoch: b.Epoch}, b, "a broker is stopping")
	case h.WantFence && !b.Fenced:
		err = c.changeBroker(ctx, FenceBroker{ID: b.ID, Epoch: b.Epoch}, b, "fenced a broker at its own request")
	case b.Fenced && !b.Stopping && !h.WantFence && caughtUp:
		err = c.changeBroker(ctx, UnfenceBroker{ID: b.ID, Epoch: b.Epoch}, b, "a fenced broker is back")
	}
	if err != nil {
		return Pulse{}, err
	}
	image = c.Image()
	if b, err = currentRegistration(image, h.Broker, h.Epoch); err != nil {
		return Pulse{}, err
	}
	return Pulse{CaughtUp: caughtUp, Fenced: b.Fenced, ShouldShutDown: h.WantShutdown && !b.Active(), Version: image.Version, Census: c.census.asks(b.ID)}, nil
}

func (c *Controller) changeBroker(ctx context.Context, change Decision[error], b *metadata.Broker, news string) error {
	refusal, err := Run(ctx, c, change)
	if err = cmp.Or(err, refusal); err == nil {
		c.cfg.Logger.Info(news, "broker", b.ID)
	}
	return err
}

func currentRegistration(image *metadata.Image, id int32, epoch int64) (*metadata.Broker, error) {
	switch b := image.Broker(id); {
	case b == nil:
		return nil, kafkaerr.New(kerr.BrokerIDNotRegistered, "broker %d is not registered", id)
	case b.Epoch != epoch:
		return nil, kafkaerr.New(kerr.StaleBrokerEpoch, "broker %d is at epoch %d, not %d", id, b.Epoch, epoch)
	default:
		return b, nil
	}
}

// Report is what a broker tells the controller of its replicas.
type Report struct {
	Broker int32
	Epoch  int64
	// Positions are those of partitions without a leader. Their BrokerEpoch is ignored.
	Positions map[metadata.PartitionKey]Position
	Damaged   []metadata.PartitionKey
	Dirs      DirNews
	// CleanedThrough, unless zero, is a version at which the broker held no deleted topic's data.
	CleanedThrough uint64
	// Sizes is nil unless a Pulse has asked.
	Sizes *Sizes
}

// Report takes a report in, and returns a version of the metadata that reflects its damage.
func (c *Controller) Report(ctx context.Context, r Report) (version uint64, err error) {
	if err := c.checkActive(); err != nil {
		return 0, err
	}
	if _, err := currentRegistration(c.Image(), r.Broker, r.Epoch); err != nil {
		return 0, err
	}
	if err := c.noteDirs(ctx, r); err != nil {
		return 0, err
	}
	if r.Sizes != nil {
		c.census.note(r.Broker, r.Sizes)
	}
	if len(r.Damaged) > 0 {
		refusal, err := Run(ctx, c, ReportDamage{Broker: r.Broker, BrokerEpoch: r.Epoch, Partitions: r.Damaged})
		if err = cmp.Or(err, refusal); err != nil {
			return 0, err
		}
	}
	if r.CleanedThrough > 0 {
		if _, err := Run(ctx, c, ReportCleaned{Broker: r.Broker, Epoch: r.Epoch, Through: r.CleanedThrough}); err != nil {
			return 0, err
		}
	}
	if len(r.Positions) > 0 {
		if err := c.storePositions(ctx, r); err != nil {
			return 0, err
		}
	}
	return c.Image().Version, nil
}

func (c *Controller) storePositions(ctx context.Context, r Report) error {
	if err := c.takeTurn(ctx); err != nil {
		return err
	}
	defer c.endTurn()
	image := c.Image()
	if _, err := currentRegistration(image, r.Broker, r.Epoch); err != nil {
		return err
	}
	for key, position := range r.Positions {
		// A report that was held up on its way must not displace a later one.
		if !isLeaderless(image, key) || image.TopicByID(key.Topic).Partition(key.Index).LeaderEpoch != position.LeaderEpoch {
			continue
		}
		if c.positions[key] == nil {
			c.positions[key] = map[int32]Position{}
		}
		position.BrokerEpoch = r.Epoch
		c.positions[key][r.Broker] = position
	}
	select {
	case c.reported <- struct{}{}:
	default:
	}
	return nil
}
