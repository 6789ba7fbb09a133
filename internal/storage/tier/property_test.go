package tier

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	lastTimestamp = 300
	// Producers 0 to 4 take turns, and those from firstTransactional on use transactions.
	producerCount, firstTransactional = 5, 2
)

// history returns batches in order, of several epochs and producers, with every transaction ended.
func history(f *fixture, random *rand.Rand) (batches []record.Batch) {
	var offset int64
	var epoch int32
	add := func(b record.Batch) {
		b.SetBaseOffset(offset)
		b.SetLeaderEpoch(epoch)
		batches, offset = append(batches, b), b.NextOffset()
	}
	var sequences [producerCount]int32
	for range 150 {
		id := random.Int64N(producerCount+1) - 1
		switch roll := random.IntN(20); {
		case roll == 0:
			epoch++
		case roll < 3:
			for range 1 + random.IntN(6) {
				add(record.Placeholder(offset, offset+1+random.Int64N(3), epoch))
			}
		case roll < 11 && id >= firstTransactional:
			add(record.Marker{ProducerID: id, Commit: random.IntN(2) == 0}.Batch(random.Int64N(lastTimestamp)))
		default:
			records := make([]record.Record, 1+random.IntN(4))
			for i := range records {
				records[i] = record.Record{Timestamp: random.Int64N(lastTimestamp), Value: make([]byte, random.IntN(1<<random.IntN(12)))}
			}
			var options record.BuildOptions
			if id >= 0 {
				options.Producer = &record.Producer{ID: id, BaseSequence: sequences[id], Transactional: id >= firstTransactional}
				sequences[id] += int32(len(records))
			}
			b, err := record.Build(records, options)
			f.must(err)
			add(b)
		}
	}
	for id := int64(firstTransactional); id < producerCount; id++ {
		add(record.Marker{ProducerID: id}.Batch(0))
	}
	return batches
}

func (f *fixture) replicate(log *storage.Log, batches []record.Batch) {
	f.t.Helper()
	_, err := log.AppendReplicated(slices.Concat(batches...), math.MaxInt32, time.Now())
	f.must(err)
}

func TestTheTierAnswersAsTheLogDid(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			withFixture(t, 200+random.Int64N(8000), func(f *fixture) {
				batches := history(f, random)
				// The leaders roll at different offsets, and take turns.
				leaders := []*storage.Log{f.log, f.newLog("other", metadata.ID{3}, 200+random.Int64N(8000))}
				for _, log := range leaders {
					f.replicate(log, batches)
				}
				raiseStart := func(start int64) {
					f.apply(metadata.ChainRecord(f.place.Partition, start))
					f.must(f.log.MoveStart(start))
				}
				if seed%3 == 0 {
					raiseStart(random.Int64N(10))
				}
				for more := true; more; {
					f.restart(1<<20, 16<<random.IntN(7), 1024)
					s, err := f.upload(leaders[random.IntN(2)])
					f.must(err)
					if more = s != nil; more {
						f.checkObjects(s)
					}
				}
				f.restart(1<<(8+random.IntN(12)), 256, 16<<random.IntN(9))
				if seed%3 != 0 {
					f.checkRestore(random, batches)
				}
				for range 3 {
					f.checkReads(random)
					f.checkLookups(random)
					raiseStart(f.chain().Start() + random.Int64N(f.chain().End()-f.chain().Start()))
				}
				synctest.Wait()
				if _, held := f.cached(); held != 0 {
					t.Errorf("%d bytes are still held", held)
				}
			})
		})
	}
}

func (f *fixture) checkObjects(s *metadata.TieredSegment) {
	f.must(f.tier.Check(f.t.Context(), f.place, s))
	if !bytes.Equal(f.store.Bytes(f.place.name(s, LogSuffix)), f.local(s.Base, s.Next)) {
		f.t.Fatalf("the object of %+v is not the log's bytes", s)
	}
	for offset := s.Base; offset < s.Next; offset++ {
		if got, want := f.chain().EpochAt(offset), f.log.EpochAt(offset); got != want {
			f.t.Fatalf("offset %d has epoch %d, want %d", offset, got, want)
		}
	}
}

