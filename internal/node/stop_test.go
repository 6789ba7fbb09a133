package node_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestAWholeClusterStopsAndStartsWithoutATimeOut(t *testing.T) {
	combined := []string{tn.Combined, tn.Combined, tn.Combined}
	dedicated := []string{tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly, tn.ControllerOnly, tn.ControllerOnly}
	for _, roles := range [][]string{combined, dedicated} {
		for _, order := range []string{"together", "leader first", "leader last"} {
			t.Run(fmt.Sprint(len(roles), " nodes, ", order), func(t *testing.T) {
				tn.RunRoles(t, roles, func(t *testing.T, c *tn.Cluster) {
					ledBy(c, c.Node(1))
					time.Sleep(5 * time.Second)
					nodes := slices.Concat(c.Nodes[c.Controller().ID-1:], c.Nodes[:c.Controller().ID-1])
					if order == "leader last" {
						slices.Reverse(nodes)
					}
					began := time.Now()
					var stopping sync.WaitGroup
					for _, n := range nodes {
						if stopping.Go(n.Stop); order != "together" {
							stopping.Wait()
						}
					}
					stopping.Wait()
					stopped := time.Now()
					c.Start(c.Nodes...)
					leader := c.AwaitISR("t", 1, 2, 3)
					if stop, start := stopped.Sub(began), time.Since(stopped); max(stop, start) > 900*time.Millisecond {
						t.Errorf("the stop took %v and the start %v", stop, start)
					}
					tn.Equal(t, "the next offset", leader.Write("t", 0, "b"), 1)
				})
			})
		}
	}
}
