package storage

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

func TestCrashesOfAFollowerBringNothingBack(t *testing.T) {
	forSeedsOfBothDisks(t, 200, func(n *node, rng *rand.Rand) {
		n.maxOpenFiles = pick(rng, 1, 2, 8)
		n.topic.SegmentBytes = pick[int64](rng, 2500, 6000, 1<<20)
		n.topic.IndexIntervalBytes = pick[int64](rng, 0, 300, 4096)
		n.topic.Preallocate = rng.IntN(4) == 0
		n.topic.FileDeleteDelay = pick(rng, 0, time.Minute)
		f := &follower{world: &world{node: n, rng: rng, fillsUp: rng.IntN(4) == 0}, resetTo: NoOffset}
		n.manyLogs = pick(rng, 1, manyLogs)
		n.sim.SetHook(f.strike)
		for range 12 {
			f.live()
		}
	})
}

// follower drives one log through what replication does to it, and through faults.
type follower struct {
	*world
	logModel
	// upcoming is what the leader sends next. A write that failed may have left some of it on disk.
	upcoming []record.Batch
	// durable is the least that the end can be after a crash, and committed the most that the saved high watermark can.
	durable, committed int64
	// cutting is set during a cut, and resetTo too if the cut moves the start.
	cutting bool
	resetTo int64
	// rotten is set while the disk may hold a flipped bit.
	rotten bool
	// clean is the epoch that the last process closed with, and maybeClean the one that it tried to.
	clean, maybeClean int64
}

func (f *follower) end() int64 { return max(f.logModel.end(), f.seen.Start) }

func (f *follower) live() {
	f.sim.SetCapacity(simdisk.DefaultCapacity)
	f.arm(pick(f.rng, 0, 0, 1+f.rng.IntN(25)))
	err := f.tryStart()
	synctest.Wait()
	if !f.wasStruck() {
		must(f.t, err)
		f.arm(0)
		f.check()
		f.arm(1 + f.rng.IntN(pick(f.rng, 30, 300)))
		for steps := f.rng.IntN(60); steps > 0 && !f.wasStruck() && !f.cutting; steps-- {
			f.step()
			synctest.Wait()
		}
	}
	f.maybeClean, f.clean = max(f.maybeClean, f.clean), 0
	switch dir := f.dir; {
	case dir == nil || err != nil:
	case f.rng.IntN(3) == 0:
		f.maybeClean = int64(f.epoch)
		dir.setCleanEpoch(f.maybeClean)
		err := dir.Close()
		if f.excuse(err); err == nil && !f.wasStruck() && !f.cutting && !f.fillsUp {
			f.durable, f.clean = f.end(), f.maybeClean
		}
		equal(f.t, "files left open", f.sim.OpenFiles(), 0)
	case f.rng.IntN(2) == 0:
		dir.Abandon()
		equal(f.t, "files left open", f.sim.OpenFiles(), 0)
	}
	f.kill()
	if f.rng.IntN(2) == 0 {
		f.mayHaveLost.Store(true)
		f.cutPower()
	}
}

func (f *follower) step() {
	l, start := f.log, f.seen.Start
	switch roll := f.rng.IntN(100); {
	case roll < 45:
		f.fetch()
	case roll < 50 && len(f.upcoming) == 0:
		f.epoch++
		l.BeginEpoch(f.epoch)
		if b := plain(); f.rng.IntN(2) == 0 {
			_, err := l.Append(b, time.Now())
			if f.excuse(err); err == nil {
				f.batches = append(f.batches, b)
			}
		}
	case roll < 56:
		f.excuse(l.Sync())
	case roll < 64:
		f.committed = max(f.committed, start+f.rng.Int64N(f.end()-start+1))
		l.SaveHighWatermark(f.committed)
		equal(f.t, "saved high watermark", l.SavedHighWatermark(), max(f.committed, start))
	case roll < 76:
		offset := max(f.end()+1-f.rng.Int64N(pick(f.rng, 5, 20, f.end()-start+3)), 0)
		if offset < f.end() {
			f.cut(offset, offset < start, func() error { return l.Truncate(offset) })
		} else {
			f.excuse(l.Truncate(offset))
		}
	case roll < 80:
		offset := f.rng.Int64N(f.end() + 20)
		f.cut(offset, true, func() error { return l.Reset(offset) })
	case roll < 85:
		f.rot()
	case roll < 90:
		f.maxStart = start + f.rng.Int64N(f.end()-start+1)
		f.excuse(l.MoveStart(f.maxStart))
		f.seen.Start = l.Offsets().Start
	case roll < 96:
		time.Sleep(pick(f.rng, 6*time.Second, 2*time.Minute))
	case f.fillsUp:
		f.sim.SetCapacity(pick(f.rng, simdisk.DefaultCapacity, f.sim.Used()+f.rng.Int64N(300)))
	}
	if !f.cutting {
		f.durable = l.Offsets().Synced
		epoch, end := l.Last()
		equal(f.t, "last epoch and end", epochStart{epoch, end}, epochStart{f.lastEpoch(), f.end()})
	}
}

