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

// An example without output is only compiled, so this runs it.
func TestTheExampleWorks(test *testing.T) {
	t = test
	ExampleStart()
}
