package api_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/controller/link"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestEveryAdvertisedVersionAnswersCorrectly(t *testing.T) {
	var apis, forClients []kmsg.ApiVersionsResponseApiKey
	tn.Run(t, func(_ *testing.T, n *tn.Node) { apis, forClients = advertisedAnywhere(n), advertised(n.Client()) })
	tn.Equal(t, "APIs with a sample", len(samples([16]byte{})), len(apis))
	for _, api := range apis {
		key := kmsg.Key(api.ApiKey)
		if newest, _ := kversion.Stable().LookupMaxKeyVersion(api.ApiKey); api.MaxVersion != newest {
			t.Errorf("%s is served up to version %d, and the protocol has %d", key.Name(), api.MaxVersion, newest)
		}
		oldest := map[kmsg.Key]int16{
			kmsg.Fetch: 4, kmsg.AlterPartition: 2, kmsg.ShareGroupHeartbeat: 1, kmsg.ShareGroupDescribe: 1, kmsg.ShareFetch: 1, kmsg.ShareAcknowledge: 1,
		}
		if api.MinVersion != oldest[key] {
			t.Errorf("%s is served only from version %d", key.Name(), api.MinVersion)
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			t.Run(fmt.Sprintf("%s/v%d", key.Name(), version), func(t *testing.T) {
				tn.Run(t, func(t *testing.T, n *tn.Node) {
					s := samples(furnish(n))[key]
					if s.prepare != nil {
						s.prepare(n)
					}
					c := n.Client()
					if !lists(forClients, api.ApiKey) {
						c = n.DialController()
					}
					s.check(t, tn.Do[kmsg.Response](c, tn.At(version, s.request)))
				}, quickGroups...)
			})
		}
	}
}

func TestUnknownAPIVersionsVersionIsAnsweredInVersionZero(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		c := n.Dial()
		c.SendBytes(tn.RawFrame(kmsg.ApiVersions.Int16(), 99, []byte("a body from the future")))
		frame, err := c.ReadFrame()
		var resp kmsg.ApiVersionsResponse
		tn.Equal(t, "error", errors.Join(err, tn.Decode(frame, &resp)), nil)
		tn.Code(t, "reply", resp.ErrorCode, kerr.UnsupportedVersion)
		tn.Equal(t, "range", resp.ApiKeys, []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 5}})
		c.Ping()
	})
}

func TestOtherUnknownVersionsCloseTheConnection(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		for _, req := range []kmsg.Request{tn.At(3, tn.Fetch("t")), tn.At(14, metadataOf()), tn.At(-1, metadataOf())} {
			c := n.Dial()
			c.Send(req)
			c.ExpectEnd()
		}
	})
}

func TestGreetingsAreChecked(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		for _, test := range []struct {
			software string
			cluster  *string
			node     int32
			want     *kerr.Error
		}{
			{"a.b-c", new(n.ClusterID()), 1, nil},
			{"a b", nil, -1, kerr.InvalidRequest},
			{"a", nil, 1, kerr.InvalidRequest},
			{"a", new("another"), 1, kerr.RebootstrapRequired},
			{"a", new(n.ClusterID()), 2, kerr.RebootstrapRequired},
		} {
			req := &kmsg.ApiVersionsRequest{Version: 5, ClientSoftwareName: test.software, ClientSoftwareVersion: "1", ClusterID: test.cluster, NodeID: test.node}
			tn.Code(t, fmt.Sprint(test), tn.Do[*kmsg.ApiVersionsResponse](n.Client(), req).ErrorCode, test.want)
		}
	})
}

func TestControllerListenersServeOnlyTheirSubset(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		var served []kmsg.Key
		for _, api := range advertised(n.DialController()) {
			served = append(served, kmsg.Key(api.ApiKey))
		}
		tn.Equal(t, "APIs", served, []kmsg.Key{
			kmsg.SASLHandshake, kmsg.ApiVersions, kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.DescribeConfigs,
			kmsg.AlterConfigs, kmsg.SASLAuthenticate, kmsg.CreatePartitions,
			kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken, kmsg.DescribeDelegationToken,
			kmsg.ElectLeaders, kmsg.IncrementalAlterConfigs,
			kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments,
			kmsg.AlterClientQuotas, kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials, kmsg.DescribeQuorum, kmsg.AlterPartition,
			kmsg.UpdateFeatures, kmsg.Envelope, kmsg.DescribeCluster, kmsg.BrokerRegistration, kmsg.BrokerHeartbeat,
			kmsg.UnregisterBroker, kmsg.AllocateProducerIDs, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter, kmsg.UnregisterController,
		})
		for key, s := range samples([16]byte{}) {
			c := n.DialController()
			if c.Send(tn.At(s.request.MaxVersion(), s.request)); slices.Contains(served, key) {
				c.Receive()
			} else {
				c.ExpectEnd()
			}
		}
		describe := func(c *tn.Conn, endpoints int8) *kmsg.DescribeClusterResponse {
			return tn.Do[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: endpoints})
		}
		tn.Equal(t, "controller's port", describe(n.DialController(), 2).Brokers[0].Port, 9093)
		tn.Code(t, "brokers from a controller", describe(n.DialController(), 1).ErrorCode, kerr.MismatchedEndpointType)
		tn.Code(t, "controllers from a broker", describe(n.Dial(), 2).ErrorCode, kerr.MismatchedEndpointType)
		tn.Equal(t, "controller id after an error", describe(n.Dial(), 3).ControllerID, -1)
	})
}

func TestClientListenersServeNoCallsBetweenNodes(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		requests := []kmsg.Request{&link.QuorumRequest{}, &link.ReportRequest{}, &link.TierRequest{}}
		for _, s := range peerSamples() {
			requests = append(requests, tn.At(s.request.MaxVersion(), s.request))
		}
		for _, req := range requests {
			c := n.Dial()
			c.Send(req)
			c.ExpectEnd()
		}
	})
}

func TestAnEnvelopeTakesOnlyAdminRequests(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		whole := envelope(tn.CreateTopic("t", 1)).RequestData
		for name, test := range map[string]struct {
			req  *kmsg.EnvelopeRequest
			want *kerr.Error
		}{
			"nothing":         {&kmsg.EnvelopeRequest{}, kerr.InvalidRequest},
			"a cut-off body":  {&kmsg.EnvelopeRequest{RequestData: whole[:len(whole)-2]}, kerr.InvalidRequest},
			"a fetch":         {envelope(tn.Fetch("t")), kerr.InvalidRequest},
			"an envelope":     {envelope(envelope(tn.CreateTopic("t", 1))), kerr.InvalidRequest},
			"a later version": {envelope(tn.At(99, tn.CreateTopic("t", 1))), kerr.UnsupportedVersion},
		} {
			tn.Code(t, name, tn.Do[*kmsg.EnvelopeResponse](n.DialController(), test.req).ErrorCode, test.want)
		}
	})
}
