// Package importer turns the log directories of a stopped Apache Kafka node into
// the data directory of a Klamm cluster of one.
//
// # Contract
//
//   - The sources are seen only through fs.FS, so nothing here can change them.
//   - Check reads every batch and writes nothing. It names all that cannot be
//     carried at once, and nothing is left out unless Config says so or a note tells of it.
//   - Batches are stored as a follower stores its leader's, so indexes, epochs, producers
//     and transactions come from the code that keeps them for any other log. Where
//     Kafka's compaction left offsets without a batch, empty batches cover them.
//   - The destination is marked as unfinished before all else, and gets its identity last.
//     In between no node starts on it, and an import of the same sources goes on where its logs end.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/metadata"
)

// parallelLogs keeps a drive busy while other logs wait for a sync.
const parallelLogs = 4

// Source is one of the node's log.dirs, or its metadata.log.dir.
type Source struct {
	kafkalog.Dir
	// InUse reports whether a process holds the directory's lock.
	InUse func() (bool, error)
}

// Config describes an import.
type Config struct {
	Sources []Source
	// FS holds DataDir, the destination.
	FS      disk.FS
	DataDir string
	// Keys encrypts the destination, unless it is nil.
	Keys *crypt.Ring
	// Retention is from Kafka's server.properties. If it is nil, no default of Klamm lets a record expire.
	Retention *config.Retention
	// SkipTopics are left out, and SkipSettings are dropped from whatever has them.
	SkipTopics, SkipSettings []string
	Random                   io.Reader
	// Progress is told how many bytes Check or Copy is through, by one goroutine at a time.
	Progress func(done, total int64)
}

// Plan is an import that has passed its checks.
type Plan struct {
	NodeID int32
	// Image is the metadata of the new cluster.
	Image *metadata.Image
	// Bytes is the size of the batches to copy.
	Bytes int64
	// Resumes is set if the destination holds part of this import.
	Resumes bool
	// Defaults lists the keys that the import adds to the cluster's settings, for Config.Retention or for want of it.
	Defaults []string
	// Notes tell what is passed over or changed.
	Notes []string

	cfg         Config
	settings    *config.Settings
	partitions  []*partition
	fingerprint string
	refusals    []Refusal
}

// Refusal is something that cannot be carried.
type Refusal struct {
	// Setting, or else Topic, is what could be skipped to get past it. Both may be empty.
	Topic, Setting string
	Reason         string
}

// RefusedError lists all that cannot be carried.
type RefusedError struct{ Refusals []Refusal }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("%d refused, of which the first is: %s", len(e.Refusals), e.Refusals[0].Reason)
}

// Check reads the sources whole, and looks at the destination.
func Check(ctx context.Context, cfg Config) (*Plan, error) {
	p := &Plan{cfg: cfg}
	// A mistake in the destination should not have to wait until the sources are read.
	begun, err := p.findBegun()
	if err != nil {
		return nil, err
	}
	source, err := p.survey(ctx)
	if err != nil {
		return nil, err
	}
	if p.fingerprint = p.fingerprintOf(source); begun != "" && begun != p.fingerprint {
		return nil, fmt.Errorf("%s holds part of another import: the source has changed since, or the topics or the encryption differ; delete it and start over", cfg.DataDir)
	}
	p.Resumes = begun != ""
	if err := p.checkLogs(ctx); err != nil {
		return nil, err
	}
	if len(p.refusals) > 0 {
		return nil, &RefusedError{p.refusals}
	}
	return p, p.checkSpace()
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) refusef(what Refusal, format string, args ...any) {
	what.Reason = fmt.Sprintf(format, args...)
	p.refusals = append(p.refusals, what)
}

// eachPartition runs a few jobs at a time, and ends them all at the first error. A job reports each step that it takes.
func (p *Plan) eachPartition(ctx context.Context, total int64, job func(i int, advance func(bytes int64) error) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var mu sync.Mutex
	var done int64
	advance := func(bytes int64) error {
		mu.Lock()
		defer mu.Unlock()
		done += bytes
		p.cfg.Progress(min(done, total), total)
		return context.Cause(ctx)
	}
	indexes := make(chan int)
	var workers sync.WaitGroup
	for range parallelLogs {
		workers.Go(func() {
			for i := range indexes {
				if ctx.Err() != nil {
					continue
				}
				if err := job(i, advance); err != nil {
					cancel(err)
				}
			}
		})
	}
	for i := range p.partitions {
		indexes <- i
	}
	close(indexes)
	workers.Wait()
	return context.Cause(ctx)
}

func (p *Plan) checkStopped() error {
	var faults []error
	for _, s := range p.cfg.Sources {
		if inUse, err := s.InUse(); err != nil {
			faults = append(faults, fmt.Errorf("cannot tell whether Kafka is running on %s: %w", s.Path, err))
		} else if inUse {
			faults = append(faults, fmt.Errorf("a Kafka node is running on %s: stop it first", s.Path))
		}
	}
	return errors.Join(faults...)
}
