package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// bootstrap returns the settings that name controllers by address alone.
func bootstrap(ids ...int32) []string {
	var addresses []string
	for _, id := range ids {
		addresses = append(addresses, tn.ControllerAddress(id))
	}
	return []string{"controller.quorum.voters=", "controller.quorum.bootstrap.servers=" + strings.Join(addresses, ",")}
}

func awaitVoters(t *testing.T, c *tn.Cluster, want ...int32) {
	t.Helper()
	tn.Eventually(t, fmt.Sprint("voters ", want), func() bool {
		var voters []int32
		for _, m := range c.Controller().Quorum().Members() {
			if m.Voter {
				voters = append(voters, m.NodeID)
			}
		}
		return slices.Equal(voters, want)
	})
}

func TestANodeOfTheFirstReleaseGrowsIntoACluster(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.unpack("testdata/format1/" + archiveName)
		c := tn.NewCluster(t, []string{tn.Combined, tn.Combined, tn.Combined}, "controller.quorum.auto.join.enable=true")
		first := c.Node(1)
		first.Disk = r.disk
		c.Start(first)
		// The operator starts the second node before raising the level. It has a vote by now, so it must stay.
		started := make(chan error, 1)
		go func() { started <- c.Node(2).TryStart(t.Context()) }()
		time.Sleep(5 * time.Minute)
		if len(started) > 0 {
			t.Fatalf("the second node did not wait: %v", <-started)
		}
		upgrade := kmsg.NewPtrUpdateFeaturesRequest()
		upgrade.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: metadata.LevelFeature, MaxVersionLevel: int16(metadata.MaxLevel), UpgradeType: 1}}
		tn.Equal(t, "the upgrade's error", tn.Do[*kmsg.UpdateFeaturesResponse](first.Client(), upgrade).ErrorCode, 0)
		must(t, <-started)
		c.Start(c.Node(3))
		awaitVoters(t, c, 1, 2, 3)
		others := ledBy(c, first)
		first.Kill()
		c.AwaitISR("t", others...).Write("t", 0, "b")
		c.Start(first)
		tn.Equal(t, "the records", c.AwaitISR("t", 1, 2, 3).Committed("t"), []string{"a", "b"})
		tn.Equal(t, "the old topic's leader", c.Partition("segments").Leader, 1)
	})
}

func TestEveryFounderOfBootstrapServersCanBeRetired(t *testing.T) {
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.ControllerOnly, tn.ControllerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
		for _, old := range c.Nodes[1:4] {
			added := c.Add(tn.ControllerOnly)
			c.Start(added)
			must(t, c.Controller().Quorum().AddVoter(t.Context(), added.ID, [16]byte{}))
			must(t, c.Controller().Quorum().RemoveVoter(t.Context(), old.ID, [16]byte{}))
			old.Stop()
			must(t, c.Controller().Quorum().Unregister(t.Context(), old.ID))
		}
		awaitVoters(t, c, 5, 6, 7)
		c.Controller().Kill()
		c.Node(1).Create("t", 1)
	}, bootstrap(2, 3, 4)...)
}

func TestARecoveryRefusesOnlyBrokersThatSawLostChanges(t *testing.T) {
	roles := []string{tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly, tn.ControllerOnly, tn.ControllerOnly}
	tn.RunRoles(t, roles, func(t *testing.T, c *tn.Cluster) {
		ahead, behind, survivor := c.Node(1), c.Node(2), c.Node(3)
		c.Create("t", []int32{1, 2})
		ahead.Write("t", 0, "a")
		behind.Kill()
		time.Sleep(time.Second)
		survivor.Kill()
		for range 20 {
			ahead.Restart()
		}
		ahead.Write("t", 0, "b")
		for _, n := range c.Running() {
			n.Kill()
		}
		c.Node(4).Wipe()
		c.Node(5).Wipe()
		must(t, quorum.ForceSoleVoter(survivor.Disk.Mount(), dataDir+"/"+metadata.LogName))
		c.Start(c.Nodes[1:]...)
		awaitVoters(t, c, 3, 4, 5)
		wantFailure(t, ahead.TryStart(t.Context()), "the metadata is older than the data")
		ahead.Wipe()
		c.Start(ahead)
		tn.Equal(t, "the records", c.AwaitISR("t", 1, 2).Committed("t"), []string{"a"})
	})
}
