package api_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func describeQuotas(n *tn.Node, strict bool, filter ...kmsg.DescribeClientQuotasRequestComponent) (code int16, entities []string) {
	resp := tn.Do[*kmsg.DescribeClientQuotasResponse](n.Client(), &kmsg.DescribeClientQuotasRequest{Components: filter, Strict: strict})
	for _, entry := range resp.Entries {
		var parts []string
		for _, p := range entry.Entity {
			if parts = append(parts, p.Type); p.Name != nil {
				parts[len(parts)-1] += "=" + *p.Name
			}
		}
		entities = append(entities, strings.Join(parts, ","))
	}
	slices.Sort(entities)
	return resp.ErrorCode, entities
}

func TestQuotaFilters(t *testing.T) {
	type filter = []kmsg.DescribeClientQuotasRequestComponent
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		for _, entity := range [][]string{{"user=u"}, {"user"}, {"user=u", "client-id=c"}, {"client-id"}, {"user=gone"}} {
			setQuota(n, "request_percentage", 99.5, entity...)
		}
		setQuota(n, "request_percentage", 0, "user=gone")
		setQuota(n, "connection_creation_rate", 5, "ip=::ffff:10.9.9.9")
		n.Restart()
		for i, c := range []struct {
			filter filter
			strict bool
			want   []string
			err    *kerr.Error
		}{
			{want: []string{"client-id", "ip=10.9.9.9", "user", "user=u", "user=u,client-id=c"}},
			{strict: true},
			{filter: filter{{EntityType: "user", Match: new("u")}}, want: []string{"user=u", "user=u,client-id=c"}},
			{filter: filter{{EntityType: "user", Match: new("")}}},
			{filter: filter{{EntityType: "user", MatchType: 1}}, want: []string{"user"}},
			{filter: filter{{EntityType: "user", MatchType: 2}}, strict: true, want: []string{"user", "user=u"}},
			{filter: filter{{EntityType: "ip", Match: new("::ffff:10.9.9.9")}}, want: []string{"ip=10.9.9.9"}},
			{filter: filter{{EntityType: "user"}}, err: kerr.InvalidRequest},
			{filter: filter{{EntityType: "user", MatchType: 3}}, err: kerr.InvalidRequest},
			{filter: filter{{EntityType: "user", MatchType: 2}, {EntityType: "ip", MatchType: 2}}, err: kerr.InvalidRequest},
			{filter: filter{{EntityType: "planet", MatchType: 2}}, err: kerr.UnsupportedVersion},
		} {
			code, got := describeQuotas(n, c.strict, c.filter...)
			tn.Code(t, fmt.Sprint("case ", i), code, c.err)
			tn.Equal(t, fmt.Sprint("case ", i), got, c.want)
		}
	})
}

func TestBadQuotasChangeNothing(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const bytes, connections = "producer_byte_rate", "connection_creation_rate"
		twice, sameKey, dry := alterQuota(bytes, 1, "user"), alterQuota(bytes, 1, "user"), alterQuota(bytes, 1, "user")
		twice.Entries, sameKey.Entries[0].Ops, dry.ValidateOnly = slices.Repeat(twice.Entries, 2), slices.Repeat(sameKey.Entries[0].Ops, 2), true
		for i, req := range []*kmsg.AlterClientQuotasRequest{
			twice, sameKey, alterQuota("other", 1, "user"), alterQuota(bytes, -1, "user"), alterQuota(bytes, 1.5, "user"),
			alterQuota("request_percentage", math.NaN(), "user"), alterQuota(bytes, 1), alterQuota(bytes, 1, "planet"), alterQuota(bytes, 1, "user="),
			alterQuota(bytes, 1, "user", "user=u"), alterQuota(bytes, 1, "user="+strings.Repeat("u", 1025)), alterQuota(bytes, 1, "ip"),
			alterQuota(connections, 1, "user"), alterQuota(connections, 1, "ip", "user"), alterQuota(connections, 1, "ip=a name"), alterQuota(connections, 1<<31, "ip"),
		} {
			tn.Code(t, fmt.Sprint("case ", i), tn.Do[*kmsg.AlterClientQuotasResponse](n.Client(), req).Entries[0].ErrorCode, kerr.InvalidRequest)
		}
		tn.Code(t, "validating", tn.Do[*kmsg.AlterClientQuotasResponse](n.Client(), dry).Entries[0].ErrorCode, nil)
		_, stored := describeQuotas(n, false)
		tn.Equal(t, "entities", stored, nil)
	})
}

