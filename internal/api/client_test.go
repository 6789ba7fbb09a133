package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestARealClientManagesAClusterThatLosesItsController(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		lost, kept := c.Controller(), standby(c)
		client, err := kgo.NewClient(
			kgo.SeedBrokers(kept.Addresses()[0].Advertised), kgo.Dialer(c.Network.Host(tn.ClientIP).Dial),
			kgo.DefaultProduceTopic("t"), kgo.ConsumeTopics("t"),
		)
		tn.Equal(t, "error", err, nil)
		defer client.Close()
		ctx, admin := t.Context(), kadm.NewClient(client)
		c.Create("t", []int32{lost.ID, kept.ID})
		tn.Equal(t, "producing", client.ProduceSync(ctx, kgo.StringRecord("a")).FirstErr(), nil)

		lost.Kill()
		_, err = admin.CreateTopic(ctx, 2, 1, nil, "u")
		tn.Equal(t, "creating", err, nil)
		tn.Equal(t, "producing", client.ProduceSync(ctx, kgo.StringRecord("b")).FirstErr(), nil)
		c.Start(lost)
		c.AwaitISR("t", min(lost.ID, kept.ID), max(lost.ID, kept.ID))
		elected, err := admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{"t": {0: {}}})
		tn.Equal(t, "electing", []error{err, elected["t"][0].Err}, []error{nil, nil})
		tn.Equal(t, "producing", client.ProduceSync(ctx, kgo.StringRecord("c")).FirstErr(), nil)

		var values string
		for len(values) < 3 {
			fetches := client.PollFetches(ctx)
			tn.Equal(t, "consuming", fetches.Err(), nil)
			fetches.EachRecord(func(r *kgo.Record) { values += string(r.Value) })
		}
		tn.Equal(t, "values", values, "abc")
	})
}
