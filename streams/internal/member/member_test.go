package member

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams/internal/assign"
)

func config(instance string) Config {
	cfg := Config{
		Instance: instance, Endpoint: instance + ":80", Capacity: 1, Fingerprint: "one",
		SessionTimeout: 10 * time.Second, RebalanceTimeout: 20 * time.Second,
		Sources: func(id assign.TaskID) map[string]int32 { return map[string]int32{"in": id.Partition} },
		Backlog: func(context.Context) (map[assign.TaskID]int64, error) { return nil, nil },
	}
	for p := range int32(4) {
		cfg.Tasks = append(cfg.Tasks, assign.Task{ID: assign.TaskID{Partition: p}, Stateful: true})
	}
	return cfg
}

type instance struct {
	*Member
	Generation
	offsets map[assign.TaskID]int64
	err     error
}

type scene struct {
	*testing.T
	ctx     context.Context
	brokers []string
}

func (s scene) start(name string, changes ...func(*Config)) *instance {
	cfg := config(name)
	client, err := kgo.NewClient(kgo.SeedBrokers(s.brokers...))
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(client.Close)
	cfg.Client, cfg.Group = client, s.Name()
	for _, change := range changes {
		change(&cfg)
	}
	return &instance{Member: New(cfg)}
}

func (s scene) join(in *instance) {
	g, err := in.Join(s.ctx, Holding{Active: in.Active, Standby: in.Standby, Offsets: in.offsets})
	if in.err = err; err == nil {
		in.Generation = g
	}
}

func (s scene) awaitDue(in *instance) {
	select {
	case <-in.Due():
	case <-s.ctx.Done():
		s.Error("no join has become due")
	}
}

// rebalance has one instance join, and another when it hears of that.
func (s scene) rebalance(first, second *instance) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.join(first)
	}()
	s.awaitDue(second)
	s.join(second)
	<-done
}

func (s scene) expect(in *instance, active int) {
	s.Helper()
	if in.err != nil || len(in.Active) != active || in.Lost() {
		s.Fatalf("%s has %+v, lost %v, error %v; want %d active tasks", in.cfg.Instance, in.Generation, in.Lost(), in.err, active)
	}
}

// pair returns a leader and a follower with two tasks each.
func (s scene) pair(changes ...func(*Config)) (a, b *instance) {
	a, b = s.start("a", changes...), s.start("b", changes...)
	s.join(a)
	s.expect(a, 4)
	s.rebalance(b, a)
	s.expect(a, 2)
	s.expect(b, 0)
	if !a.Again || !b.Again {
		s.Fatal("tasks are without an owner, and no further round is asked for")
	}
	s.rebalance(b, a)
	s.expect(a, 2)
	s.expect(b, 2)
	return a, b
}

func TestGroup(t *testing.T) {
	cluster := klammtest.Start(t, klammtest.WithTopic("in", 4),
		klammtest.WithConfig("group.min.session.timeout.ms", "100"), klammtest.WithConfig("group.initial.rebalance.delay.ms", "0"))
	// The scenes mostly wait for heartbeats, so all run at once, however few cores there are.
	var scenes sync.WaitGroup
	defer scenes.Wait()
	for name, play := range map[string]func(scene){
		"share and leave": shareAndLeave, "restart": restart, "new endpoint": newEndpoint, "vanish": vanish,
		"stuck": stuck, "mismatch": mismatch, "odd leader": oddLeader, "warm up": warmUp, "refusal": refusal,
	} {
		scenes.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				play(scene{t, ctx, cluster.Addrs()})
			})
		})
	}
}

func shareAndLeave(s scene) {
	a, b := s.pair()
	if want := []Peer{{"a", "a:80", a.Share}, {"b", "b:80", b.Share}}; !reflect.DeepEqual(a.Peers, want) || !reflect.DeepEqual(b.Peers, want) {
		s.Errorf("the peers are %v and %v, want %v", a.Peers, b.Peers, want)
	}
	groups, err := kadm.NewClient(a.cfg.Client).DescribeGroups(s.ctx, s.Name())
	if read := groups.AssignedPartitions()["in"]; err != nil || len(read) != 4 {
		s.Errorf("tools see the partitions %v, error %v", read, err)
	}
	if err := a.Leave(s.ctx); err != nil {
		s.Fatal(err)
	}
	s.awaitDue(b)
	s.join(b)
	s.expect(b, 4)
}

func restart(s scene) {
	a, b := s.pair()
	for _, old := range []*instance{a, b} {
		successor := s.start(old.cfg.Instance)
		s.join(successor)
		if s.expect(successor, 2); successor.ID != old.ID || !slices.Equal(successor.Active, old.Active) {
			s.Errorf("%+v has come back as %+v", old.Generation, successor.Generation)
		}
		s.awaitDue(old)
		if s.join(old); !old.Lost() || !errors.Is(old.err, kerr.FencedInstanceID) {
			s.Errorf("the instance that was replaced has the error %v", old.err)
		}
	}
}

