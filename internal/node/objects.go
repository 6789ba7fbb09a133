package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

// BucketOpener returns the store of an s3:// tier.
type BucketOpener func(context.Context, config.TierSettings) (objects.Store, error)

// OpenStore returns the store that klamm.tier.url names, without encryption. It makes no request of it.
func OpenStore(ctx context.Context, tier config.TierSettings, fsys disk.FS, openBucket BucketOpener) (objects.Store, error) {
	switch {
	case tier.Dir != "":
		return objects.NewDir(fsys, tier.Dir), nil
	case openBucket == nil:
		return nil, errors.New("this program has no S3 client; use a file:// URL, or the klamm command")
	}
	return openBucket(ctx, tier)
}

// openObjects lets a node start while its store is down.
func (n *Node) openObjects(ctx context.Context) (err error) {
	if n.broker().Tier.URL == "" {
		return nil
	}
	var ring func() *crypt.Ring
	store, fsys := n.cfg.Objects, n.cfg.FS
	if n.keys != nil {
		ring, fsys = n.keys.fs.Ring, n.keys.fs.FS
	}
	if store == nil {
		if store, err = OpenStore(ctx, n.broker().Tier, fsys, n.cfg.OpenBucket); err != nil {
			return fmt.Errorf("klamm.tier.url: %w", err)
		}
	}
	n.objects = objects.Encrypt(store, ring)
	return nil
}
