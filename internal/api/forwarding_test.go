package api_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// apart has every admin request cross the network.
var apart = []string{tn.ControllerOnly, tn.BrokerOnly, tn.BrokerOnly}

func created(c *tn.Conn, req *kmsg.CreateTopicsRequest) int16 {
	return tn.Do[*kmsg.CreateTopicsResponse](c, req).Topics[0].ErrorCode
}

// standby returns a node that is not the active controller.
func standby(c *tn.Cluster) *tn.Node { return c.Node(c.Controller().ID%int32(len(c.Nodes)) + 1) }

// adminSamples are those that the active controller answers.
func adminSamples() []sample {
	return slices.Concat(topicSamples(), settingSamples()[1:3], controllerSamples())
}

func TestEveryAdminVersionCanBeForwarded(t *testing.T) {
	for _, s := range adminSamples() {
		for version := range s.request.MaxVersion() + 1 {
			t.Run(fmt.Sprintf("%s/v%d", kmsg.NameForKey(s.request.Key()), version), func(t *testing.T) {
				tn.RunRoles(t, []string{tn.Combined, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
					c.Node(2).Create("t", 2)
					s.check(t, tn.Do[kmsg.Response](c.Node(2).Client(), tn.At(version, s.request)))
				})
			})
		}
	}
}

func TestABrokerShowsTheWritesThatItForwarded(t *testing.T) {
	tn.RunRoles(t, apart, func(t *testing.T, c *tn.Cluster) {
		broker := c.Node(2)
		c.Network.SetDelay(c.Node(1).Host(), broker.Host(), time.Millisecond, 50*time.Millisecond)
		for i := range 20 {
			name := fmt.Sprint("t", i)
			broker.Create(name, 1)
			tn.Code(t, "after creating", tn.Do[*kmsg.MetadataResponse](broker.Client(), metadataOf(name)).Topics[0].ErrorCode, nil)
			broker.Set(kmsg.ConfigResourceTypeTopic, name, "retention.ms=5")
			described := tn.Do[*kmsg.DescribeConfigsResponse](broker.Client(), describeConfigs(kmsg.ConfigResourceTypeTopic, name, "retention.ms"))
			tn.Equal(t, "after setting", *described.Resources[0].Configs[0].Value, "5")
		}
	})
}

func TestAdminRequestsOutlastAnElection(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		old := c.Controller()
		c.Isolate(old)
		var conns []*tn.Conn
		for _, n := range c.Nodes {
			conns = append(conns, n.Dial())
			conns[n.ID-1].Send(tn.CreateTopic(fmt.Sprint("t", n.ID), 1))
		}
		time.Sleep(10 * time.Second)
		c.Network.HealAll()
		for _, conn := range conns {
			tn.Code(t, "creating", tn.Next[*kmsg.CreateTopicsResponse](conn).Topics[0].ErrorCode, nil)
		}
		tn.Equal(t, "topics", c.Controller().Image().TopicCount(), 3)
	})
}

// codes returns the error codes that are set anywhere in a response.
func codes(resp kmsg.Response) (found []int16) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		if v.Kind() == reflect.Slice {
			for i := range v.Len() {
				walk(v.Index(i))
			}
		} else if v.Kind() == reflect.Struct {
			for field, value := range v.Fields() {
				if walk(value); field.Name == "ErrorCode" {
					found = append(found, int16(value.Int()))
				}
			}
		}
	}
	walk(reflect.ValueOf(resp).Elem())
	return slices.Compact(found)
}

func TestWithoutAControllerEveryItemTimesOut(t *testing.T) {
	tn.RunRoles(t, apart, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Kill()
		conn := c.Node(2).Client()
		for _, s := range adminSamples() {
			resp := tn.Do[kmsg.Response](conn, tn.At(s.request.MaxVersion(), s.request))
			tn.Equal(t, kmsg.NameForKey(resp.Key()), codes(resp), []int16{kerr.RequestTimedOut.Code})
		}
		began := time.Now()
		tn.Code(t, "a topic to create", tn.Do[*kmsg.MetadataResponse](conn, tn.At(1, metadataOf("new"))).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
		tn.Equal(t, "metadata came within two seconds", time.Since(began) <= 2*time.Second, true)
		tn.Code(t, "a producer id", tn.Do[*kmsg.InitProducerIDResponse](conn, kmsg.NewPtrInitProducerIDRequest()).ErrorCode, kerr.CoordinatorLoadInProgress)
	})
}

func TestAStandbysControllerListenerPointsToTheActiveOne(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		conn := standby(c).DialController()
		for _, s := range adminSamples() {
			resp := tn.Do[kmsg.Response](conn, tn.At(s.request.MaxVersion(), s.request))
			tn.Equal(t, kmsg.NameForKey(resp.Key()), codes(resp), []int16{kerr.NotController.Code})
		}
		for _, s := range peerSamples() {
			resp := tn.Do[kmsg.Response](conn, tn.At(s.request.MaxVersion(), s.request))
			tn.Equal(t, kmsg.NameForKey(resp.Key()), codes(resp), []int16{kerr.NotController.Code})
		}
		cluster := tn.Do[*kmsg.DescribeClusterResponse](conn, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 2})
		tn.Equal(t, "active controller and count", []int32{cluster.ControllerID, int32(len(cluster.Brokers))}, []int32{c.Controller().ID, 3})
		tn.Code(t, "creating there", created(c.Controller().DialController(), tn.CreateTopic("t", 1)), nil)
	})
}

