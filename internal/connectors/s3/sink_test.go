package s3

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

func isRetry(err error) bool { return errors.As(err, new(*connect.RetryError)) }

// wantOnce checks that the objects hold the records from 0 to before end, once each.
func wantOnce(t *testing.T, f *fake, end int64) {
	t.Helper()
	var got, want []int64
	for _, body := range f.data() {
		for line := range strings.Lines(body) {
			var value struct{ N int64 }
			must(t, json.Unmarshal([]byte(line), &value))
			got = append(got, value.N)
		}
	}
	for n := range end {
		want = append(want, n)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the objects hold %v, want each of 0 to %d once", got, end-1)
	}
}

// driver feeds a sink as the worker does, under a clock that jumps at random, so that no two runs cut alike.
type driver struct {
	*sink
	next  int64
	clock time.Time
}

func newDriver(f *fake, from int64, random *rand.Rand, partitioner string) *driver {
	d := &driver{next: from, clock: epoch}
	d.sink = f.open("flush.size", "5", "partitioner.class", partitioner, "partition.field.name", "k", "rotate.schedule.interval.ms", "3600000")
	d.now = func() time.Time {
		d.clock = d.clock.Add(time.Duration(random.IntN(20)) * time.Minute)
		return d.clock
	}
	return d
}

// step puts two more records, or at the end none, and returns the offset that may be committed.
func (d *driver) step(t *testing.T, end int64) (int64, error) {
	to := min(d.next+2, end)
	if err := d.Put(t.Context(), numbered(d.next, to)); isRetry(err) {
		return 0, err
	} else if err != nil {
		t.Fatal(err)
	}
	d.next = to
	if held, ok := d.Held()[origin]; ok {
		return held, nil
	}
	return to, nil
}

func TestEachRecordOnceAfterAFailureAtEveryStep(t *testing.T) {
	const end = 10
	for _, mode := range []string{"retry", "crash", "crash before any commit"} {
		for _, partitioner := range []string{byField, byHour} {
			for failAt, failed := 1, true; failed; failAt++ {
				f, random := newFake(t), rand.New(rand.NewPCG(1, 2))
				f.with(func() { f.failAt = failAt })
				d := newDriver(f, 0, random, partitioner)
				failed = false
				for committed := int64(0); committed < end; {
					offset, err := d.step(t, end)
					if err == nil {
						committed = offset
						continue
					}
					if failed = true; mode == "crash before any commit" {
						committed = 0
					}
					if mode != "retry" {
						d = newDriver(f, committed, random, partitioner)
					}
				}
				wantOnce(t, f, end)
			}
		}
	}
}

func TestZombiesCannotUndoASuccessor(t *testing.T) {
	const end = 24
	for seed := range uint64(15) {
		f, random := newFake(t), rand.New(rand.NewPCG(seed, 0))
		drivers := []*driver{newDriver(f, 0, random, byField)}
		for committed := int64(0); committed < end; {
			if random.IntN(5) == 0 {
				drivers = append(drivers, newDriver(f, committed, random, byField))
			}
			// A failure leaves a task in the middle of a cut while others run.
			f.with(func() { f.failAt = f.steps + 1 + random.IntN(20) })
			i := random.IntN(len(drivers))
			if offset, err := drivers[i].step(t, end); err == nil && i == len(drivers)-1 {
				committed = offset
			}
		}
		wantOnce(t, f, end)
		for _, zombie := range slices.Repeat(drivers, 3) {
			_, _ = zombie.step(t, end)
		}
		wantOnce(t, f, end)
	}
}

func TestMemoryIsBoundedAndAStoreThatIsDownPushesBack(t *testing.T) {
	f := newFake(t)
	s := f.open("flush.size", "1000000", "klamm.buffer.bytes", "2000", "partitioner.class", byField, "partition.field.name", "n")
	for n := int64(0); n < 40; n += 4 {
		must(t, s.Put(t.Context(), numbered(n, n+4)))
		if held := s.partitions[origin].bytes; held > 2000 {
			t.Fatalf("%d bytes are held", held)
		}
	}
	f.with(func() { f.down = true })
	for range 5 {
		if err := s.Put(t.Context(), numbered(40, 60)); !isRetry(err) || len(s.partitions[origin].queue) > 35 || s.Held()[origin] > 40 {
			t.Fatalf("got %v with %d queued from %v", err, len(s.partitions[origin].queue), s.Held())
		}
	}
	f.with(func() { f.status = http.StatusForbidden })
	if err := s.Flush(t.Context()); err == nil || isRetry(err) || !strings.Contains(err.Error(), "credentials") {
		t.Fatalf("a refusal gave %v", err)
	}
	f.with(func() { f.down = false })
	must(t, s.Put(t.Context(), numbered(40, 60)))
	wantOnce(t, f, 60)
}

func TestAClosedPortIsRetried(t *testing.T) {
	var f *fake
	t.Run("closed at its end", func(t *testing.T) { f = newFake(t) })
	f.t = t
	if err := f.open().Put(t.Context(), numbered(0, 1)); !isRetry(err) {
		t.Fatalf("got %v", err)
	}
}

func TestRecordsThatTheLedgerDoesNotCoverAreNotSkipped(t *testing.T) {
	f := newFake(t)
	running := f.open()
	must(t, running.Put(t.Context(), numbered(5, 8)))
	anew := record(6, keyed(6, nil))
	anew.Time = epoch.AddDate(0, 0, 1)
	for s, r := range map[*sink]connect.SinkRecord{running: anew, f.open(): anew, f.open(): numbered(4, 5)[0]} {
		if err := s.Put(t.Context(), []connect.SinkRecord{r}); err == nil || isRetry(err) || !strings.Contains(err.Error(), "topics/_klamm/connector=c/t+2") {
			t.Errorf("offset %d gave %v", r.Offset, err)
		}
	}
	f.with(func() { f.objects["topics/_klamm/connector=c/t+2"] = []byte(`{"version":1,"pending":[{"size":9}]}`) })
	if err := f.open().Put(t.Context(), numbered(8, 9)); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged ledger gave %v", err)
	}
}

func TestRotation(t *testing.T) {
	for _, c := range []struct {
		settings      []string
		before, after int64
	}{
		{[]string{"flush.size", "2"}, 4, 4},
		{[]string{"rotate.interval.ms", "180000", "timestamp.extractor", "Record"}, 3, 3},
		{[]string{"rotate.interval.ms", "1800000"}, 0, 5},
		{[]string{"rotate.schedule.interval.ms", "25200000"}, 0, 5},
		{[]string{"rotate.schedule.interval.ms", "25200000", "timezone", "Asia/Tokyo"}, 0, 0},
	} {
		f, clock := newFake(t), epoch
		s := f.open(append([]string{"flush.size", "100"}, c.settings...)...)
		s.now = func() time.Time { return clock }
		must(t, s.Put(t.Context(), numbered(0, 5)))
		wantOnce(t, f, c.before)
		clock = clock.Add(30 * time.Minute)
		must(t, s.Put(t.Context(), nil))
		wantOnce(t, f, c.after)
		if held, ok := s.Held()[origin]; ok != (c.after < 5) || ok && held != c.after {
			t.Errorf("%v: held from %d", c.settings, held)
		}
	}
}
