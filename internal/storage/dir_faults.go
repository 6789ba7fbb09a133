package storage

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Err returns why the directory is offline, or nil.
func (d *Dir) Err() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fault takes note of a failed write or sync and returns the error for the
// client. It calls no Log, so a Log may call it under its lock.
func (d *Dir) fault(err error) error {
	_, failedSync := errors.AsType[*disk.SyncError](err)
	switch {
	case err == nil || errors.Is(err, kerr.KafkaStorageError):
		return err
	case disk.IsOutOfFiles(err): // Even for a sync, which then never began.
		return kafkaerr.New(kerr.KafkaStorageError, "the broker has reached its limit of open files: %w", err)
	case failedSync:
	case disk.IsFull(err):
		d.noteFull(err)
		return kafkaerr.New(kerr.KafkaStorageError, "the disk is full: %w", err)
	}
	d.fail(err)
	return d.Err()
}

// fail takes the directory offline.
func (d *Dir) fail(err error) {
	offline := kafkaerr.New(kerr.KafkaStorageError, "the data directory is offline: %w", err)
	if d.failure.CompareAndSwap(nil, &offline) {
		d.logger.Error("the data directory is offline; mend the disk and restart the node", "dir", d.path, "err", err)
		close(d.failed)
		d.set.noteFailure()
		d.syncs.submit(func() {
			for _, l := range d.allLogs() {
				l.notify()
			}
		})
	}
}

// isShortOfSpace reports whether the disk is full or nearly so, whether or not a write has found out.
func (d *Dir) isShortOfSpace() bool {
	if d.isFull() {
		return true
	}
	usage, err := d.Usage()
	return err == nil && usage.FreeBytes < usage.TotalBytes/100+minFreeBytes
}

func (d *Dir) isFull() bool {
	at := d.fullAt.Load()
	return at != nil && time.Since(*at) < fullNotice
}

func (d *Dir) noteFull(err error) {
	d.metrics.refusedFull.Inc()
	if !d.isFull() {
		d.fullAt.Store(new(time.Now()))
		d.logger.Error("the disk is full; writes are refused until there is space", "dir", d.path, "err", err)
		d.trash.empty()
	}
}
