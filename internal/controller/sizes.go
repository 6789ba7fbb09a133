package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// MaxSizes bounds the replicas of one Sizes, so that it fits in a request. The smallest are left out.
const MaxSizes = 150_000

// Sizes is what a broker's disks hold. A broker sends it only when a Pulse asks.
type Sizes struct {
	// Census is the number in that Pulse.
	Census uint64
	// Room is the bytes that the broker can take in new replicas.
	Room int64
	// Bytes leaves empty replicas out.
	Bytes map[metadata.PartitionKey]int64
}

// census gathers Sizes while anyone waits for them.
type census struct {
	mu      sync.Mutex
	latest  uint64
	waiting int
	answers map[int32]*Sizes
	// arrived is closed and replaced with each answer.
	arrived chan struct{}
}

// asks returns the census that a broker has yet to answer, or zero.
func (c *census) asks(broker int32) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer := c.answers[broker]; c.waiting == 0 || answer != nil && answer.Census == c.latest {
		return 0
	}
	return c.latest
}

func (c *census) note(broker int32, answer *Sizes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.answers[broker]; c.waiting > 0 && answer.Census <= c.latest && (old == nil || old.Census < answer.Census) {
		c.answers[broker] = answer
		close(c.arrived)
		c.arrived = make(chan struct{})
	}
}

func (c *census) begin() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting++; c.waiting == 1 {
		c.answers, c.arrived = map[int32]*Sizes{}, make(chan struct{})
	}
	// The time keeps an answer to an earlier controller from passing for one to this.
	c.latest = max(c.latest+1, uint64(time.Now().UnixNano()))
	return c.latest
}

func (c *census) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting--; c.waiting == 0 {
		c.answers = nil
	}
}

func (c *census) since(number uint64) (map[int32]*Sizes, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answers := maps.Clone(c.answers)
	maps.DeleteFunc(answers, func(_ int32, s *Sizes) bool { return s.Census < number })
	return answers, c.arrived
}

// measure returns an image, and the sizes of every broker that is active in it.
func (c *Controller) measure(ctx context.Context) (*metadata.Image, map[int32]*Sizes, error) {
	number := c.census.begin()
	defer c.census.end()
	ctx, cancel := context.WithTimeout(ctx, 3*c.settings().SessionTimeout)
	defer cancel()
	for {
		image, changed := c.cfg.Feed.Watch()
		answers, arrived := c.census.since(number)
		var silent []int32
		for _, b := range image.Brokers() {
			if b.Active() && answers[b.ID] == nil {
				silent = append(silent, b.ID)
			}
		}
		if err := c.checkActive(); err != nil || len(silent) == 0 {
			return image, answers, err
		}
		select {
		case <-changed:
		case <-arrived:
		case <-ctx.Done():
			return nil, nil, kafkaerr.New(kerr.RequestTimedOut, "brokers %v have not reported the sizes of their replicas", silent)
		}
	}
}
