package klammtest_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

func startThree(t *testing.T, options ...klammtest.Option) *klammtest.Cluster {
	t.Helper()
	return klammtest.Start(t, append(options, klammtest.WithNodes(3), klammtest.WithTopic("t", 1), klammtest.WithConfig("min.insync.replicas", "2"))...)
}

// eager clients do not sit out the default pauses after a fault.
var eager = []kgo.Opt{
	kgo.MetadataMinAge(20 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	kgo.DefaultProduceTopic("t"),
}

func write(t *testing.T, client *kgo.Client, value string) {
	t.Helper()
	if err := client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func expectValues(t *testing.T, c *klammtest.Cluster, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	consumer := connect(t, c, slices.Concat(eager, []kgo.Opt{kgo.ConsumeTopics("t")})...)
	var got []string
	for len(got) < len(want) && ctx.Err() == nil {
		for _, r := range consumer.PollFetches(ctx).Records() {
			got = append(got, string(r.Value))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func TestTopicsGetUpToThreeReplicas(t *testing.T) {
	t.Parallel()
	for nodes, want := range map[int]int{1: 1, 2: 2, 5: 3} {
		t.Run(strconv.Itoa(nodes), func(t *testing.T) {
			c := klammtest.Start(t, klammtest.WithNodes(nodes), klammtest.WithTopic("t", 1))
			described, err := kadm.NewClient(connect(t, c)).Metadata(t.Context(), "t")
			if err != nil {
				t.Fatal(err)
			}
			if p := described.Topics["t"].Partitions[0]; len(p.ISR) != want || p.Leader != c.Leader("t", 0) {
				t.Errorf("the partition is %+v, and Leader gives %d", p, c.Leader("t", 0))
			}
			if len(described.Brokers) != nodes {
				t.Errorf("the brokers are %v", described.Brokers)
			}
			for _, b := range described.Brokers {
				if addr := b.Host + ":" + strconv.Itoa(int(b.Port)); addr != c.Addrs()[b.NodeID-1] {
					t.Errorf("broker %d is at %s, and Addrs gives %v", b.NodeID, addr, c.Addrs())
				}
			}
		})
	}
}

func TestNodesComeBackWithTheirAddressesAndData(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	addrs, client := c.Addrs(), connect(t, c, eager...)
	for _, fault := range []func(int32){c.Stop, c.Kill} {
		write(t, client, "before")
		old := c.Leader("t", 0)
		fault(old)
		fault(old)
		if c.Leader("t", 0) == old {
			t.Fatalf("node %d leads while it is down", old)
		}
		write(t, client, "after")
		c.Restart(old)
	}
	c.Kill(1)
	c.Kill(2)
	c.Kill(3)
	c.Restart(1, 2, 3)
	if !slices.Equal(c.Addrs(), addrs) {
		t.Errorf("the addresses went from %v to %v", addrs, c.Addrs())
	}
	expectValues(t, c, "before", "after", "before", "after")
}

func TestALoneNodeRestarts(t *testing.T) {
	t.Parallel()
	c := klammtest.Start(t, klammtest.WithTopic("t", 1), klammtest.WithConfig("node.id", "7"))
	client := connect(t, c, eager...)
	write(t, client, "a")
	c.Restart(c.Leader("t", 0))
	write(t, client, "b")
	expectValues(t, c, "a", "b")
}

func TestAnIsolatedLeaderHearsClientsAndAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	c := startThree(t, klammtest.WithConfig("broker.heartbeat.interval.ms", "100"), klammtest.WithConfig("broker.session.timeout.ms", "1000"))
	old, client := c.Leader("t", 0), connect(t, c, eager...)
	write(t, client, "before")
	c.Isolate(old)

	acknowledged := make(chan error, 1)
	client.Produce(t.Context(), kgo.StringRecord("during"), func(_ *kgo.Record, err error) { acknowledged <- err })
	direct, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()[old-1]))
	if err != nil {
		t.Fatal(err)
	}
	defer direct.Close()
	if err := direct.Ping(t.Context()); err != nil {
		t.Errorf("a client cannot reach the isolated node: %v", err)
	}
	if len(acknowledged) > 0 {
		t.Error("the isolated leader acknowledged a write")
	}
	successor := c.Leader("t", 0)
	if successor == old {
		t.Fatalf("node %d leads while it is isolated", old)
	}

	// Without the successor, a write needs the healed node.
	c.Heal(old)
	if err := <-acknowledged; err != nil {
		t.Fatal(err)
	}
	c.Stop(successor)
	write(t, client, "after")
	expectValues(t, c, "before", "during", "after")
}