func TestMutationsAreRationedThroughAnyBroker(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		n := standby(c)
		setQuota(n, "controller_mutation_rate", 1, "user=ANONYMOUS")
		create, conn := tn.At(7, tn.CreateTopic("a", 5)), n.Dial()
		create.Topics = append(create.Topics, tn.CreateTopic("b", 1, "retention.ms=1000").Topics...)
		created := tn.Do[*kmsg.CreateTopicsResponse](conn, create)
		tn.Code(t, "the topic that overdraws", created.Topics[0].ErrorCode, nil)
		tn.Code(t, "the next", created.Topics[1].ErrorCode, kerr.ThrottlingQuotaExceeded)
		tn.Equal(t, "throttle time in seconds", created.ThrottleMillis/1000, 3)

		grow := &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "a", Count: 6}}}
		tn.Code(t, "growing", tn.Do[*kmsg.CreatePartitionsResponse](c.Controller().Dial(), grow).Topics[0].ErrorCode, kerr.ThrottlingQuotaExceeded)
		remove := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"a"}}
		tn.Code(t, "deleting", tn.Do[*kmsg.DeleteTopicsResponse](n.Dial(), remove).Topics[0].ErrorCode, kerr.ThrottlingQuotaExceeded)

		began := time.Now()
		tn.Code(t, "trying again", tn.Do[*kmsg.CreateTopicsResponse](conn, tn.At(7, tn.CreateTopic("b", 1))).Topics[0].ErrorCode, nil)
		near(t, "seconds until it was read", time.Since(began).Seconds(), 3)
		old := tn.Do[*kmsg.DeleteTopicsResponse](conn, tn.At(4, remove))
		tn.Code(t, "an old version", old.Topics[0].ErrorCode, nil)
		near(t, "its throttle time", float64(old.ThrottleMillis), 6000)
	}, "controller.quota.window.num=2")
}

func TestRequestTimeIsLimitedAndWaitingIsFree(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		// Work takes no virtual time, so each request costs its overhead of 10 microseconds.
		setQuota(n, "request_percentage", 0.01, "client-id")
		c, poll := n.Dial(), tn.Fetch("t", tn.From(0, 0))
		poll.MinBytes, poll.MaxWaitMillis = 1, 5000
		tn.Equal(t, "throttle time of a long poll", tn.Do[*kmsg.FetchResponse](c, poll).ThrottleMillis, 0)
		syncs := n.HoldSyncs("t")
		c.Send(tn.Produce("t", 0, -1, tn.Batch("a")))
		c.ExpectSilence(12 * time.Second)
		syncs.Finish(nil)
		tn.Equal(t, "throttle time of a slow write", tn.Next[*kmsg.ProduceResponse](c).ThrottleMillis, 0)

		began, last := time.Now(), int32(0)
		for range 200 {
			last = tn.Do[*kmsg.MetadataResponse](c, tn.At(12, metadataOf("t"))).ThrottleMillis
		}
		near(t, "requests a second", 200/time.Since(began).Seconds(), 10)
		near(t, "throttle time", float64(last), 100)
	})
}

func TestAnAddressOverItsRateIsRefused(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		setQuota(n, "connection_creation_rate", 100, "ip=10.9.9.2")
		setQuota(n, "connection_creation_rate", 2, "ip")
		for range 2 {
			n.DialFrom("10.9.9.1").Ping()
		}
		n.DialFrom("10.9.9.1").ExpectEnd()
		for range 5 {
			n.DialFrom("10.9.9.2").Ping()
			n.DialController().Ping()
		}
		n.DialFrom("10.9.9.3").Ping()
		time.Sleep(500 * time.Millisecond)
		n.DialFrom("10.9.9.1").Ping()
	})
}

func TestNewConnectionsArePaced(t *testing.T) {
	for _, key := range []string{"max.connection.creation.rate", "listener.name.plaintext.max.connection.creation.rate"} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Set(kmsg.ConfigResourceTypeBroker, "", key+"=5")
			began := time.Now()
			for range 25 {
				n.Dial().Ping()
				n.DialController().Ping()
			}
			near(t, key, time.Since(began).Seconds(), 4)
		})
	}
}

func TestAFullListenerMakesConnectionsWait(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		first := n.Dial()
		first.Ping()
		second := n.Dial()
		second.Send(&kmsg.ApiVersionsRequest{})
		second.ExpectSilence(5 * time.Second)
		first.Hangup()
		second.Receive()
	}, "listener.name.plaintext.max.connections=1")
}
