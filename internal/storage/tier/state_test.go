package tier

import (
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

func (f *fixture) extend(batches ...record.Batch) {
	offset := f.log.Offsets().End
	for _, b := range batches {
		b.SetBaseOffset(offset)
		b.SetLeaderEpoch(0)
		offset = b.NextOffset()
	}
	f.replicate(f.log, batches)
}

func (f *fixture) begin(sequence int32) record.Batch {
	b, err := record.Build([]record.Record{{}}, record.BuildOptions{Producer: &record.Producer{ID: 1, BaseSequence: sequence, Transactional: true}})
	f.must(err)
	return b
}

func (f *fixture) closeSegment() {
	all := f.log.Outlines(f.log.Offsets().Start)
	f.must(f.log.CloseSegment(all[len(all)-1].Base, time.Now()))
}

func TestOneReadListsABoundedNumberOfAbortedTransactions(t *testing.T) {
	withFixture(t, 1<<30, func(f *fixture) {
		const count = maxAborted + 5
		var batches []record.Batch
		for i := range int64(count) {
			batches = append(batches, f.begin(int32(i)), record.Marker{ProducerID: 1}.Batch(0))
		}
		f.extend(batches...)
		f.closeSegment()
		f.restart(1<<30, blockBytes, maxChunkBytes)
		f.uploadAll()
		listed := 0
		for req := (storage.ReadRequest{Limit: 2 * count, MaxBytes: 1 << 30}); req.Offset < req.Limit; {
			read, aborted, err := f.tier.Read(f.t.Context(), f.place, f.chain(), req, true)
			f.must(err)
			if read.Span.Close(); len(aborted) > maxAborted || read.Next == req.Offset {
				f.t.Fatalf("the read from %d to %d lists %d", req.Offset, read.Next, len(aborted))
			}
			listed, req.Offset = listed+len(aborted), read.Next
		}
		if listed != count {
			f.t.Errorf("%d of %d were listed", listed, count)
		}
	})
}

func TestATransactionThatARestartedLogForgotDoesNotStayOpenInTheTier(t *testing.T) {
	withFixture(t, 1<<20, func(f *fixture) {
		f.extend(f.begin(0))
		f.closeSegment()
		f.extend(record.Marker{ProducerID: 1}.Batch(0))
		f.uploadAll()
		// An unclean election loses the marker.
		f.must(f.log.Restore(f.chain().End(), 0, storage.State{}))
		f.log.BeginEpoch(1)
		f.fill(1, 1)
		f.closeSegment()
		f.uploadAll()

		last := f.chain().Last()
		state, err := f.tier.State(f.t.Context(), f.place, last)
		f.must(err)
		replica := f.newLog("copy", metadata.ID{3}, 1<<20)
		f.must(replica.Restore(last.Next, 1, state))
		replica.BeginEpoch(2)
		f.log = replica
		f.fill(1, 1)
		if stable := replica.LastStable(3); last.Next != 2 || stable != 3 {
			f.t.Errorf("a replica restored at %d is stable up to %d of 3", last.Next, stable)
		}
	})
}

func TestUploadsGoOnAfterAManifestIsCutShortOrDoesNotDecrypt(t *testing.T) {
	cut := func(data []byte) []byte { return data[:len(data)-1] }
	flip := func(data []byte) []byte { return append(cut(data), ^data[len(data)-1]) }
	for name, c := range map[string]struct {
		suffix string
		spoil  func([]byte) []byte
	}{"plain, short": {"", cut}, "encrypted, short": {objects.EncryptedSuffix, cut}, "encrypted, changed": {objects.EncryptedSuffix, flip}} {
		withFixture(t, 1<<20, func(f *fixture) {
			if keys := crypttest.Ring("key"); c.suffix != "" {
				f.tier.cfg.Store = objects.Encrypt(f.store, func() *crypt.Ring { return keys })
			}
			for range 2 {
				f.fill(1, 1)
				f.closeSegment()
			}
			first, err := f.upload(f.log)
			f.must(err)
			object := f.place.name(first, ManifestSuffix) + c.suffix
			f.store.Set(object, c.spoil(f.store.Bytes(object)))
			if next, err := f.upload(f.log); next == nil {
				f.t.Errorf("%s: %v", name, err)
			}
		})
	}
}
