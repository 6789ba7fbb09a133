package tier

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

const firstSegment = "/data/orders-0/00000000000000000000.log"

var firstBatch = storage.ReadRequest{Limit: 1, AtLeastOne: true}

func TestOnlyClosedAndStableSegmentsAreUploaded(t *testing.T) {
	withFixture(t, 1000, func(f *fixture) {
		wantUpload := func(want bool) {
			t.Helper()
			if s, err := f.upload(f.log); (s != nil) != want || err != nil {
				f.t.Fatalf("got %+v, %v", s, err)
			}
		}
		wantUpload(false)
		b, err := record.Build([]record.Record{{}}, record.BuildOptions{Producer: &record.Producer{ID: 1, Transactional: true}})
		f.must(err)
		b.SetLeaderEpoch(0)
		f.replicate(f.log, []record.Batch{b})
		f.fill(2, 500)
		wantUpload(false)
		_, err = f.log.AppendMarker(record.Marker{ProducerID: 1}, false, time.Now())
		f.must(err)
		wantUpload(true)
		batches, aborted, err := f.tier.Read(f.t.Context(), f.place, f.chain(), firstBatch, true)
		if f.drain(batches); err != nil || !slices.Equal(aborted, []storage.Aborted{{ProducerID: 1, MarkerOffset: 3}}) {
			f.t.Fatalf("with the marker in a later segment, the aborts are %v, %v", aborted, err)
		}
	})
}

func TestExpiredProducersLeaveTheState(t *testing.T) {
	withFixture(t, 100, func(f *fixture) {
		for id := range int64(3) {
			b, err := record.Build([]record.Record{{}}, record.BuildOptions{Producer: &record.Producer{ID: id}})
			f.must(err)
			_, err = f.log.Append(b, time.Now())
			f.must(err)
			f.uploadAll()
			time.Sleep(f.broker.ProducerIDExpiration * 2 / 3)
		}
		state, err := f.tier.State(f.t.Context(), f.place, f.chain().Last())
		f.must(err)
		f.must(f.log.Restore(2, 0, state))
		if got := f.log.Producers(); len(got) != 1 || got[0].ID != 1 {
			f.t.Fatalf("the producers are %+v", got)
		}
	})
}

// beforePut runs something between the check of a segment and its upload.
type beforePut struct {
	objects.Store
	run func(body *io.SectionReader)
}

func (s beforePut) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	s.run(io.NewSectionReader(body, 0, size))
	return s.Store.Put(ctx, name, body, size)
}

func TestAStoreMayReadAnyRangeOfAnUpload(t *testing.T) {
	withFixture(t, 1000, func(f *fixture) {
		f.fill(4, 200)
		f.tier.cfg.Store = beforePut{f.store, func(body *io.SectionReader) {
			if want := f.local(0, 3); len(f.store.Names()) == 0 {
				f.must(iotest.TestReader(body, want))
			}
		}}
		if s, err := f.upload(f.log); s == nil {
			f.t.Fatal("nothing was uploaded:", err)
		}
	})
}

func TestLocalDamageIsReportedAndNeverUploaded(t *testing.T) {
	for _, late := range []bool{false, true} {
		withFixture(t, 1000, func(f *fixture) {
			f.fill(10, 200)
			flip := func(*io.SectionReader) { f.must(f.disk.FlipBit(firstSegment, 400, 0)) }
			if late {
				f.tier.cfg.Store = beforePut{f.store, flip}
			} else {
				flip(nil)
			}
			s, err := f.upload(f.log)
			if offset, _ := f.log.Damage(); s != nil || err == nil || offset != 1 || len(f.store.Names()) > 0 {
				f.t.Fatalf("got %+v, %v, with damage at %d and the objects %v", s, err, offset, f.store.Names())
			}
		})
	}
}

func TestAFaultOfTheStoreIsRetriableAndBrieflyRemembered(t *testing.T) {
	flip := func(data []byte) []byte { data[len(data)/2] ^= 1; return data }
	for name, fault := range map[string]struct {
		suffix string
		change func([]byte) []byte
	}{
		"a flipped bit":      {LogSuffix, flip},
		"a flipped epoch":    {LogSuffix, func(data []byte) []byte { data[15] ^= 1; return data }},
		"a short object":     {LogSuffix, func(data []byte) []byte { return data[:100] }},
		"a missing object":   {LogSuffix, func([]byte) []byte { return nil }},
		"a damaged manifest": {ManifestSuffix, flip},
		"a missing manifest": {ManifestSuffix, func([]byte) []byte { return nil }},
	} {
		withFixture(t, 1000, func(f *fixture) {
			f.fill(4, 200)
			f.uploadAll()
			object := f.place.name(f.chain().Last(), fault.suffix)
			sound := f.store.Bytes(object)
			f.store.Set(object, fault.change(slices.Clone(sound)))
			for range 5 {
				if _, _, err := f.tier.Read(f.t.Context(), f.place, f.chain(), firstBatch, false); !errors.Is(err, kerr.KafkaStorageError) {
					f.t.Fatalf("%s: %v", name, err)
				}
			}
			if gets := f.store.Calls().Gets; gets > 2 {
				f.t.Errorf("%s: %d requests", name, gets)
			}
			if err := f.tier.Check(f.t.Context(), f.place, f.chain().Last()); (err == nil) != (len(f.store.Bytes(object)) == len(sound)) ||
				errors.Is(err, fs.ErrNotExist) != (f.store.Bytes(object) == nil) {
				f.t.Errorf("%s: the check gave %v", name, err)
			}
			f.fill(3, 200)
			f.uploadAll()
			f.store.Set(object, sound)
			time.Sleep(2 * failureLife)
			f.consume(0, 6, 500)
		})
	}
}

func TestAHungStoreHoldsNobodyUp(t *testing.T) {
	withFixture(t, 1000, func(f *fixture) {
		f.fill(4, 200)
		f.uploadAll()
		f.store.SetFaults(objectstest.Faults{Hang: true})
		woken := make(chan struct{}, 20)
		for range cap(woken) {
			if _, _, err := f.tier.TryRead(f.place, f.chain(), firstBatch, false, func() { woken <- struct{}{} }); !errors.Is(err, ErrLoading) {
				f.t.Fatal(err)
			}
		}
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
		defer cancel()
		if _, err := f.tier.FindByTime(ctx, f.place, f.chain(), 0); !errors.Is(err, kerr.RequestTimedOut) || len(woken) > 0 {
			f.t.Fatalf("got %v, with %d woken", err, len(woken))
		}
		f.tier.Close()
		if synctest.Wait(); len(woken) != cap(woken) || f.store.Calls().Gets > 1 {
			f.t.Fatalf("%d were woken, after %d requests", len(woken), f.store.Calls().Gets)
		}
	})
}