func TestAutoCreationPrefersTheBrokersOwnDefaults(t *testing.T) {
	tn.RunRoles(t, apart, func(t *testing.T, c *tn.Cluster) {
		for id, want := range map[int32][]int{2: {5, 2}, 3: {3, 2}} {
			topic := tn.Do[*kmsg.MetadataResponse](c.Node(id).Client(), tn.At(1, metadataOf(fmt.Sprint("t", id)))).Topics[0]
			tn.Code(t, "creating", topic.ErrorCode, nil)
			tn.Equal(t, "partitions and replicas", []int{len(topic.Partitions), len(topic.Partitions[0].Replicas)}, want)
		}
	}, "1:num.partitions=3", "1:default.replication.factor=2", "2:num.partitions=5")
}

func TestBrokersHandOutDifferentProducerIDs(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		ids := map[int64]bool{}
		for _, n := range slices.Concat(c.Nodes, c.Nodes) {
			resp := tn.Do[*kmsg.InitProducerIDResponse](n.Client(), kmsg.NewPtrInitProducerIDRequest())
			tn.Code(t, "asking", resp.ErrorCode, nil)
			ids[resp.ProducerID] = true
		}
		tn.Equal(t, "ids", len(ids), 6)
	})
}

// Each request holds all of its broker's budget when one of the two brokers becomes the controller.
func TestHeavyForwardedRequestsDoNotWaitForEachOther(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		heavy := &kmsg.CreateTopicsRequest{Version: 4, Topics: slices.Repeat([]kmsg.CreateTopicsRequestTopic{{Topic: "twice"}}, 9000)}
		old := c.Controller()
		c.Isolate(old)
		old.Kill()
		var conns []*tn.Conn
		for _, n := range c.Running() {
			conns = append(conns, n.Dial())
			conns[len(conns)-1].Send(heavy)
		}
		for _, conn := range conns {
			tn.Code(t, "creating", tn.Next[*kmsg.CreateTopicsResponse](conn).Topics[0].ErrorCode, kerr.InvalidRequest)
		}
	}, "queued.max.request.bytes=134217728")
}

func TestVotersAreRemovedAndAddedThroughAnyBroker(t *testing.T) {
	for name, through := range map[string]func(*tn.Cluster) *tn.Node{"the leader": (*tn.Cluster).Controller, "another": standby} {
		t.Run(name, func(t *testing.T) {
			tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
				leader, conn := c.Controller().ID, through(c).Client()
				quorum := func() kmsg.DescribeQuorumResponseTopicPartition {
					return tn.Do[*kmsg.DescribeQuorumResponse](conn, describeQuorum()).Topics[0].Partitions[0]
				}
				add := &kmsg.AddRaftVoterRequest{VoterID: leader}
				tn.Code(t, "adding a voter", tn.Do[*kmsg.AddRaftVoterResponse](conn, add).ErrorCode, kerr.DuplicateVoter)
				unregister := &kmsg.UnregisterControllerRequest{ControllerID: leader}
				tn.Code(t, "unregistering a voter", tn.Do[*kmsg.UnregisterControllerResponse](conn, unregister).ErrorCode, kerr.InvalidRequest)
				tn.Code(t, "removing", tn.Do[*kmsg.RemoveRaftVoterResponse](conn, &kmsg.RemoveRaftVoterRequest{VoterID: leader}).ErrorCode, nil)
				q := quorum()
				tn.Equal(t, "voters and the observer", []int32{int32(len(q.CurrentVoters)), q.Observers[0].ReplicaID}, []int32{2, leader})
				add.VoterDirectoryID = q.Observers[0].ReplicaDirectoryID
				tn.Code(t, "adding", tn.Do[*kmsg.AddRaftVoterResponse](conn, add).ErrorCode, nil)
				tn.Equal(t, "voters", len(quorum().CurrentVoters), 3)
			})
		})
	}
}

func TestFeaturesThatCannotChangeAreRefused(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		for _, update := range []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: "klamm.version", MaxVersionLevel: 1, UpgradeType: 3},
			{Feature: "klamm.version", MaxVersionLevel: 99, UpgradeType: 1},
			{Feature: "klamm.version", MaxVersionLevel: 2},
			{Feature: "metadata.version", MaxVersionLevel: 29, UpgradeType: 2},
			{Feature: "another", MaxVersionLevel: 1, UpgradeType: 1},
		} {
			req := &kmsg.UpdateFeaturesRequest{Version: 2, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{update}}
			tn.Code(t, fmt.Sprint(update), tn.Do[*kmsg.UpdateFeaturesResponse](n.Client(), req).ErrorCode, kerr.InvalidUpdateVersion)
		}
	})
}