func newEndpoint(s scene) {
	a, b := s.pair()
	a.cfg.Client.Close()
	a = s.start("a", func(c *Config) { c.Endpoint = "moved:80" })
	s.rebalance(a, b)
	if s.expect(a, 2); b.Peers[0].Endpoint != "moved:80" {
		s.Errorf("the peers are %v", b.Peers)
	}
}

func vanish(s scene) {
	a, b := s.pair(func(c *Config) { c.SessionTimeout = 2 * time.Second })
	a.cfg.Client.Close()
	s.awaitDue(b)
	s.join(b)
	if s.expect(b, 4); !a.Lost() {
		s.Error("a member that has been silent for a session does not know that it is lost")
	}
}

func stuck(s scene) {
	a, b := s.pair(func(c *Config) { c.RebalanceTimeout = 2 * time.Second })
	// The coordinator may first end a round with what the stuck member last said.
	for s.join(b); b.err == nil && len(b.Peers) > 1; s.join(b) {
		s.awaitDue(b)
	}
	s.expect(b, 4)
	if s.join(a); !errors.Is(a.err, ErrLost) {
		s.Fatalf("a member that was dropped joins with its tasks: error %v", a.err)
	}
	a.Active = nil
	s.rebalance(a, b)
	s.expect(a, 0)
}

func otherTopology(c *Config) { c.Fingerprint = "two" }

func mismatch(s scene) {
	a, b := s.start("a"), s.start("b", otherTopology)
	s.join(a)
	s.rebalance(b, a)
	if s.expect(a, 4); !errors.Is(b.err, ErrMismatch) {
		s.Errorf("the newcomer has the error %v", b.err)
	}
}

func oddLeader(s scene) {
	a, b := s.pair()
	a.cfg.Client.Close()
	a = s.start("a", otherTopology)
	s.rebalance(a, b)
	if s.expect(b, 4); !errors.Is(a.err, ErrMismatch) {
		s.Errorf("the changed leader has the error %v", a.err)
	}
}

func warmUp(s scene) {
	noEnds := func(c *Config) {
		c.Backlog = func(context.Context) (map[assign.TaskID]int64, error) { return nil, kerr.LeaderNotAvailable }
	}
	a, b := s.start("a", noEnds), s.start("b", noEnds)
	s.join(a)
	a.offsets = map[assign.TaskID]int64{}
	for _, id := range a.Active {
		a.offsets[id] = 1000
	}
	s.rebalance(b, a)
	if s.expect(a, 4); !b.Probe || len(b.Standby) != 1 {
		s.Fatalf("the newcomer has %+v, want one warm-up", b.Generation)
	}
	b.offsets = map[assign.TaskID]int64{b.Standby[0]: 1000}
	s.rebalance(b, a)
	s.rebalance(a, b)
	s.expect(a, 3)
	s.expect(b, 1)
}

func refusal(s scene) {
	a := s.start("a", func(c *Config) { c.SessionTimeout = time.Millisecond })
	if s.join(a); !errors.Is(a.err, kerr.InvalidSessionTimeout) {
		s.Errorf("the error is %v", a.err)
	}
}

func TestPeersBytes(t *testing.T) {
	m := New(config("a"))
	share := assign.Share{Active: []assign.TaskID{{Partition: 1}}, Standby: []assign.TaskID{{Partition: 2}}}
	s := subscription{7, "one", "a", "a:80", 3, Holding{share.Active, share.Standby, map[assign.TaskID]int64{{Partition: 1}: 1 << 40}}}
	a := assignment{accepted, 7, "one", 3, true, false, 1, []Peer{{Instance: "a"}, {"b", "b:80", share}}}
	if got, err := decodeSubscription(m.subscribe(s)); err != nil || !reflect.DeepEqual(got, s) {
		t.Errorf("%+v is read as %+v, error %v", s, got, err)
	}
	if got, err := decodeAssignment(m.encodeAssignment(a)); err != nil || !reflect.DeepEqual(got, a) {
		t.Errorf("%+v is read as %+v, error %v", a, got, err)
	}
	rng := rand.New(rand.NewPCG(1, 1))
	damage := func(b []byte) []byte {
		for range 1 + rng.IntN(3) {
			b[rng.IntN(len(b))] = byte(rng.Uint32())
		}
		return b[:len(b)-rng.IntN(2)*rng.IntN(len(b))]
	}
	for range 5000 {
		answers := m.lead(t.Context(), []kmsg.JoinGroupResponseMember{
			{MemberID: "x", ProtocolMetadata: damage(m.subscribe(s))}, {MemberID: "y", ProtocolMetadata: m.subscribe(s)},
		})
		if len(answers) != 2 {
			t.Fatalf("two members get %d answers", len(answers))
		}
		if got, err := decodeAssignment(damage(m.encodeAssignment(a))); err == nil && got.verdict == accepted && got.self >= len(got.peers) {
			t.Fatalf("%+v passes", got)
		}
	}
}
