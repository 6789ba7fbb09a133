package klammtest_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/klammtest"
)

func TestGroupsHaveNoDelaysUnlessAskedFor(t *testing.T) {
	c := klammtest.Start(t, klammtest.WithConfig("group.consumer.heartbeat.interval.ms", "5000"))
	resources, err := kadm.NewClient(connect(t, c)).DescribeBrokerConfigs(t.Context(), 1)
	if err != nil || len(resources) != 1 {
		t.Fatal(resources, err)
	}
	got := map[string]string{}
	for _, config := range resources[0].Configs {
		got[config.Key] = config.MaybeValue()
	}
	for key, want := range map[string]string{
		"group.initial.rebalance.delay.ms":      "0",
		"group.consumer.assignment.interval.ms": "0",
		"group.consumer.heartbeat.interval.ms":  "5000",
	} {
		if got[key] != want {
			t.Errorf("%s is %q, want %q", key, got[key], want)
		}
	}
}
