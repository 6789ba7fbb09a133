package controller

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

// fakeLog applies entries as they are proposed, unless told otherwise.
type fakeLog struct {
	*Controller
	t       *testing.T
	feed    *metadata.Feed
	deposed bool
	logged  strings.Builder
	entries uint64
	// stall holds the next entry back until its proposer has given up and another comes.
	stall   bool
	stalled []byte
	failure error
}

func newLog(t *testing.T, random io.Reader) *fakeLog {
	static, err := config.Load(config.Sources{})
	wantErr(t, err, nil)
	genesis, err := Genesis("c")
	wantErr(t, err, nil)
	l := &fakeLog{feed: metadata.NewFeed(), t: t}
	wantErr(t, l.feed.Restore(genesis), nil)
	// It is built by hand, so that it does nothing unasked.
	l.Controller = &Controller{turn: make(chan struct{}, 1), cfg: Config{Feed: l.feed, Log: l, Settings: static, Random: random, Logger: slog.New(slog.NewTextHandler(&l.logged, nil)), Metrics: prometheus.NewRegistry()}}
	l.metrics = newMetrics(l.Controller)
	_, err = l.Register(t.Context(), RegisterBroker{Broker: metadata.Broker{ID: 1, MaxLevel: metadata.MaxLevel}, ClusterID: "c", CleanEpoch: -1, Replaces: -1})
	wantErr(t, err, nil)
	return l
}

func (l *fakeLog) Leader() (quorum.Leadership, <-chan struct{}) {
	return quorum.Leadership{Leading: !l.deposed}, nil
}

func seeded() io.Reader { return rand.NewChaCha8([32]byte{}) }

func (l *fakeLog) Propose(ctx context.Context, data []byte) (bool, error) {
	if l.failure != nil {
		return false, l.failure
	}
	if l.stall {
		l.stall, l.stalled = false, data
		<-ctx.Done()
		return false, ctx.Err()
	}
	l.catchUp()
	l.entries++
	return l.feed.Apply(l.entries, data)
}

func (l *fakeLog) catchUp() {
	if l.stalled != nil {
		l.entries++
		if _, err := l.feed.Apply(l.entries, l.stalled); err != nil {
			l.t.Error(err)
		}
		l.stalled = nil
	}
}

func (l *fakeLog) create(ctx context.Context, name string) error {
	results, err := Run(ctx, l.Controller, CreateTopics{Topics: []NewTopic{{Name: name, Partitions: 1, ReplicationFactor: 1}}})
	if err != nil {
		return err
	}
	return results[0].Err
}

func (l *fakeLog) setRetention(ctx context.Context, value string) error {
	results, err := Run(ctx, l.Controller, AlterConfigs{Changes: []ConfigChange{{
		Resource: Resource{kmsg.ConfigResourceTypeBroker, ""}, Settings: []Setting{{"log.retention.ms", &value}},
	}}})
	return errors.Join(append(results, err)...)
}

func (l *fakeLog) timesOut(request func(context.Context) error) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Second)
	defer cancel()
	l.stall = true
	wantErr(l.t, request(ctx), kerr.RequestTimedOut)
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func TestADecisionOvertakenByATimedOutOneIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, seeded())
		l.timesOut(func(ctx context.Context) error { return l.create(ctx, "a") })
		wantErr(t, l.create(t.Context(), "a"), kerr.TopicAlreadyExists)
		l.timesOut(func(ctx context.Context) error { return l.create(ctx, "b") })
		wantErr(t, l.create(t.Context(), "c"), nil)
		if n := l.Image().TopicCount(); n != 3 {
			t.Errorf("there are %d topics, want 3", n)
		}
	})
}

func TestATimedOutChangeCannotUndoALaterAcknowledgedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, seeded())
		wantErr(t, l.setRetention(t.Context(), "-1"), nil)
		l.timesOut(func(ctx context.Context) error { return l.setRetention(ctx, "1") })
		// By the image, this changes nothing.
		wantErr(t, l.setRetention(t.Context(), "-1"), nil)
		l.catchUp()
		if got := l.Image().NodeConfigs(metadata.AllNodes)["log.retention.ms"]; got != "-1" {
			t.Errorf("retention is %s", got)
		}
		before := l.entries
		wantErr(t, l.setRetention(t.Context(), "-1"), nil)
		if l.entries != before {
			t.Error("a change of nothing was proposed with nothing in doubt")
		}
	})
}

func TestOnlyARefusedProposalLeavesNoDoubt(t *testing.T) {
	for failure, want := range map[error]error{
		syscall.ENOSPC:                       nil,
		syscall.EIO:                          kerr.KafkaStorageError,
		&disk.SyncError{Err: syscall.ENOSPC}: kerr.KafkaStorageError,
	} {
		l := newLog(t, seeded())
		wantErr(t, l.setRetention(t.Context(), "-1"), nil)
		l.failure = failure
		wantErr(t, l.setRetention(t.Context(), "1"), kerr.KafkaStorageError)
		wantErr(t, l.setRetention(t.Context(), "-1"), want)
	}
}

func TestAWaitForTheTurnCanTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, seeded())
		l.stall = true
		go func() { _ = l.create(t.Context(), "slow") }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, l.create(ctx, "waiting"), kerr.RequestTimedOut)
	})
}

// stuckRandom gives the same id every time.
type stuckRandom struct{}

func (stuckRandom) Read(p []byte) (int, error) { return copy(p, "0123456789abcdef"), nil }

func TestRecordsThatDoNotApplyNeverReachTheLog(t *testing.T) {
	l := newLog(t, stuckRandom{})
	wantErr(t, l.create(t.Context(), "a"), nil)
	before := l.entries
	if err := l.create(t.Context(), "b"); err == nil || l.entries != before {
		t.Errorf("got %v and %d new entries, want an error and none", err, l.entries-before)
	}
}

func TestABlockOfProducerIDsInDoubtIsNotGivenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t, seeded())
		l.timesOut(func(ctx context.Context) error {
			_, err := Run(ctx, l.Controller, ReserveProducerIDs{})
			return err
		})
		if first, err := Run(t.Context(), l.Controller, ReserveProducerIDs{}); first != ProducerIDBlock || err != nil {
			t.Errorf("the next block starts at %d, %v", first, err)
		}
	})
}

func TestOnlyTheLeaderDecides(t *testing.T) {
	l := newLog(t, seeded())
	l.failure = quorum.ErrLeadershipLost
	wantErr(t, l.create(t.Context(), "a"), kerr.NotController)
	l.failure, l.deposed = nil, true
	wantErr(t, l.create(t.Context(), "a"), kerr.NotController)
	_, err := l.Heartbeat(t.Context(), Heartbeat{Broker: 1, Epoch: l.Image().Broker(1).Epoch})
	wantErr(t, err, kerr.NotController)
}

func TestTheLossOfAnOnlyReplicaIsLogged(t *testing.T) {
	l := newLog(t, seeded())
	wantErr(t, l.create(t.Context(), "a"), nil)
	old := *l.Image().Broker(1)
	_, err := Run(t.Context(), l.Controller, FenceBroker{ID: 1, Epoch: old.Epoch})
	wantErr(t, err, nil)
	old.DirectoryID, old.Incarnation = metadata.ID{1}, metadata.ID{2}
	_, err = l.Register(t.Context(), RegisterBroker{Broker: old, ClusterID: "c", CleanEpoch: -1, Replaces: old.Epoch})
	wantErr(t, err, nil)
	if !strings.Contains(l.logged.String(), "partitions=1 first_topic=a") {
		t.Errorf("logged %q", l.logged.String())
	}
}
