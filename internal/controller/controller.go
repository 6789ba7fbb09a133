// Package controller decides changes to the cluster's metadata.
//
// # Decisions
//
// Each decision is a pure function of a State and a request. It returns the
// records to commit and one result for each item of the request, and changes
// nothing. Items succeed or fail alone.
//
// # Runtime
//
// A Controller makes one decision at a time, on the latest image, and releases
// the results once the records are committed, applied and published. So a
// caller that was told of a change sees it in every later image.
package controller

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Log commits entries, and feeds them back through Controller.Apply.
type Log interface {
	Propose(ctx context.Context, data []byte) (applied bool, err error)
}

// Controller runs decisions against the metadata log. It is also the log's
// state machine. It is safe for concurrent use.
type Controller struct {
	settings func() *config.Settings
	random   io.Reader
	image    atomic.Pointer[metadata.Image]
	// turn admits one decision at a time. It is a channel so that a waiter can give up.
	turn chan struct{}
	// inDoubt says that a batch whose proposal failed may yet be applied. The turn guards it.
	inDoubt bool

	mu      sync.Mutex
	log     Log
	publish func(metadata.Change)
}

// New returns a controller that can follow a log, and decide once started.
func New(settings func() *config.Settings, random io.Reader) *Controller {
	c := &Controller{settings: settings, random: random, turn: make(chan struct{}, 1)}
	c.image.Store(metadata.Empty())
	return c
}

// Start begins taking decisions. From now on publish receives every change, in
// order, before the change's results are released.
func (c *Controller) Start(log Log, publish func(metadata.Change)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log, c.publish = log, publish
}

// Image returns the latest committed image.
func (c *Controller) Image() *metadata.Image { return c.image.Load() }

// Apply folds in a committed batch.
func (c *Controller) Apply(index uint64, data []byte) (applied bool, err error) {
	before := c.Image()
	change, err := before.ApplyBatch(index, data)
	if err != nil || change.Image == before {
		return false, err
	}
	c.mu.Lock()
	publish := c.publish
	c.mu.Unlock()
	if publish != nil {
		publish(change)
	}
	// Stored last, so that no decision rests on a change that is not yet published.
	c.image.Store(change.Image)
	return true, nil
}

// Snapshot encodes the image.
func (c *Controller) Snapshot() ([]byte, error) { return c.Image().EncodeSnapshot() }

// Restore replaces the image. It must come before Start.
func (c *Controller) Restore(snapshot []byte) error {
	image, err := metadata.DecodeSnapshot(snapshot)
	if err == nil {
		c.image.Store(image)
	}
	return err
}

// Genesis returns the snapshot with which a new cluster's log begins.
func Genesis(clusterID string) ([]byte, error) {
	change, err := metadata.Empty().Apply(0, []*metadata.Record{metadata.ClusterRecord(clusterID)})
	if err != nil {
		return nil, err
	}
	return change.Image.EncodeSnapshot()
}

// Run decides a request and commits its records. After an error they may or
// may not be committed.
func Run[R any](ctx context.Context, c *Controller, request Decision[R]) (R, error) {
	var none R
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return none, commitError(ctx.Err())
	}
	c.mu.Lock()
	log := c.log
	c.mu.Unlock()
	// A batch is skipped if one that an earlier caller gave up on got in first.
	for {
		image := c.Image()
		records, result := request.Decide(State{Image: image, Settings: c.settings(), Random: c.random})
		// An answer such as "it has that value already" would be undone by a batch
		// in doubt, so an empty batch goes through the log to settle the matter.
		if len(records) == 0 && !c.inDoubt {
			return result, nil
		}
		data, err := encodeChecked(image, records)
		if err != nil {
			return none, err
		}
		applied, err := log.Propose(ctx, data)
		if err != nil {
			c.inDoubt = c.inDoubt || !wasRefused(err)
			return none, commitError(err)
		}
		if applied {
			c.inDoubt = false
			return result, nil
		}
	}
}

// encodeChecked tries records out first. Once committed, a batch that does not
// apply would stop this start and every later one.
func encodeChecked(image *metadata.Image, records []*metadata.Record) ([]byte, error) {
	if _, err := image.Apply(image.Version+1, records); err != nil {
		return nil, err
	}
	return image.EncodeBatch(records)
}

// wasRefused reports whether a proposal failed before it entered the log.
func wasRefused(err error) bool {
	_, failedSync := errors.AsType[*disk.SyncError](err)
	return disk.IsFull(err) && !failedSync
}

func commitError(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return kafkaerr.New(kerr.RequestTimedOut, "the change was not committed in time, and may still be: %w", err)
	case wasRefused(err):
		return kafkaerr.New(kerr.KafkaStorageError, "the disk is full: %w", err)
	}
	return kafkaerr.New(kerr.KafkaStorageError, "the metadata log cannot be written: %w", err)
}