func (f *fixture) checkReads(random *rand.Rand) {
	chain := f.chain()
	f.consume(chain.Start(), chain.End(), random.IntN(3000))
	for range 40 {
		req := storage.ReadRequest{MaxBytes: random.IntN(3000), AtLeastOne: random.IntN(2) == 0, SkipEmpty: random.IntN(2) == 0}
		req.Offset = chain.Start() + random.Int64N(chain.End()-chain.Start())
		req.Limit = req.Offset + random.Int64N(chain.End()-req.Offset+1)
		got, aborted, err := f.tier.Read(f.t.Context(), f.place, chain, req, true)
		f.must(err)
		want, err := f.log.Read(req)
		f.must(err)
		// Either may stop early, where its segment or what it has loaded ends.
		data, local := f.drain(got), f.drain(want)
		n := min(len(data), len(local))
		if req.SkipEmpty && n > 0 && record.Batch(local).Count() == 0 || n == 0 && req.SkipEmpty && len(data)+len(local) == record.HeaderSize {
			// Which empty batch comes instead of records that do not fit depends on those ends too.
			continue
		}
		if !bytes.Equal(data[:n], local[:n]) || n == 0 && len(data)+len(local) > 0 || got.Next > req.Limit ||
			len(data) > req.MaxBytes && len(data) != record.Batch(data).Size() {
			f.t.Fatalf("%+v gave %d bytes up to %d, and the log %d up to %d", req, len(data), got.Next, len(local), want.Next)
		}
		if n == 0 {
			continue
		}
		wantAborted, err := f.log.Aborted(nil, max(req.Offset, record.Batch(data).BaseOffset()), got.Next)
		if f.must(err); !slices.Equal(aborted, wantAborted) {
			f.t.Fatalf("%+v gave the aborts %v, want %v", req, aborted, wantAborted)
		}
	}
}

func (f *fixture) checkLookups(random *rand.Rand) {
	for i := range 20 {
		timestamp := lastTimestamp - random.Int64N(1<<random.IntN(9))
		got, err := f.tier.FindByTime(f.t.Context(), f.place, f.chain(), timestamp)
		want, localErr := f.log.FindByTime(timestamp, f.chain().End())
		if i == 0 {
			got, err = f.tier.FindLatestTime(f.t.Context(), f.place, f.chain())
			want, localErr = f.log.FindLatestTime(f.chain().End())
		}
		if got != want || err != nil || localErr != nil {
			f.t.Fatalf("lookup %d, of time %d, gave %+v, %v, want %+v, %v", i, timestamp, got, err, want, localErr)
		}
	}
}

// checkRestore holds a log that is restored at a segment's end against one that has everything.
func (f *fixture) checkRestore(random *rand.Rand, batches []record.Batch) {
	s := f.chain().Holding(random.Int64N(f.chain().End()))
	state, err := f.tier.State(f.t.Context(), f.place, s)
	f.must(err)
	at := slices.IndexFunc(batches, func(b record.Batch) bool { return b.BaseOffset() == s.Next })
	whole, restored := f.newLog("whole", metadata.ID{4}, 4000), f.newLog("restored", metadata.ID{5}, 1000)
	f.replicate(whole, batches[:at])
	f.must(restored.Restore(s.Next, f.chain().EpochAt(s.Next-1), state))
	compare := func(when string) {
		describe := func(log *storage.Log) string {
			epoch, end := log.Last()
			aborted, err := log.Aborted(nil, s.Next, end)
			// A cut leaves producers without batches, which the two need not agree on.
			producers := slices.DeleteFunc(log.Producers(), func(p storage.ProducerState) bool { return p.LastSequence < 0 })
			text := fmt.Sprintln(epoch, end, max(log.LastStable(end), s.Next), aborted, err, producers)
			log.BeginEpoch(epoch)
			for _, b := range batches {
				if b.NextOffset() <= end && b.ProducerID() >= 0 && !b.Transactional() {
					done, err := log.AppendAnySize(slices.Clone(b), time.Now())
					text += fmt.Sprintln(done.Duplicate, done.BaseOffset, err)
				}
			}
			return text
		}
		if got, want := describe(restored), describe(whole); got != want {
			f.t.Fatalf("%s, the restored log has\n%s\nwant\n%s", when, got, want)
		}
	}
	compare("at first")
	for _, log := range []*storage.Log{whole, restored} {
		f.replicate(log, batches[at:])
		log.SaveHighWatermark(log.Offsets().End)
	}
	compare("at the end")
	cut := batches[at+random.IntN(min(len(batches)-at, 20))].BaseOffset()
	f.must(whole.Truncate(cut))
	f.must(restored.Truncate(cut))
	compare("after a cut")
}
