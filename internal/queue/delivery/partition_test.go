package delivery_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/queue/window"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestTheFirstStartOffsetOutlivesItsLeader(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.settings.Reset.Kind = config.ResetLatest
		f.produce("old")
		f.takes("a", 9, "[]")
		f.produce("a", "b", "c")
		f.takes("a", 9, "[{1 3 1}]")
		f.acks("a", 2, 2, window.Accept, nil)
		f.acks("a", 3, 3, window.Release, nil)
		f.reopen()
		f.acks("a", 1, 1, window.Accept, kerr.InvalidRecordState)
		f.takes("b", 9, "[{1 1 1} {3 3 2}]")
		tn.Equal(t, "the stats", f.Stats(), delivery.Stats{Start: 1, Backlog: 2, InFlight: 2, Totals: delivery.Totals{Redelivered: 1}})
	})
}

func TestNothingLeavesOrSettlesWhileTheStoreIsDown(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.produce("a", "b", "c")
		f.takes("a", 1, "[{0 0 1}]")
		f.takes("gone", 1, "[{1 1 1}]")
		f.with(func() { f.storeErr = kerr.NotCoordinator })
		f.acks("a", 0, 0, window.Accept, kerr.CoordinatorNotAvailable)
		f.Release(delivery.Holder{Member: "gone"})
		_, err := f.acquire("b", f.want(9))
		tn.Code(t, "the fetch", kafkaerr.Code(err), kerr.NotLeaderForPartition)
		f.with(func() { f.storeErr = nil })
		time.Sleep(time.Second)
		f.takes("b", 9, "[{1 1 2} {2 2 1}]")
		f.acks("a", 0, 0, window.Accept, nil)
		tn.Equal(t, "the stored start", f.storedStart(), 1)
	})
}

func TestWritesAreSharedAndOverlap(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.produce(make([]string, 30)...)
		f.takes("a", 20, "[{0 19 1}]")
		f.storeCalls()
		want, began := f.want(1), time.Now()
		f.send("a", 0, 0, window.Accept)
		_, err := f.acquire("a", want)
		f.wantErr(err, nil)
		tn.Equal(t, "calls for a fetch that acknowledges", f.storeCalls(), 1)
		f.send("a", 1, 1, window.Accept)
		f.acks("a", 2, 2, window.Accept, nil)
		tn.Equal(t, "the time of that and of two more", time.Since(began), 2*latency)
		time.Sleep(latency)
		f.storeCalls()
		for offset := range int64(17) {
			f.send("a", 3+offset, 3+offset, window.Accept)
		}
		f.acks("a", 20, 20, window.Accept, nil)
		time.Sleep(time.Minute)
		tn.Equal(t, "calls for a burst", f.storeCalls(), 4)
		tn.Equal(t, "the stored start", f.storedStart(), 21)
	})
}

func TestAResetIsNoticed(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		reset := func() { f.with(func() { f.epoch, f.start = f.epoch+1, 1 }) }
		f.produce("a", "b", "c")
		f.takes("a", 9, "[{0 2 1}]")
		reset()
		f.acks("a", 0, 2, window.Accept, kerr.NotLeaderForPartition)
		f.takes("a", 1, "[{1 1 1}]")
		reset()
		f.takes("a", 9, "[{1 2 1}]")
		reset()
		f.takes("a", 9, "[]")
		time.Sleep(5 * time.Second)
		f.takes("a", 9, "[{1 2 1}]")
		reset()
		want := f.want(9)
		want.Fresh = true
		acquired, err := f.acquire("b", want)
		f.wantErr(err, nil)
		tn.Equal(t, "a new session", fmt.Sprint(acquired), "[{1 2 1}]")
	})
}

func TestALockEndsUnlessRenewedAndBackoffFollows(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.settings.Backoff, f.settings.MaxBackoff = 4*time.Second, time.Minute
		f.produce("a")
		f.takes("a", 1, "[{0 0 1}]")
		time.Sleep(20 * time.Second)
		f.acks("a", 0, 0, window.Renew, nil)
		wake, began := make(chan struct{}, 1), time.Now()
		cancel := f.Await(wake)
		<-wake
		cancel()
		tn.Equal(t, "the wait", time.Since(began).Round(time.Second), 34*time.Second)
		f.acks("a", 0, 0, window.Accept, kerr.InvalidRecordState)
		f.takes("b", 1, "[{0 0 2}]")
		f.acks("b", 0, 0, window.Release, nil)
		time.Sleep(7 * time.Second)
		f.reopen()
		f.takes("b", 1, "[]")
		time.Sleep(7 * time.Second)
		f.takes("b", 1, "[]")
		time.Sleep(time.Second)
		f.takes("b", 1, "[{0 0 3}]")
	})
}

