package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// register is a machine that holds one value.
type register struct {
	value string
	// pending is what each open transaction would make it.
	pending map[int64]string
	// clearAt, unless zero, is when the value is removed.
	clearAt time.Time
}

func (r *register) Apply(record coordinator.Record) error {
	if string(record.Value) == "unreadable" {
		return errors.New("the value is unreadable")
	}
	r.value = string(record.Value)
	return nil
}

func (r *register) Loaded(*coordinator.Step)                       {}
func (r *register) TopicsChanged(*coordinator.Step, []metadata.ID) {}
func (r *register) Deadline() time.Time                            { return r.clearAt }

func (r *register) Tick(s *coordinator.Step) {
	r.clearAt = time.Time{}
	s.Write(coordinator.Record{Key: []byte("k")})
}

// host runs registers on a node's topic t.
type host struct {
	*coordinator.Runtime[*register]
	t *testing.T
}

func hostOn(t *testing.T, n *tn.Node) host {
	t.Helper()
	process := n.Node
	r := coordinator.New(coordinator.Config[*register]{
		Topic: "t", Replicas: process.Replicas(), NewMachine: func() *register { return new(register) }, Logger: slog.New(slog.DiscardHandler),
		Writing: func(*config.Broker) coordinator.Writing { return coordinator.Writing{Timeout: 5 * time.Second} },
	})
	image := process.Replicas().Image()
	r.Apply(metadata.Change{Image: image})
	var following sync.WaitGroup
	following.Go(func() {
		for {
			next, err := process.Await(t.Context(), func(m *metadata.Image) bool { return m.Version > image.Version })
			if err != nil {
				return
			}
			image = next
			r.Apply(metadata.Change{Image: image})
		}
	})
	t.Cleanup(func() {
		following.Wait()
		r.Close()
	})
	return host{r, t}
}

func (h host) set(value string) error {
	_, err := coordinator.Ask(h.t.Context(), h.Runtime, "k", coordinator.Writes, func(_ *register, s *coordinator.Step) bool {
		s.Write(coordinator.Record{Key: []byte("k"), Value: []byte(value)})
		return true
	})
	return err
}

func (h host) get() (string, error) {
	return coordinator.Ask(h.t.Context(), h.Runtime, "k", coordinator.Reads, func(r *register, _ *coordinator.Step) string { return r.value })
}

func (h host) expect(want string) {
	h.t.Helper()
	if got, err := h.get(); got != want || err != nil {
		h.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func (h host) fails(err, want error) {
	h.t.Helper()
	if !errors.Is(err, want) {
		h.t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf(_ string, err error) error { return err }

func inBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	time.Sleep(time.Millisecond)
	return done
}

func runAlone(t *testing.T, test func(*testing.T, *tn.Node, host)) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		test(t, n, hostOn(t, n))
	})
}

func runReplicated(t *testing.T, test func(*testing.T, *tn.Cluster, host)) {
	t.Helper()
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2, 3}, "min.insync.replicas=2")
		test(t, c, hostOn(t, c.Node(1)))
	})
}

func TestEvenAReadWaitsForWhatItSawToCommit(t *testing.T) {
	runAlone(t, func(t *testing.T, n *tn.Node, h host) {
		syncs := n.HoldSyncs("t")
		var waits []<-chan error
		for i := range 10 {
			waits = append(waits, inBackground(func() error { return h.set(fmt.Sprint(i)) }))
		}
		waits = append(waits, inBackground(func() error { return errorOf(h.get()) }))
		time.Sleep(time.Second)
		for _, done := range waits {
			tn.Equal(t, "answers before the sync", len(done), 0)
		}
		syncs.Release()
		for _, done := range waits {
			h.fails(<-done, nil)
		}
		tn.Equal(t, "the syncs that ten writes took", syncs.Begun(), 2)
	})
}

func TestAWriteThatTimesOutIsRetriableAndMayCommit(t *testing.T) {
	runAlone(t, func(_ *testing.T, n *tn.Node, h host) {
		syncs := n.HoldSyncs("t")
		h.fails(h.set("a"), kerr.CoordinatorNotAvailable)
		syncs.Release()
		h.expect("a")
	})
}

func TestAWriteThatTheLogRefusesIsUndone(t *testing.T) {
	runAlone(t, func(_ *testing.T, n *tn.Node, h host) {
		h.fails(h.set("a"), nil)
		n.Disk.SetCapacity(n.Disk.Used())
		h.fails(h.set(string(make([]byte, 100_000))), kerr.NotCoordinator)
		time.Sleep(time.Second)
		h.expect("a")
		n.Disk.SetCapacity(simdisk.DefaultCapacity)
		h.fails(h.set("unreadable"), kerr.CoordinatorNotAvailable)
		time.Sleep(time.Second)
		h.expect("a")
	})
}

// Upkeep that the log refused would be due again after every load.
func TestAStepMayBeLargerThanASegment(t *testing.T) {
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2}, "segment.bytes=1048576", "cleanup.policy=compact")
		first, second, large := hostOn(t, c.Node(1)), hostOn(t, c.Node(2)), string(make([]byte, 2<<20))
		for _, value := range []string{"a", large, large + "b"} {
			first.fails(first.set(value), nil)
		}
		time.Sleep(time.Minute)
		c.Node(1).Stop()
		c.Settle()
		got, err := second.get()
		second.fails(err, nil)
		tn.Equal(t, "the successor's bytes", len(got), len(large)+1)
	})
}

