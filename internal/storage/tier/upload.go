package tier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/tierpb"
)

// Upload copies a log from an offset to the end of the closed segment that holds
// it, if that is not above limit, and otherwise returns nil. limit must not be
// above the last stable offset. previous is the segment that ends at from, if any.
// Damage fails the upload, and shows in the log's Damage.
func (t *Tier) Upload(ctx context.Context, p Place, log *storage.Log, from, limit int64, previous *metadata.TieredSegment,
	leaderEpoch int32, version uint64,
) (*metadata.TieredSegment, error) {
	s := &metadata.TieredSegment{Base: from, MaxTimestamp: record.NoTimestamp, LeaderEpoch: leaderEpoch, Version: version}
	x := indexer{s, &tierpb.Manifest{Format: manifestFormat, BlockBytes: t.blockBytes}}
	export, err := log.Export(ctx, storage.ExportRequest{
		From: from, Limit: limit, IdleSince: time.Now().Add(-t.cfg.Settings().ProducerIDExpiration), Batch: x.batch, Bytes: x.bytes,
		Before: func() (storage.State, bool, error) { return t.stateAt(ctx, p, previous, from) },
	})
	if export == nil {
		return nil, err
	}
	defer export.Span.Close()
	if s.ID, err = metadata.NewID(t.cfg.Random); err != nil {
		return nil, err
	}
	encoded, err := x.finish(export)
	if err != nil {
		return nil, err
	}
	if err := t.copying.wait(ctx, s.Size+s.ManifestSize, func() int64 { return t.cfg.Settings().Tier.CopyBytesPerSecond }); err != nil {
		return nil, err
	}
	if err := t.put(ctx, p, s, &body{log: log, span: export.Span, manifest: x.manifest}, encoded); err != nil {
		return nil, err
	}
	t.metrics.uploads.Inc()
	t.metrics.uploadedBytes.Add(float64(s.Size + s.ManifestSize))
	return s, nil
}

func (t *Tier) put(ctx context.Context, p Place, s *metadata.TieredSegment, batches *body, encoded []byte) error {
	logName, manifestName := p.name(s, LogSuffix), p.name(s, ManifestSuffix)
	if err := t.cfg.Store.Put(ctx, logName, batches, s.Size); err != nil {
		return t.failed(ctx, "upload", logName, err)
	}
	err := t.cfg.Store.Put(ctx, manifestName, bytes.NewReader(encoded), s.ManifestSize)
	if err != nil {
		// Retries would pile these up until one succeeds. If this fails too, they are collected then.
		_ = t.cfg.Store.Delete(ctx, logName, manifestName)
	}
	return t.failed(ctx, "upload", manifestName, err)
}

// stateAt does without a manifest that is lost for good, which would otherwise stop all later uploads.
func (t *Tier) stateAt(ctx context.Context, p Place, previous *metadata.TieredSegment, offset int64) (_ storage.State, known bool, _ error) {
	if previous == nil || previous.Next != offset {
		return storage.State{}, false, nil
	}
	state, err := t.State(ctx, p, previous)
	// A broken connection can look like a short object, so the store is asked for its size.
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = cmp.Or(t.checkObject(ctx, p.name(previous, ManifestSuffix), previous.ManifestSize), err)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) || errors.Is(err, objects.ErrDamaged) {
		t.cfg.Logger.Error("a manifest in the tier is missing or damaged; uploads go on with the producers that the local log knows", "err", err)
		return storage.State{}, false, nil
	}
	return state, true, err
}

// indexer describes a segment as its batches go by.
type indexer struct {
	segment  *metadata.TieredSegment
	manifest *tierpb.Manifest
}

func (x indexer) batch(h record.Batch) {
	s, m := x.segment, x.manifest
	if n := len(s.Epochs); n == 0 || s.Epochs[n-1].Epoch != h.LeaderEpoch() {
		s.Epochs = append(s.Epochs, metadata.EpochStart{Epoch: h.LeaderEpoch(), Offset: max(h.BaseOffset(), s.Base)})
	}
	if n := len(m.StretchPositions); n == 0 || m.StretchPositions[n-1]/m.BlockBytes != s.Size/m.BlockBytes {
		m.StretchOffsets, m.StretchPositions = append(m.StretchOffsets, h.BaseOffset()), append(m.StretchPositions, s.Size)
		m.StretchTimestamps = append(m.StretchTimestamps, record.NoTimestamp)
	}
	latest := &m.StretchTimestamps[len(m.StretchTimestamps)-1]
	*latest = max(*latest, storage.LatestIn(h))
	s.MaxTimestamp = max(s.MaxTimestamp, *latest)
}

func (x indexer) bytes(data []byte) {
	for s, m := x.segment, x.manifest; len(data) > 0; {
		filled := s.Size % m.BlockBytes
		if filled == 0 {
			m.BlockChecksums = append(m.BlockChecksums, 0)
		}
		n, sum := min(int64(len(data)), m.BlockBytes-filled), &m.BlockChecksums[len(m.BlockChecksums)-1]
		*sum, s.Size, data = crc32.Update(*sum, castagnoli, data[:n]), s.Size+n, data[n:]
	}
}

// finish completes the segment, and returns its encoded manifest.
func (x indexer) finish(export *storage.Export) (encoded []byte, err error) {
	s, m := x.segment, x.manifest
	s.Next, s.WrittenMs = export.Next, export.WrittenMs
	m.Topic, m.TopicId, m.Partition, m.SegmentId = export.Partition.Topic, export.Partition.TopicID[:], export.Partition.Partition, s.ID[:]
	m.BaseOffset, m.NextOffset, m.SizeBytes, m.MaxTimestamp, m.WrittenMs = s.Base, s.Next, s.Size, s.MaxTimestamp, s.WrittenMs
	m.LeaderEpoch, m.MetadataVersion = s.LeaderEpoch, s.Version
	for _, e := range s.Epochs {
		m.Epochs = append(m.Epochs, &tierpb.Epoch{Epoch: e.Epoch, StartOffset: e.Offset})
	}
	for _, a := range export.Aborted {
		m.AbortedProducers = append(m.AbortedProducers, a.ProducerID)
		m.AbortedFirstOffsets = append(m.AbortedFirstOffsets, a.FirstOffset)
		m.AbortedMarkerOffsets = append(m.AbortedMarkerOffsets, a.MarkerOffset)
	}
	if m.State, err = export.State.MarshalBinary(); err != nil {
		return nil, err
	}
	encoded, err = encodeManifest(m)
	s.ManifestSize = int64(len(encoded))
	return encoded, err
}
