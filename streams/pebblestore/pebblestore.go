// Package pebblestore keeps a stream application's state on disk, in Pebble, so
// that it may be larger than memory and need not be restored after a restart.
//
//	app, err := streams.New(topology, streams.Config{
//		ID:      "wordcount",
//		Brokers: []string{"localhost:9092"},
//		Storage: pebblestore.New("/var/lib/streams"),
//	})
//
// # Contract
//
// The directory is a copy of what the changelog topics have committed. After a
// crash or a power cut it lacks about the last second, which is read from them
// again. It may be deleted while the application is stopped, at the price of a
// full restore. It also holds the instance's identity, so never start two
// instances from copies of one directory.
//
// Memory does not grow with the state: it is the cache, and about 12 MiB of write buffers.
package pebblestore

import (
	"fmt"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/state"
)

const defaultCacheBytes = 24 << 20

// Option changes a default of New.
type Option func(*settings)

type settings struct {
	fs         vfs.FS
	cacheBytes int64
}

// WithCacheBytes sets the memory that all stores of an instance share for what
// they have read lately. The default is 24 MiB. Half of it holds single entries,
// at about 130 bytes more than their keys and values, and half holds blocks of files.
func WithCacheBytes(n int64) Option { return func(s *settings) { s.cacheBytes = n } }

// New returns storage in dir. An application makes a directory there that is named
// as its ID, and locks it while it runs. So applications may share a dir, but
// each instance of one application needs its own.
func New(dir string, opts ...Option) streams.Storage {
	s := settings{fs: vfs.Default, cacheBytes: defaultCacheBytes}
	for _, opt := range opts {
		opt(&s)
	}
	return state.NewStorage(func(app string) (state.DB, error) {
		switch {
		case dir == "":
			return nil, fmt.Errorf("pebblestore: application %s needs a directory for its state", app)
		case s.cacheBytes < 0:
			return nil, fmt.Errorf("pebblestore: the cache cannot have %d bytes", s.cacheBytes)
		case !filepath.IsLocal(app) || filepath.Base(app) != app || app == ".":
			return nil, fmt.Errorf("pebblestore: the application id %q cannot name a directory", app)
		}
		d, err := open(filepath.Join(dir, app), s)
		if err != nil {
			return nil, err
		}
		return d, nil
	})
}
