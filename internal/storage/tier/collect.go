package tier

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

const (
	// sweepInterval spaces the listings of all objects, which find what failed uploads have left.
	sweepInterval = time.Hour
	// maxBacklog bounds the segments, and the topics, that wait for deletion. A sweep finds the rest.
	maxBacklog = 50_000
	// The pause after a failure doubles from minCollectPause.
	minCollectPause, maxCollectPause = time.Second, time.Minute
)

// CollectorConfig is what NewCollector needs.
type CollectorConfig struct {
	NodeID   int32
	Store    objects.Store
	Settings func() *config.Settings
	// ReportFound tells the controller of the highest metadata version among the
	// objects of a tier id, and returns an image that takes account of it.
	ReportFound func(ctx context.Context, tierID metadata.ID, version uint64) (*metadata.Image, error)
	Logger      *slog.Logger
}

// Collector deletes the objects that no chain has or can come to have. Every
// broker runs one, and that of the active broker with the lowest id works. It
// keeps nothing on disk: whoever takes the job over begins with a sweep. Garbage
// stays garbage, so it does no harm if two work at once, or with old images.
type Collector struct {
	cfg  CollectorConfig
	wake chan struct{}

	mu      sync.Mutex
	image   *metadata.Image
	elected bool
	backlog backlog
}

// backlog is what is to be deleted.
type backlog struct {
	// segments have left a chain. Their names lack the suffix.
	segments []string
	// topics are to be swept, and with all, everything is.
	topics map[metadata.ID]bool
	all    bool
}

func (b *backlog) add(more backlog) {
	if b.all = b.all || more.all; len(b.topics)+len(more.topics) > maxBacklog {
		b.all, more.topics = true, nil
	}
	if room := maxBacklog - len(b.segments); len(more.segments) > room {
		b.all, more.segments = true, more.segments[:room]
	}
	if b.segments = append(b.segments, more.segments...); b.topics == nil {
		b.topics = map[metadata.ID]bool{}
	}
	maps.Copy(b.topics, more.topics)
}

func (b *backlog) isEmpty() bool { return !b.all && len(b.segments)+len(b.topics) == 0 }

// NewCollector returns a collector that needs Apply and Run to be called.
func NewCollector(cfg CollectorConfig) *Collector {
	return &Collector{cfg: cfg, wake: make(chan struct{}, 1), image: metadata.Empty()}
}

// Apply takes each change of the metadata in turn. It does not wait.
func (c *Collector) Apply(change metadata.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, wasElected := c.image, c.elected
	if c.image = change.Image; change.Brokers || before.Version == 0 {
		brokers := c.image.Brokers()
		first := slices.IndexFunc(brokers, (*metadata.Broker).Active)
		c.elected = first >= 0 && brokers[first].ID == c.cfg.NodeID
	}
	if !c.elected || c.image.TierID() == (metadata.ID{}) {
		c.backlog = backlog{}
		return
	}
	work := c.leftBehind(before, change)
	if work.all = !wasElected || before.TierID() != c.image.TierID(); !work.isEmpty() {
		c.backlog.add(work)
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// leftBehind returns what a change has made garbage.
func (c *Collector) leftBehind(before *metadata.Image, change metadata.Change) backlog {
	work, after, settings := backlog{topics: map[metadata.ID]bool{}}, change.Image, c.cfg.Settings()
	compare := func(key metadata.PartitionKey) {
		kept := after.Chain(key)
		// If metadata was lost, so may be the segments that joined these to the log. Then they have not expired.
		cutOff := kept.Start() > before.Chain(key).Reached()
		for s := range before.Chain(key).From(0) {
			if kept.Has(s) || len(work.segments) > maxBacklog {
				return
			}
			// The sweep of a topic finds those of the current tier id.
			if former := s.FormerTier != (metadata.ID{}); former && !cutOff || !former && !work.topics[key.Topic] {
				work.segments = append(work.segments, ObjectName(before.TierID(), key, s))
			}
		}
	}
	// The chains of a topic that is listed may have changed without being listed themselves.
	compared := map[metadata.ID]bool{}
	for _, id := range change.Topics {
		was, is := before.TopicByID(id), after.TopicByID(id)
		if was == nil || !settings.IsTiered(was.Configs) {
			continue
		}
		if compared[id] = true; is == nil || !settings.IsTiered(is.Configs) {
			work.topics[id] = true
		}
		for key := range before.ChainsOf(id) {
			compare(key)
		}
	}
	for _, key := range change.Chains {
		if !compared[key.Topic] {
			compare(key)
		}
	}
	return work
}

// Run works until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	sweeps := time.NewTicker(sweepInterval)
	defer sweeps.Stop()
	for {
		select {
		case <-c.wake:
			c.workOff(ctx, backlog{})
		case <-sweeps.C:
			c.workOff(ctx, backlog{all: true})
		case <-ctx.Done():
			return
		}
	}
}

// workOff deals with some work and the backlog, and tries again for as long as it is this broker's job.
func (c *Collector) workOff(ctx context.Context, work backlog) {
	for pause := minCollectPause; ; pause = min(2*pause, maxCollectPause) {
		c.mu.Lock()
		image, elected := c.image, c.elected
		work.add(c.backlog)
		c.backlog = backlog{}
		c.mu.Unlock()
		if !elected || work.isEmpty() || image.TierID() == (metadata.ID{}) {
			return
		}
		err := c.collect(ctx, image, &work)
		if err == nil || ctx.Err() != nil {
			return
		}
		if pause == minCollectPause {
			c.cfg.Logger.Warn("cannot delete unused objects of the tier, and will keep trying", "err", err)
		}
		// Uploads have probably failed too.
		if work.all = true; !sleep.For(ctx, pause) {
			return
		}
	}
}
