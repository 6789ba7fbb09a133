package importer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// Beside the batches, space goes to the metadata log with its reserve, to each partition's small files, and to indexes.
	fixedBytes, partitionBytes, bytesPerIndexByte = 16 << 20, 32 << 10, 50
	maxOpenFiles                                  = 64
)

// findBegun returns the fingerprint of the import that the destination holds part of, or "" if it is empty.
func (p *Plan) findBegun() (string, error) { return storage.FindImport(p.cfg.FS, p.cfg.DataDir) }

func (p *Plan) checkSpace() error {
	need := fixedBytes + p.Bytes + p.Bytes/bytesPerIndexByte
	for _, part := range p.partitions {
		if part.end > 0 {
			need += partitionBytes
		}
		// What cannot be looked at counts as not yet copied.
		dir := filepath.Join(p.cfg.DataDir, part.id.String())
		entries, _ := p.cfg.FS.ReadDir(dir)
		for _, e := range entries {
			if info, err := p.cfg.FS.Stat(filepath.Join(dir, e.Name)); err == nil {
				need -= info.Size
			}
		}
	}
	for dir := p.cfg.DataDir; ; dir = filepath.Dir(dir) {
		switch usage, err := p.cfg.FS.Usage(dir); {
		case errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir):
		case err == nil && usage.FreeBytes < need:
			return fmt.Errorf("the import needs %d MiB more in %s, whose volume has %d MiB free", need>>20+1, p.cfg.DataDir, usage.FreeBytes>>20)
		default:
			return err
		}
	}
}

// Copy carries the plan out. After an error, a new plan for the same sources goes on from where this one stopped.
func (p *Plan) Copy(ctx context.Context) error {
	fsys, path := p.cfg.FS, p.cfg.DataDir
	var encrypting *crypt.FS
	if p.cfg.Keys != nil {
		encrypting = crypt.New(fsys, p.cfg.Keys, storage.IsPlainFile)
		fsys = encrypting
	}
	dir, err := storage.OpenImport(storage.Config{
		FS: fsys, Path: path, MaxOpenFiles: maxOpenFiles, Settings: p.settings.Broker, Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	}, p.fingerprint)
	if err != nil {
		return err
	}
	defer dir.Abandon()
	if encrypting != nil {
		if _, err := encrypting.Adopt(path, p.cfg.Keys); err != nil {
			return err
		}
	}
	if err := p.copyLogs(ctx, dir); err != nil {
		return err
	}
	if err := p.checkUnchanged(ctx); err != nil {
		return err
	}
	identity := storage.Identity{ClusterID: p.Image.ClusterID, NodeID: p.NodeID, Encrypted: encrypting != nil}
	if identity.DirectoryID, err = metadata.NewID(p.cfg.Random); err != nil {
		return err
	}
	snapshot, err := p.Image.EncodeSnapshot()
	if err != nil {
		return err
	}
	if err := quorum.Found(quorum.Config{
		FS: fsys, Dir: filepath.Join(path, metadata.LogName), Random: p.cfg.Random,
		Self:    quorum.Member{NodeID: p.NodeID, DirectoryID: identity.DirectoryID, MaxLevel: int16(metadata.MaxLevel)},
		Genesis: func() (string, []byte, error) { return identity.ClusterID, snapshot, nil },
	}); err != nil {
		return fmt.Errorf("writing the metadata log: %w", err)
	}
	return dir.FinishImport(identity, p.fingerprint)
}

func (p *Plan) copyLogs(ctx context.Context, dir *storage.Dir) error {
	specs := make([]storage.Spec, len(p.partitions))
	for i, part := range p.partitions {
		settings := *p.settings.Topic(p.Image.TopicByID(part.id.TopicID).Configs)
		settings.Preallocate, settings.FlushMessages = false, math.MaxInt64
		if settings.Compact && !settings.Delete {
			settings.SegmentAge = config.Forever // Or the segments that Kafka's cleaner has joined would fall apart again.
		}
		specs[i] = storage.Spec{ID: part.id, Settings: &settings, LeaderEpoch: part.epoch, Notify: func() {}}
	}
	logs, err := dir.Recover(ctx, p.Image.Version, specs, p.Image)
	if err != nil {
		return err
	}
	return p.eachPartition(ctx, p.Bytes, func(i int, advance func(int64) error) error {
		c := copier{partition: p.partitions[i], to: logs[i], advance: advance, producerLife: p.settings.Broker().ProducerIDExpiration}
		if err := c.run(); err != nil {
			return fmt.Errorf("copying %s: %w", c.id, err)
		}
		return nil
	})
}

// checkUnchanged notices a Kafka that was started during the import, which holds no lock against it.
func (p *Plan) checkUnchanged(ctx context.Context) error {
	again := &Plan{cfg: p.cfg}
	source, err := again.survey(ctx)
	if err == nil && again.fingerprintOf(source) != p.fingerprint {
		return fmt.Errorf("the source changed during the import: delete %s and start over", p.cfg.DataDir)
	}
	return err
}