func TestAShardThatCannotLoadSaysSoAndNeverThatItIsEmpty(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, "unreadable")
		h := hostOn(t, n)
		h.fails(errorOf(h.get()), kerr.CoordinatorLoadInProgress)
		_, err := coordinator.AskAll(t.Context(), h.Runtime, func(*register, *coordinator.Step) bool { return true })
		h.fails(err, kerr.CoordinatorLoadInProgress)
	})
}

func TestTimersWrite(t *testing.T) {
	runAlone(t, func(t *testing.T, n *tn.Node, h host) {
		h.fails(h.set("a"), nil)
		_, err := coordinator.Ask(t.Context(), h.Runtime, "k", coordinator.Reads, func(r *register, s *coordinator.Step) bool {
			r.clearAt = s.Now.Add(time.Minute)
			return true
		})
		h.fails(err, nil)
		time.Sleep(time.Minute - time.Millisecond)
		h.expect("a")
		time.Sleep(2 * time.Millisecond)
		n.Restart()
		hostOn(t, n).expect("")
	})
}

func TestASuccessorHasEveryConfirmedWriteAndParkedCallsEnd(t *testing.T) {
	runReplicated(t, func(t *testing.T, c *tn.Cluster, first host) {
		second := hostOn(t, c.Node(2))
		first.fails(first.set("a"), nil)
		second.fails(errorOf(second.get()), kerr.NotCoordinator)
		parked := inBackground(func() error {
			return errorOf(coordinator.Call(context.Background(), first.Runtime, "k", coordinator.Reads, func(*register, *coordinator.Step, coordinator.Reply[string]) {}))
		})
		c.Node(1).Stop()
		c.Settle()
		first.fails(<-parked, kerr.NotCoordinator)
		second.expect("a")
	})
}

func TestACutOffCoordinatorStopsAnswering(t *testing.T) {
	runReplicated(t, func(_ *testing.T, c *tn.Cluster, h host) {
		h.fails(h.set("a"), nil)
		// Without a controller nobody can take its place.
		c.Node(4).Kill()
		time.Sleep(time.Minute)
		h.expect("a")
		c.Start(c.Node(4))
		time.Sleep(time.Minute)
		c.Isolate(c.Node(1))
		// That is within the least session time-out of a group.
		time.Sleep(5 * time.Second)
		h.fails(errorOf(h.get()), kerr.NotCoordinator)
	})
}

func TestAConfirmedReadIsNeverAnsweredByADeposedCoordinator(t *testing.T) {
	runReplicated(t, func(t *testing.T, c *tn.Cluster, h host) {
		confirmed := func() (string, error) {
			return coordinator.Ask(t.Context(), h.Runtime, "k", coordinator.Reads, func(r *register, s *coordinator.Step) string {
				s.Confirm()
				return r.value
			})
		}
		h.fails(h.set("a"), nil)
		began, end := time.Now(), c.Node(1).Replica("t").Status().End
		for range 3 {
			h.fails(errorOf(confirmed()), nil)
		}
		tn.Equal(t, "waited for no poll", time.Since(began) < 50*time.Millisecond, true)
		tn.Equal(t, "the log's end", c.Node(1).Replica("t").Status().End, end)
		// The follower's fetch is waiting here already, and proves nothing.
		c.Network.Cut(c.Node(2).Host(), c.Node(1).Host())
		h.expect("a")
		answer := inBackground(func() error { return errorOf(confirmed()) })
		time.Sleep(time.Second)
		tn.Equal(t, "answers while a follower may have taken over", len(answer), 0)
		c.Network.HealAll()
		h.fails(<-answer, nil)
	})
}

// Members whose heartbeats were refused must not time out for that.
func TestTimersDoNotRunOutWhileACoordinatorIsCutOff(t *testing.T) {
	runReplicated(t, func(t *testing.T, c *tn.Cluster, h host) {
		h.fails(h.set("a"), nil)
		_, err := coordinator.Ask(t.Context(), h.Runtime, "k", coordinator.Reads, func(r *register, s *coordinator.Step) bool {
			r.clearAt = s.Now.Add(time.Minute)
			return true
		})
		h.fails(err, nil)
		c.Node(4).Kill()
		c.Isolate(c.Node(2))
		time.Sleep(2 * time.Minute)
		h.fails(errorOf(h.get()), kerr.NotCoordinator)
		c.Start(c.Node(4))
		time.Sleep(time.Minute)
		h.expect("a")
	})
}

func TestWithTooFewReplicasOnlyReadsGoOn(t *testing.T) {
	runReplicated(t, func(_ *testing.T, c *tn.Cluster, h host) {
		h.fails(h.set("a"), nil)
		c.Node(2).Stop()
		c.Node(3).Stop()
		c.Settle()
		h.fails(h.set("b"), kerr.CoordinatorNotAvailable)
		h.expect("a")
		c.Start(c.Node(2))
		c.AwaitISR("t", 1, 2)
		h.fails(h.set("c"), nil)
	})
}

func TestKeysGoWhereKafkaPutsThem(t *testing.T) {
	// Their Java hashes are 99162322, the least integer, -567770122 and, from two UTF-16 units, 1772899.
	for key, want := range map[string]int32{"hello": 22, "polygenelubricants": 0, "consumer": 22, "😀": 49, "": 0} {
		tn.Equal(t, key, coordinator.ShardOf(key, 50), want)
	}
}
