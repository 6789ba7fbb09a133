package klammtest_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

// t stands for the argument of the test that the example is part of.
var t *testing.T

func ExampleStart() {
	cluster := klammtest.Start(t, klammtest.WithTopic("orders", 3))
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumeTopics("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	order := &kgo.Record{Topic: "orders", Value: []byte("two teas")}
	if err := client.ProduceSync(t.Context(), order).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if got := client.PollFetches(t.Context()).Records(); len(got) != 1 {
		t.Fatalf("read %d records, want 1", len(got))
	}
}

func ExampleWithNodes() {
	cluster := klammtest.Start(t, klammtest.WithNodes(3), klammtest.WithTopic("orders", 1))
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	// The client must find the leader's successor by itself.
	leader := cluster.Leader("orders", 0)
	cluster.Kill(leader)
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("two teas")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	cluster.Restart(leader)
}

// An example without output is only compiled, so this runs them.
func TestTheExamplesWork(test *testing.T) {
	test.Parallel()
	t = test
	ExampleStart()
	ExampleWithNodes()
}
