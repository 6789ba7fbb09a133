package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// A lone node can only refuse some of these, which still shows that it understood them.
func controllerSamples() []sample {
	elect := &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{1, 2}}}}
	features := &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: metadata.LevelFeature, MaxVersionLevel: int16(metadata.MaxLevel), UpgradeType: 1},
	}}
	return []sample{
		sampleOf(elect, func(t *testing.T, r *kmsg.ElectLeadersResponse) {
			tn.Code(t, "a led partition", r.Topics[0].Partitions[0].ErrorCode, kerr.ElectionNotNeeded)
			tn.Code(t, "no partition", r.Topics[0].Partitions[1].ErrorCode, kerr.UnknownTopicOrPartition)
		}),
		sampleOf(reassign(1), func(t *testing.T, r *kmsg.AlterPartitionAssignmentsResponse) {
			tn.Equal(t, "results", r.Topics[0].Partitions, []kmsg.AlterPartitionAssignmentsResponseTopicPartition{{}})
		}),
		sampleOf(&kmsg.ListPartitionReassignmentsRequest{Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: "u", Partitions: []int32{0}}}},
			func(t *testing.T, r *kmsg.ListPartitionReassignmentsResponse) {
				tn.Equal(t, "response", r, &kmsg.ListPartitionReassignmentsResponse{})
			}),
		sampleOf(describeQuorum(), func(t *testing.T, r *kmsg.DescribeQuorumResponse) {
			p := r.Topics[0].Partitions[0]
			tn.Equal(t, "leader and voter", []int32{p.LeaderID, p.CurrentVoters[0].ReplicaID}, []int32{1, 1})
			tn.Equal(t, "the voter's end", p.CurrentVoters[0].LogEndOffset, p.HighWatermark)
			tn.Equal(t, "has the address", len(r.Nodes) == 1 && r.Nodes[0].Listeners[0].Port == 9093, r.Version >= 2)
		}),
		sampleOf(features, func(t *testing.T, r *kmsg.UpdateFeaturesResponse) {
			tn.Code(t, "updating", r.ErrorCode, nil)
			tn.Equal(t, "has a result", len(r.Results) == 1, r.Version <= 1)
		}),
		sampleOf(&kmsg.UnregisterBrokerRequest{BrokerID: 7}, func(t *testing.T, r *kmsg.UnregisterBrokerResponse) {
			tn.Code(t, "unregistering", r.ErrorCode, kerr.BrokerIDNotRegistered)
		}),
		sampleOf(&kmsg.UnregisterControllerRequest{ControllerID: 7}, func(t *testing.T, r *kmsg.UnregisterControllerResponse) {
			tn.Code(t, "unregistering", r.ErrorCode, kerr.ControllerIDNotRegistered)
		}),
		sampleOf(&kmsg.AddRaftVoterRequest{ClusterID: new("another"), VoterID: 7}, func(t *testing.T, r *kmsg.AddRaftVoterResponse) {
			tn.Code(t, "adding", r.ErrorCode, kerr.InconsistentClusterID)
		}),
		sampleOf(&kmsg.RemoveRaftVoterRequest{VoterID: 7, VoterDirectoryID: [16]byte{1}}, func(t *testing.T, r *kmsg.RemoveRaftVoterResponse) {
			tn.Code(t, "removing", r.ErrorCode, kerr.VoterNotFound)
		}),
	}
}

// peerSamples are for controller listeners only, and come from a broker that is not registered.
func peerSamples() []sample {
	register := &kmsg.BrokerRegistrationRequest{
		BrokerID: 7, ClusterID: "another", LogDirs: [][16]byte{{1}}, Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "A", Host: "10.0.0.7", Port: 1}},
		Features: []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.LevelFeature, MaxSupportedVersion: int16(metadata.MaxLevel)}},
	}
	alter := &kmsg.AlterPartitionRequest{BrokerID: 7, Topics: []kmsg.AlterPartitionRequestTopic{
		{TopicID: standInID, Partitions: []kmsg.AlterPartitionRequestTopicPartition{{NewISR: []int32{1}}}},
	}}
	return []sample{
		sampleOf(register, func(t *testing.T, r *kmsg.BrokerRegistrationResponse) {
			want := kerr.InconsistentClusterID
			if r.Version < 2 {
				want = kerr.InvalidRegistration // It cannot name its directory.
			}
			tn.Code(t, "registering", r.ErrorCode, want)
		}),
		sampleOf(&kmsg.BrokerHeartbeatRequest{BrokerID: 7}, func(t *testing.T, r *kmsg.BrokerHeartbeatResponse) {
			tn.Code(t, "heartbeat", r.ErrorCode, kerr.BrokerIDNotRegistered)
		}),
		sampleOf(alter, func(t *testing.T, r *kmsg.AlterPartitionResponse) {
			tn.Code(t, "altering", r.Topics[0].Partitions[0].ErrorCode, kerr.StaleBrokerEpoch)
		}),
		sampleOf(&kmsg.AllocateProducerIDsRequest{BrokerID: 7}, func(t *testing.T, r *kmsg.AllocateProducerIDsResponse) {
			tn.Equal(t, "block", r.ProducerIDLen, 1000)
		}),
		sampleOf(envelope(tn.CreateTopic("new", 1)), func(t *testing.T, r *kmsg.EnvelopeResponse) {
			inner, _ := tn.CreateTopic("new", 1).ResponseKind().(*kmsg.CreateTopicsResponse)
			tn.Equal(t, "error", tn.Decode(r.ResponseData, inner), nil)
			tn.Code(t, "creating", inner.Topics[0].ErrorCode, nil)
		}),
	}
}

func envelope(req kmsg.Request) *kmsg.EnvelopeRequest {
	return &kmsg.EnvelopeRequest{RequestData: tn.Frame(req, 0)[4:]}
}

// reassign moves t-0, or cancels its move.
func reassign(replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{Version: 1, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}},
	}}
}

func describeQuorum() *kmsg.DescribeQuorumRequest {
	return &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}
}