func TestAKeyWaitsForItsDeadLetter(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.settings.OrderByKey, f.settings.DeadLetterTopic, f.settings.DeliveryLimit = true, "dlq", 1
		f.lettersErr = kerr.NotEnoughReplicas
		f.produce("k", "k", "k", "other")
		f.takes("a", 9, "[{0 0 1} {3 3 1}]")
		f.acks("a", 0, 0, window.Reject, nil)
		f.acks("a", 3, 3, window.Accept, nil)
		f.reopen()
		f.takes("a", 9, "[]")
		time.Sleep(time.Minute)
		f.takes("a", 9, "[]")
		tn.Equal(t, "those archiving", f.Stats().Archiving, 1)
		f.with(func() { f.lettersErr = nil })
		time.Sleep(6 * time.Second)
		for i, kind := range []int8{window.Reject, window.Release} {
			f.takes("a", 9, fmt.Sprintf("[{%d %[1]d 1}]", i+1))
			f.acks("a", int64(i+1), int64(i+1), kind, nil)
			time.Sleep(time.Second)
		}
		tn.Equal(t, "the totals", f.Stats().Totals, delivery.Totals{Rejected: 1, Released: 1, Archived: 3, DeadLettered: 3})
		tn.Equal(t, "the stored start", f.storedStart(), 4)
		tn.Equal(t, "the letters", f.letters, []deadletter.Letter{
			{Offset: 0, Deliveries: 1, Cause: deadletter.Unknown},
			{Offset: 1, Deliveries: 1, Cause: deadletter.Rejected},
			{Offset: 2, Deliveries: 1, Cause: deadletter.Exhausted},
		})
	})
}

func TestOrderByKeyCanBeSwitchedWhileRecordsAreHeld(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.produce("k", "k", "j", "j")
		f.takes("a", 1, "[{0 0 1}]")
		f.with(func() { f.settings.OrderByKey = true })
		f.takes("b", 9, "[{2 2 1}]")
		f.with(func() { f.settings.OrderByKey = false })
		f.takes("b", 9, "[{1 1 1} {3 3 1}]")
	})
}

func TestTheStartPassesRetention(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.produce("a", "b", "c", "d")
		f.takes("a", 1, "[{0 0 1}]")
		tn.Do[*kmsg.DeleteRecordsResponse](f.n.Client(), tn.DeleteRecords("q", 3))
		f.acks("a", 0, 0, window.Release, nil)
		f.takes("a", 9, "[{3 3 1}]")
		time.Sleep(time.Second)
		tn.Equal(t, "the stored start", f.storedStart(), 3)
	})
}

func TestWaitersAreWokenInTurnAndAllAtTheEnd(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.takes("a", 1, "[]")
		var wakes [5]chan struct{}
		var cancels [5]func()
		for i := range wakes {
			wakes[i] = make(chan struct{}, 1)
			cancels[i] = f.Await(wakes[i])
		}
		woken := func() (n int) {
			for _, wake := range wakes {
				n += len(wake)
			}
			return n
		}
		f.produce("a", "b")
		tn.Equal(t, "by two records", woken(), 1)
		cancels[0]()
		tn.Equal(t, "after one gave up", woken(), 2)
		f.takes("b", 1, "[{0 0 1}]")
		cancels[1]()
		tn.Equal(t, "after one left a record", woken(), 3)
		f.takes("c", 1, "[{1 1 1}]")
		cancels[2]()
		tn.Equal(t, "after one left none", woken(), 3)
		tn.Do[*kmsg.DeleteTopicsResponse](f.n.Client(), tn.DeleteTopic("q"))
		tn.Eventually(t, "the end", func() bool { return f.Err() != nil })
		tn.Equal(t, "at the end", woken(), 5)
	})
}

func TestFiftyConsumersKeepEachOtherBusy(t *testing.T) {
	const consumers, each, work = 50, 20, 10 * time.Millisecond
	run(t, func(t *testing.T, f *fixture) {
		f.settings.OrderByKey = true
		keys := make([]string, consumers*each)
		for i := range keys {
			keys[i] = fmt.Sprint(i % 70)
		}
		f.produce(keys...)
		began := time.Now()
		var workers sync.WaitGroup
		for i := range consumers {
			workers.Go(func() {
				member, want, wake := fmt.Sprint(i), f.want(1), make(chan struct{}, 1)
				for done := 0; done < each; {
					acquired, err := f.acquire(member, want)
					if err != nil {
						t.Error(err)
						return
					}
					if len(acquired) == 0 {
						cancel := f.Await(wake)
						<-wake
						cancel()
						continue
					}
					time.Sleep(work)
					want, done = f.want(1), done+1
					f.send(member, acquired[0].First, acquired[0].Last, window.Accept)
				}
			})
		}
		workers.Wait()
		if took := time.Since(began); took > each*work*5/4 {
			t.Errorf("it took %v, and the work alone takes %v", took, each*work)
		}
		time.Sleep(time.Second)
		tn.Equal(t, "the stored start", f.storedStart(), consumers*each)
	})
}
