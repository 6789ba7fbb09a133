package wire_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestConnectionsOverAnAddressLimitAreRefused(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		for ip, limit := range map[string]int{"10.0.0.7": 1, "10.0.0.8": 3} {
			var last *tn.Conn
			for range limit {
				last = n.DialFrom(ip)
				last.Ping()
			}
			n.DialFrom(ip).ExpectEnd()
			last.Hangup()
			synctest.Wait()
			n.DialFrom(ip).Ping()
		}
		n.Set(kmsg.ConfigResourceTypeBroker, "", "max.connections.per.ip=2")
		n.DialFrom("10.0.0.7").Ping()
	}, "max.connections.per.ip=1", "max.connections.per.ip.overrides=10.0.0.8:3")
}

func TestConnectionsOverTheNodesLimitWait(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		n.Set(kmsg.ConfigResourceTypeBroker, "1", "max.connections=2")
		first := n.Dial()
		first.Ping()
		waiting := func() *tn.Conn {
			c := n.Dial()
			c.Send(kmsg.NewPtrApiVersionsRequest())
			c.ExpectSilence(time.Second)
			return c
		}
		second, third := waiting(), waiting()
		first.Hangup()
		second.Receive()
		third.ExpectSilence(time.Second)
		n.Set(kmsg.ConfigResourceTypeBroker, "1", "max.connections=3")
		third.Receive()

		last := waiting()
		n.Stop()
		last.ExpectEnd()
	})
}

func TestAControllerListenerLetsALockedOutOperatorIn(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Set(kmsg.ConfigResourceTypeBroker, "1", "max.connections=0")
		client := n.Dial()
		client.Send(kmsg.NewPtrApiVersionsRequest())
		client.ExpectSilence(time.Second)
		raised := tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.DialController(), tn.Set(kmsg.ConfigResourceTypeBroker, "1", "max.connections=9"))
		tn.Code(t, "raising the limit", raised.Resources[0].ErrorCode, nil)
		client.Receive()
	})
}
