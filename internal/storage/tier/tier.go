package tier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

const (
	// blockBytes is what one checksum covers, and about what one index entry does.
	blockBytes = 32 << 10
	// maxChunkBytes is about what one request fetches, unless the cache has room for fewer than minChunks.
	maxChunkBytes = 4 << 20
	minChunks     = 16
	// warnEvery spaces the log's lines about failed reads.
	warnEvery = 10 * time.Second
)

// ErrLoading means that a read needs bytes that are on their way from the store.
var ErrLoading = errors.New("the records are being loaded from the tier")

// Config is what New needs. Metrics may be nil.
type Config struct {
	Store    objects.Store
	Settings func() *config.Broker
	// Random must be safe for concurrent use.
	Random  io.Reader
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Place says whose objects are meant.
type Place struct {
	TierID    metadata.ID
	Partition metadata.PartitionKey
}

func (p Place) name(s *metadata.TieredSegment, suffix string) string {
	return ObjectName(p.TierID, p.Partition, s) + suffix
}

// Tier is a node's way to its object store.
type Tier struct {
	cfg                    Config
	blockBytes, chunkBytes int64
	cache                  *cache
	metrics                metrics
	copying, fetching      pace

	mu       sync.Mutex
	warnedAt time.Time
}

// New makes no request of the store.
func New(cfg Config) *Tier {
	limit := cfg.Settings().Tier.CacheBytes
	t := &Tier{cfg: cfg, blockBytes: blockBytes, chunkBytes: maxChunkBytes}
	for t.chunkBytes > blockBytes && t.chunkBytes > limit/minChunks {
		t.chunkBytes /= 2
	}
	t.cache = newCache(limit, func() int { return cfg.Settings().Tier.Reads }, t.load)
	t.metrics = newMetrics(cfg.Metrics, t.cache)
	return t
}

// Close ends the loads, and wakes their readers. Open spans stay valid.
func (t *Tier) Close() { t.cache.close() }

// Check returns nil if the store has both of a segment's objects, at their full sizes.
func (t *Tier) Check(ctx context.Context, p Place, s *metadata.TieredSegment) error {
	if err := t.checkObject(ctx, p.name(s, LogSuffix), s.Size); err != nil {
		return err
	}
	return t.checkObject(ctx, p.name(s, ManifestSuffix), s.ManifestSize)
}

func (t *Tier) checkObject(ctx context.Context, name string, want int64) error {
	size, err := t.cfg.Store.Stat(ctx, name)
	if err == nil && size != want {
		err = fmt.Errorf("%w: it has %d bytes instead of %d", errDamaged, size, want)
	}
	return t.failed(ctx, "check", name, err)
}

// State returns the producers and open transactions at a segment's end.
func (t *Tier) State(ctx context.Context, p Place, s *metadata.TieredSegment) (state storage.State, err error) {
	err = t.inspect(ctx, p, s, func(c *cursor) (err error) {
		state, err = storage.ParseState(c.GetState())
		return err
	})
	return state, err
}

// failed counts an error of the store, if any, and gives it a code that clients retry.
func (t *Tier) failed(ctx context.Context, operation, name string, err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		t.metrics.errors.WithLabelValues(operation).Inc()
	}
	return kafkaerr.New(kerr.KafkaStorageError, "the %s of object %s in the tier failed: %w", operation, name, err)
}

// warn logs a failed load, of which a client learns only the code.
func (t *Tier) warn(err error) {
	t.mu.Lock()
	due := time.Since(t.warnedAt) >= warnEvery
	if due {
		t.warnedAt = time.Now()
	}
	t.mu.Unlock()
	if due {
		t.cfg.Logger.Warn("the tier cannot be read; readers will retry", "err", err)
	}
}

// await repeats an attempt each time it is woken, until it gives something other than ErrLoading.
func await(ctx context.Context, attempt func(wake func()) error) error {
	woken := make(chan struct{}, 1)
	wake := func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
	for {
		if err := attempt(wake); !errors.Is(err, ErrLoading) {
			return err
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return kafkaerr.New(kerr.RequestTimedOut, "the tier did not answer in time: %w", ctx.Err())
		}
	}
}
