package metadata

import (
	"context"
	"sync"
	"sync/atomic"
)

// Feed turns the committed entries of the metadata log into images. It is the
// log's state machine, and never makes the log wait for those who read it. It
// is safe for concurrent use, but entries and snapshots arrive on one goroutine.
type Feed struct {
	image atomic.Pointer[Image]

	mu sync.Mutex
	// changed is closed and replaced with each new image.
	changed chan struct{}
	// untaken sums up the changes since the last Take, and the maps hold its topics and chains.
	untaken Change
	listed  map[ID]bool
	chained map[PartitionKey]bool
}

// NewFeed returns a feed whose image is empty.
func NewFeed() *Feed {
	f := &Feed{changed: make(chan struct{})}
	f.image.Store(Empty())
	return f
}

// Image returns the latest image.
func (f *Feed) Image() *Image { return f.image.Load() }

// Watch returns the latest image, and a channel that closes when there is a later one.
func (f *Feed) Watch() (*Image, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.Image(), f.changed
}

// Await returns the first image seen that meets a condition. Images may be skipped.
func (f *Feed) Await(ctx context.Context, met func(*Image) bool) (*Image, error) {
	for {
		image, changed := f.Watch()
		if met(image) {
			return image, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Take returns all that has changed since the last call as one change, and a
// channel that closes when there is more. A feed has one taker.
func (f *Feed) Take() (Change, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change := f.untaken
	change.Image = f.Image()
	f.untaken, f.listed, f.chained = Change{}, nil, nil
	return change, f.changed
}

// Apply folds in a committed batch, and reports whether it took effect.
func (f *Feed) Apply(index uint64, data []byte) (applied bool, err error) {
	before := f.Image()
	change, err := before.ApplyBatch(index, data)
	if err != nil || change.Image == before {
		return false, err
	}
	f.publish(change)
	return true, nil
}

// Snapshot encodes the latest image.
func (f *Feed) Snapshot() ([]byte, error) { return f.Image().EncodeSnapshot() }

// Restore replaces the image. Everything in the old and the new one counts as changed.
func (f *Feed) Restore(snapshot []byte) error {
	image, err := DecodeSnapshot(snapshot)
	if err != nil {
		return err
	}
	change := Change{Image: image, NodeConfigs: true, Brokers: true}
	for _, m := range []*Image{f.Image(), image} {
		for t := range m.Topics() {
			change.Topics = append(change.Topics, t.ID)
		}
	}
	f.publish(change)
	return nil
}

func (f *Feed) publish(change Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listed == nil {
		f.listed, f.chained = map[ID]bool{}, map[PartitionKey]bool{}
	}
	for _, id := range change.Topics {
		if !f.listed[id] {
			f.listed[id], f.untaken.Topics = true, append(f.untaken.Topics, id)
		}
	}
	for _, key := range change.Chains {
		if !f.chained[key] {
			f.chained[key], f.untaken.Chains = true, append(f.untaken.Chains, key)
		}
	}
	f.untaken.NodeConfigs = f.untaken.NodeConfigs || change.NodeConfigs
	f.untaken.Brokers = f.untaken.Brokers || change.Brokers
	f.image.Store(change.Image)
	close(f.changed)
	f.changed = make(chan struct{})
}