func (f *follower) lastEpoch() int32 {
	if f.end() == f.seen.Start {
		return NoEpoch
	}
	return f.batches[len(f.batches)-1].LeaderEpoch()
}

func (f *follower) next() record.Batch {
	sent := logModel{batches: slices.Concat(f.batches, f.upcoming)}
	producer := pick(f.rng, nil, sent.nextOf(f.rng.Int64N(2), f.epoch))
	return build(producer, f.rng.IntN(pick(f.rng, 20, 300)), slices.Repeat([]int64{time.Now().UnixMilli()}, 1+f.rng.IntN(3))...)
}

func (f *follower) fetch() {
	if len(f.upcoming) == 0 {
		var epoch int32
		if len(f.batches) > 0 {
			epoch = f.batches[len(f.batches)-1].LeaderEpoch()
		}
		for i, offset := f.rng.IntN(8), f.end(); i >= 0; i-- {
			b := f.next()
			if len(f.batches)+len(f.upcoming) == 0 && len(f.log.segments) == 0 {
				offset -= min(offset, f.rng.Int64N(int64(b.Count())))
			}
			epoch = min(epoch+pick[int32](f.rng, 0, 0, 0, 1, 5), f.epoch)
			b.SetBaseOffset(offset)
			b.SetLeaderEpoch(epoch)
			f.upcoming, offset = append(f.upcoming, b), b.NextOffset()
		}
	}
	offsets, err := f.log.AppendReplicated(slices.Concat(f.upcoming...), f.epoch, time.Now())
	f.excuse(err)
	if f.receive(offsets.End); err == nil && len(f.upcoming) > 0 {
		f.t.Fatalf("%d batches were left out of %+v", len(f.upcoming), offsets)
	}
}

func (f *follower) receive(end int64) {
	for len(f.upcoming) > 0 && f.upcoming[0].NextOffset() <= end {
		f.batches, f.upcoming = append(f.batches, f.upcoming[0]), f.upcoming[1:]
	}
}

// cut runs an operation that removes the batches past offset, or with reset, that empties the log there.
func (f *follower) cut(offset int64, reset bool, operation func() error) {
	left := logModel{batches: slices.DeleteFunc(slices.Clone(f.batches), func(b record.Batch) bool { return reset || b.NextOffset() > offset })}
	f.cutting, f.durable = true, min(f.durable, max(left.end(), f.seen.Start))
	if reset {
		f.resetTo = offset
	}
	err := operation()
	if f.excuse(err); err != nil {
		return
	}
	f.batches, f.upcoming = left.batches, nil
	f.settleCut(f.log.Offsets())
	equal(f.t, "offsets after a cut", f.log.Offsets(), Offsets{Start: f.seen.Start, End: f.end(), Synced: f.end()})
	if synctest.Wait(); !f.wasStruck() {
		f.checkLog()
	}
}

