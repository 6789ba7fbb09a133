package file

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// newSink returns a sink that is not closed, as after a kill, unless the test does that.
func newSink(t *testing.T, path string) connect.Sink {
	t.Helper()
	s, err := openSink(t.Context(), connect.SinkEnv{Env: envFor(filepath.Dir(path))}, connect.Config{keyFile: path})
	must(t, err)
	return s
}

func put(t *testing.T, s connect.Sink, from, to int64) {
	t.Helper()
	var records []connect.SinkRecord
	for n := from; n < to; n++ {
		records = append(records, connect.SinkRecord{Offset: n, Record: connect.Record{Value: connect.Data{Value: connect.String(fmt.Sprint("n", n))}}})
	}
	must(t, s.Put(t.Context(), records))
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("got %q, %v, want %q", got, err, want)
	}
}

func TestSinkWritesOnceAfterAKillAtEveryByte(t *testing.T) {
	for size := int64(6); size <= 12; size++ {
		path := filepath.Join(t.TempDir(), "out")
		s := newSink(t, path)
		put(t, s, 0, 2)
		put(t, s, 2, 4)
		must(t, os.Truncate(path, size))
		// A task that stops before it has caught up must leave the journal.
		s = newSink(t, path)
		must(t, s.Flush(t.Context()))
		must(t, s.Close())
		s = newSink(t, path)
		put(t, s, 1, 3)
		put(t, s, 3, 5)
		wantFile(t, path, "n0\nn1\nn2\nn3\nn4\n")
	}
}

func TestSinkKeepsWhatOthersWroteAndFollowsRotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	add(t, path, "theirs")
	s := newSink(t, path)
	put(t, s, 0, 1)
	must(t, os.Rename(path, path+".1"))
	put(t, s, 1, 2)
	wantFile(t, path+".1", "theirs\nn0\n")
	wantFile(t, path, "n1\n")
	must(t, os.Truncate(path, 0))
	put(t, newSink(t, path), 0, 2)
	wantFile(t, path, "n0\nn1\n")
}

func TestSinkObeysARewindAfterAnOrderlyStop(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	for range 2 {
		s := newSink(t, path)
		put(t, s, 0, 2)
		must(t, s.Flush(t.Context()))
		must(t, s.Close())
	}
	wantFile(t, path, "n0\nn1\nn0\nn1\n")
}

func TestSinkDropsAJournalThatTheCommitsHavePassed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	put(t, newSink(t, path), 0, 2)
	s := newSink(t, path)
	must(t, s.(connect.PartitionOwner).Assigned(t.Context(), map[connect.TopicPartition]int64{{}: 2}))
	must(t, s.Close())
	put(t, newSink(t, path), 0, 1)
	wantFile(t, path, "n0\nn1\nn0\n")
}

func TestSinkWritesATopicThatWasMadeAnew(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	s := newSink(t, path)
	for _, c := range []struct {
		line   connect.String
		millis int64
	}{{"old", 1}, {"old", 1}, {"new", 2}, {"new", 2}} {
		must(t, s.(connect.PartitionOwner).Assigned(t.Context(), map[connect.TopicPartition]int64{{}: -1}))
		must(t, s.Put(t.Context(), []connect.SinkRecord{{Record: connect.Record{Value: connect.Data{Value: c.line}, Time: time.UnixMilli(c.millis)}}}))
	}
	wantFile(t, path, "old\nnew\n")
}
