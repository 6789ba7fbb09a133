package streams_test

import (
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

func TestNewRefusesBadSettings(t *testing.T) {
	topology := streams.NewTopology()
	streams.NewStream(topology, streams.NewTopic("in", serde.String(), serde.String()))
	for want, spoil := range map[string]func(*streams.Config){
		"Config.ID":              func(c *streams.Config) { c.ID = "a/b" },
		"Config.Brokers":         func(c *streams.Config) { c.Brokers = nil },
		"cannot be negative":     func(c *streams.Config) { c.Workers = -1 },
		"Config.Replicas":        func(c *streams.Config) { c.Replicas = 1 << 20 },
		"Config.StartAt":         func(c *streams.Config) { c.StartAt = 2 },
		"Fail, Skip or":          func(c *streams.Config) { c.OnProcessError = 9 },
		"Config.DeadLetterTopic": func(c *streams.Config) { c.OnDecodeError = streams.DeadLetter },
		"half of Transaction":    func(c *streams.Config) { c.ExactlyOnce, c.CommitInterval = true, time.Minute },
	} {
		cfg := streams.Config{ID: "app", Brokers: []string{"127.0.0.1:9092"}}
		spoil(&cfg)
		if _, err := streams.New(topology, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := streams.New(streams.NewTopology(), streams.Config{}); err == nil || strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("got %v, want the faults of the topology, the id and the brokers", err)
	}
}