// settleCut takes note of where a cut, finished or not, has left the log.
func (f *follower) settleCut(now Offsets) {
	if now.Start == f.resetTo && now.End == now.Start {
		f.seen.Start, f.maxStart, f.durable = now.Start, now.Start, now.Start
	}
	if f.cutting && now.End == now.Start {
		// Producers start afresh, since what is remembered of them depends on how far the cut got.
		f.batches, f.upcoming, f.epoch = nil, nil, f.epoch+8
	}
	f.cutting, f.resetTo, f.committed = false, NoOffset, min(f.committed, now.End)
}

// rot flips a bit in a batch, and repairs the log.
func (f *follower) rot() {
	if len(f.batches) == 0 {
		return
	}
	i := f.rng.IntN(len(f.batches))
	b := f.batches[i]
	if b.NextOffset() <= f.seen.Start || b.NextOffset() > f.log.Offsets().Synced {
		return
	}
	s, pos := f.log.segments[f.log.segmentIndex(b.BaseOffset())], int64(record.HeaderSize)
	for _, earlier := range f.batches[:i] {
		if earlier.BaseOffset() >= s.base {
			pos += int64(len(earlier))
		}
	}
	must(f.t, f.sim.FlipBit(s.file.Name(), f.headerBytes+pos, 3))
	f.rotten = true
	f.scrub()
	offset, _ := f.log.Damage()
	equal(f.t, "damaged offset", offset, max(b.BaseOffset(), f.seen.Start))
	f.cut(b.BaseOffset(), false, func() error {
		err := f.log.CutDamage()
		if err == nil {
			f.rotten = false
			f.journal.clear()
		}
		return err
	})
}

func (n *node) scrub() {
	for left := n.log.Offsets(); left.Start < left.End; {
		left.Start, _ = n.log.scrubStep(left)
	}
}

// check holds the recovered log against the model.
func (f *follower) check() {
	if f.rotten {
		f.scrub()
		must(f.t, f.log.CutDamage())
		f.log.BeginEpoch(f.epoch)
		f.journal.clear()
	}
	now, mayHaveLost := f.log.Offsets(), f.mayHaveLost.Swap(false)
	if f.receive(now.End); !mayHaveLost && !f.cutting {
		f.durable = f.end()
	}
	if saved := f.log.SavedHighWatermark(); saved > max(f.committed, now.Start) || f.clean > 0 && saved < f.committed {
		f.t.Fatalf("the saved high watermark of %+v is %d, and %d were committed", now, saved, f.committed)
	}
	if epoch := f.dir.cleanEpoch(); f.clean > 0 && epoch != f.clean || epoch != -1 && epoch != f.maybeClean {
		f.t.Fatalf("the clean epoch is %d, after a stop with %d (surely %d)", epoch, f.maybeClean, f.clean)
	}
	f.committed = f.log.SavedHighWatermark()
	f.settleCut(now)
	if now.Start < f.seen.Start || now.Start > max(f.seen.Start, f.maxStart) || now.End < f.durable {
		f.t.Fatalf("the log is %+v, after starting at %d and being synced to %d", now, f.seen.Start, f.durable)
	}
	f.batches = slices.DeleteFunc(f.batches, func(b record.Batch) bool { return b.NextOffset() > now.End })
	f.seen.Start, f.upcoming, f.rotten, f.clean, f.maybeClean = now.Start, nil, false, 0, 0
	f.checkLog()
}

func (f *follower) checkLog() {
	l := f.log
	equal(f.t, "end", l.Offsets().End, f.end())
	if f.end() > f.seen.Start {
		wantBatches(f.t, l, f.batches)
		f.checkEpochs(f.t, l)
	}
	for _, b := range slices.Concat(f.window(0), f.window(1)) {
		if b.NextOffset() <= f.seen.Start || f.fillsUp {
			continue
		}
		if done, err := l.Append(slices.Clone(b), time.Now()); err != nil || !done.Duplicate || done.BaseOffset != b.BaseOffset() {
			f.t.Fatalf("a retry of the batch at %d gave %+v, %v", b.BaseOffset(), done, err)
		}
	}
	found := slices.Concat(f.journal.damage(), f.journal.with("are damaged"), f.journal.with("is damaged;"))
	if offset, damaged := l.Damage(); damaged || len(found) > 0 {
		f.t.Fatalf("damage was found at %d: %q", offset, found)
	}
}
