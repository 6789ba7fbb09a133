package storage

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
)

func TestEverythingAtOnce(t *testing.T) {
	forSeeds(t, 4, func(n *node, _ *rand.Rand) {
		n.topic.SegmentBytes, n.topic.IndexIntervalBytes = 20*plainBytes, 0
		n.topic.RetentionBytes, n.topic.FileDeleteDelay = 100*plainBytes, 0
		n.start()
		for range 3 {
			stress(n)
		}
		n.stop()
	})
}

// stress uses the node's log from many goroutines, and deletes it under them.
func stress(n *node) {
	const appends = 600
	l := n.log
	var (
		all      sync.WaitGroup
		appended atomic.Int64
		over     atomic.Bool
		served   sync.Map
		written  sync.Map
	)
	enough := make(chan struct{})
	finish := sync.OnceFunc(func() { close(enough) })
	repeat := func(work func() error) {
		all.Go(func() {
			for !over.Load() {
				if err := work(); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) && !errors.Is(err, kerr.NotLeaderForPartition) {
					n.t.Error(err)
					finish()
					return
				}
				runtime.Gosched()
			}
		})
	}
	for id := range int64(3) {
		var sequence int32
		repeat(func() error {
			b := sequenced(id, sequence)
			done, err := l.Append(b, time.Now())
			if err == nil {
				written.Store(done.BaseOffset, b)
				sequence++
			}
			if l.RequestSync(); appended.Add(1) == appends {
				finish()
			}
			return err
		})
		repeat(func() error {
			offsets := l.Offsets()
			offset := offsets.Start + rand.Int64N(offsets.End-offsets.Start+1)
			data, _, err := read(l, ReadRequest{Offset: offset, Limit: math.MaxInt64, MaxBytes: 7 * plainBytes})
			for ; err == nil && len(data) > 0; offset++ {
				served.Store(offset, record.Batch(data[:plainBytes]))
				data = data[plainBytes:]
			}
			return err
		})
	}
	repeat(l.Sync)
	repeat(func() error { return l.MoveStart(l.Offsets().End - 150) })
	repeat(func() error {
		l.ApplyRetention(l.Offsets().Synced, time.Now())
		_, err := l.FindLatestTime(l.Offsets().End)
		return err
	})
	<-enough
	err := n.recreate(0)
	over.Store(true)
	all.Wait()
	must(n.t, err)
	for offset, got := range served.Range {
		want, _ := written.Load(offset)
		if want == nil || !bytes.Equal(got.(record.Batch), want.(record.Batch)) {
			n.t.Fatalf("offset %d was not served as written", offset)
		}
	}
	if complaints := n.journal.with(); len(complaints) > 0 {
		n.t.Fatal(complaints[0])
	}
}
