package api

import (
	"context"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// The limits on a request's size, besides socket.request.max.bytes.
	smallRequest = 64 << 10
	largeRequest = 16 << 20
	// peerRequest leaves room to wrap a large request, or the quorum's largest message.
	peerRequest = largeRequest + smallRequest
	anyRequest  = math.MaxInt32
)

type endpoint struct {
	key                    kmsg.Key
	name                   string
	minVersion, maxVersion int16
	wire.Spec
	layout layout
	// keepsBytes is set if the decoded request points into the frame.
	keepsBytes bool
	// fromMember is set if a coordinator may keep the request, and who sent it.
	fromMember bool
	on         listeners
	// An API that the active controller answers has admin, and any other but Produce has handle.
	handle handler
	admin  adminHandler
	// needs, if set, is what the caller of admin must be allowed on the cluster. Other handlers authorize for themselves.
	needs kmsg.ACLOperation
	// enforced is set if a broker must not report admin's success before it has the change.
	enforced bool
	// unseen is set if admin changes nothing that an image shows.
	unseen bool
	// changes is set if the API is an admin change, which is audited.
	changes changeLister
	// private makes the request of an API that Kafka does not have.
	private func() kmsg.Request
	seconds prometheus.Observer
}

// listeners says which serve an API.
type listeners uint8

const (
	onBrokers listeners = iota
	onControllers
	onBoth
)

// handler completes the call's reply.
type handler func(context.Context, *call, kmsg.Request) error

func (e *endpoint) hasVersion(version int16) bool {
	return e.minVersion <= version && version <= e.maxVersion
}

func (e *endpoint) newRequest(version int16) kmsg.Request {
	if e.private != nil {
		return e.private()
	}
	req := e.key.Request()
	req.SetVersion(version)
	return req
}

// custom adapts a handler that writes its own reply.
func custom[Req kmsg.Request](handle func(context.Context, *call, Req) error) handler {
	return func(ctx context.Context, c *call, req kmsg.Request) error {
		typed, _ := req.(Req)
		return handle(ctx, c, typed)
	}
}

// plain adapts a handler that fills in a response, which starts with the protocol's defaults.
func plain[Req kmsg.Request, Resp kmsg.Response](handle func(context.Context, *call, Req, Resp)) handler {
	return custom(func(ctx context.Context, c *call, req Req) error {
		resp, _ := req.ResponseKind().(Resp)
		handle(ctx, c, req, resp)
		c.respond(resp)
		return nil
	})
}

func table() []*endpoint {
	all := slices.Concat(clientAPIs(), groupAPIs(), transactionAPIs(), shareStateAPIs(), adminAPIs(), userAPIs(), forNodesOnly(peerAPIs()))
	listers := changeListers()
	for _, e := range all {
		e.changes = listers[e.key]
		if e.private == nil {
			e.name = e.key.Name()
		}
		if e.admin != nil {
			e.on, e.handle = onBoth, handleAdmin
		}
	}
	return all
}

func clientAPIs() []*endpoint {
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: largeRequest}
	return []*endpoint{
		// Versions 0 to 2 are refused, but librdkafka compresses only for a broker that lists them.
		{key: kmsg.Produce, maxVersion: 13, Spec: wire.Spec{MaxBytes: anyRequest, Overlaps: true}, keepsBytes: true, layout: produceLayout},
		{key: kmsg.Fetch, minVersion: 4, maxVersion: 18, Spec: large, keepsBytes: true, layout: fetchLayout, handle: custom(handleFetch)},
		{key: kmsg.ShareFetch, minVersion: 1, maxVersion: 2, Spec: large, layout: shareFetchLayout, handle: custom(handleShareFetch)},
		{key: kmsg.ShareAcknowledge, minVersion: 1, maxVersion: 2, Spec: large, layout: shareAcknowledgeLayout, handle: plain(handleShareAcknowledge)},
		{key: kmsg.ListOffsets, maxVersion: 11, Spec: large, layout: listOffsetsLayout, handle: plain(handleListOffsets)},
		{key: kmsg.Metadata, maxVersion: 13, Spec: large, layout: metadataLayout, handle: custom(handleMetadata)},
		{key: kmsg.ApiVersions, maxVersion: 5, Spec: small, on: onBoth, layout: apiVersionsLayout, handle: plain(handleAPIVersions)},
		{key: kmsg.SASLHandshake, maxVersion: wire.MaxSASLHandshakeVersion, Spec: small, on: onBoth, layout: saslHandshakeLayout, handle: plain(handleSASLHandshake)},
		{key: kmsg.SASLAuthenticate, maxVersion: wire.MaxSASLAuthenticateVersion, Spec: small, on: onBoth, keepsBytes: true, layout: saslAuthenticateLayout, handle: plain(handleSASLAuthenticate)},
		{key: kmsg.DeleteRecords, maxVersion: 2, Spec: large, layout: deleteRecordsLayout, handle: plain(handleDeleteRecords)},
		{key: kmsg.OffsetForLeaderEpoch, maxVersion: 4, Spec: large, layout: offsetForLeaderEpochLayout, handle: plain(handleOffsetForLeaderEpoch)},
		{key: kmsg.DescribeACLs, maxVersion: 3, Spec: small, on: onBoth, layout: aclFields, handle: plain(handleDescribeACLs)},
		{key: kmsg.DescribeConfigs, maxVersion: 4, Spec: large, on: onBoth, layout: describeConfigsLayout, handle: plain(handleDescribeConfigs)},
		{key: kmsg.DescribeLogDirs, maxVersion: 5, Spec: large, layout: describeLogDirsLayout, handle: plain(handleDescribeLogDirs)},
		{key: kmsg.AlterReplicaLogDirs, maxVersion: 2, Spec: large, layout: alterReplicaLogDirsLayout, handle: plain(handleAlterReplicaLogDirs)},
		{key: kmsg.DescribeCluster, maxVersion: 2, Spec: small, on: onBoth, layout: describeClusterLayout, handle: plain(handleDescribeCluster)},
		{key: kmsg.DescribeClientQuotas, maxVersion: 1, Spec: small, layout: describeClientQuotasLayout, handle: plain(handleDescribeClientQuotas)},
		{key: kmsg.DescribeProducers, Spec: large, layout: describeProducersLayout, handle: plain(handleDescribeProducers)},
		{key: kmsg.ListConfigResources, maxVersion: 1, Spec: small, layout: listConfigResourcesLayout, handle: plain(handleListConfigResources)},
		{key: kmsg.DescribeTopicPartitions, Spec: large, layout: describeTopicPartitionsLayout, handle: plain(handleDescribeTopicPartitions)},
	}
}

func adminAPIs() []*endpoint {
	const alter, describe = kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: largeRequest}
	return []*endpoint{
		{key: kmsg.CreateTopics, maxVersion: 7, Spec: large, layout: createTopicsLayout, admin: admin(handleCreateTopics)},
		{key: kmsg.DeleteTopics, maxVersion: 6, Spec: large, layout: deleteTopicsLayout, admin: admin(handleDeleteTopics)},
		{key: kmsg.CreateACLs, maxVersion: 3, Spec: large, needs: alter, enforced: true, layout: createACLsLayout, admin: admin(handleCreateACLs)},
		{key: kmsg.DeleteACLs, maxVersion: 3, Spec: large, needs: alter, enforced: true, layout: deleteACLsLayout, admin: admin(handleDeleteACLs)},
		{key: kmsg.AlterConfigs, maxVersion: 2, Spec: large, layout: alterConfigsLayout, admin: admin(handleAlterConfigs)},
		{key: kmsg.CreatePartitions, maxVersion: 3, Spec: large, layout: createPartitionsLayout, admin: admin(handleCreatePartitions)},
		{key: kmsg.IncrementalAlterConfigs, maxVersion: 1, Spec: large, layout: incrementalAlterConfigsLayout, admin: admin(handleIncrementalAlterConfigs)},
		{key: kmsg.AlterClientQuotas, maxVersion: 1, Spec: large, layout: alterClientQuotasLayout, admin: admin(handleAlterClientQuotas)},
		{key: kmsg.ElectLeaders, maxVersion: 2, Spec: large, needs: alter, layout: electLeadersLayout, admin: admin(handleElectLeaders)},
		{key: kmsg.AlterPartitionAssignments, maxVersion: 1, Spec: large, needs: alter, layout: alterReassignmentsLayout, admin: admin(handleAlterReassignments)},
		{key: kmsg.ListPartitionReassignments, Spec: large, unseen: true, needs: describe, layout: listReassignmentsLayout, admin: admin(handleListReassignments)},
		{key: kmsg.DescribeQuorum, maxVersion: 2, Spec: small, unseen: true, needs: describe, layout: describeQuorumLayout, admin: admin(handleDescribeQuorum)},
		{key: kmsg.UpdateFeatures, maxVersion: 2, Spec: small, needs: alter, layout: updateFeaturesLayout, admin: admin(handleUpdateFeatures)},
		{key: kmsg.UnregisterBroker, Spec: small, needs: alter, layout: unregisterLayout, admin: admin(handleUnregisterBroker)},
		{key: kmsg.AddRaftVoter, maxVersion: 1, Spec: small, unseen: true, needs: alter, layout: addRaftVoterLayout, admin: admin(handleAddRaftVoter)},
		{key: kmsg.RemoveRaftVoter, Spec: small, unseen: true, needs: alter, layout: removeRaftVoterLayout, admin: admin(handleRemoveRaftVoter)},
		{key: kmsg.UnregisterController, Spec: small, unseen: true, needs: alter, layout: unregisterLayout, admin: admin(handleUnregisterController)},
	}
}

// userAPIs have keepsBytes for their salts and HMACs.
func userAPIs() []*endpoint {
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: largeRequest}
	return []*endpoint{
		{key: kmsg.DescribeUserSCRAMCredentials, Spec: large, on: onBoth, layout: describeUsersLayout, handle: plain(handleDescribeUsers)},
		{key: kmsg.AlterUserSCRAMCredentials, Spec: large, needs: kmsg.ACLOperationAlter, enforced: true, keepsBytes: true, layout: alterUsersLayout, admin: admin(handleAlterUsers)},
		{key: kmsg.CreateDelegationToken, maxVersion: 3, Spec: small, layout: createTokenLayout, admin: admin(handleCreateToken)},
		{key: kmsg.RenewDelegationToken, maxVersion: 2, Spec: small, keepsBytes: true, layout: changeTokenLayout, admin: admin(handleRenewToken)},
		{key: kmsg.ExpireDelegationToken, maxVersion: 2, Spec: small, enforced: true, keepsBytes: true, layout: changeTokenLayout, admin: admin(handleExpireToken)},
		{key: kmsg.DescribeDelegationToken, maxVersion: 3, Spec: small, on: onBoth, layout: describeTokensLayout, handle: plain(handleDescribeTokens)},
	}
}

func peerAPIs() []*endpoint {
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: peerRequest}
	return []*endpoint{
		{key: kmsg.AlterPartition, minVersion: 2, maxVersion: 3, Spec: large, on: onControllers, layout: alterPartitionLayout, handle: fromBroker(link.ServeAlterISR)},
		{key: kmsg.Envelope, Spec: large, on: onControllers, keepsBytes: true, layout: envelopeLayout, handle: plain(handleEnvelope)},
		// Its tagged fields point into the frame.
		{key: kmsg.BrokerRegistration, maxVersion: 4, Spec: large, on: onControllers, keepsBytes: true, layout: brokerRegistrationLayout, handle: fromBroker(link.ServeRegistration)},
		{key: kmsg.BrokerHeartbeat, maxVersion: 2, Spec: small, on: onControllers, layout: brokerHeartbeatLayout, handle: fromBroker(link.ServeHeartbeat)},
		{key: kmsg.AllocateProducerIDs, Spec: small, on: onControllers, layout: allocateProducerIDsLayout, handle: fromBroker(link.ServeProducerIDs)},
		{
			key: link.QuorumKey, name: "KlammQuorum", private: func() kmsg.Request { return new(link.QuorumRequest) },
			Spec: large, on: onControllers, layout: quorumLayout, handle: plain(handleQuorum),
		},
		{
			key: link.ReportKey, name: "KlammReport", private: func() kmsg.Request { return new(link.ReportRequest) },
			Spec: large, on: onControllers, layout: reportLayout, handle: fromBroker(link.ServeReport),
		},
		{
			key: link.TierKey, name: "KlammAlterTier", private: func() kmsg.Request { return new(link.TierRequest) },
			Spec: large, on: onControllers, layout: alterTierLayout, handle: fromBroker(link.ServeAlterTier),
		},
		{
			key: link.LettersKey, name: "KlammDeadLetters", private: func() kmsg.Request { return new(link.LettersRequest) },
			Spec: wire.Spec{MaxBytes: anyRequest}, keepsBytes: true, layout: lettersLayout, handle: plain(handleLetters),
		},
		{
			key: link.BindKey, name: "KlammBind", private: func() kmsg.Request { return new(link.BindRequest) },
			Spec: small, layout: bindLayout, handle: plain(handleBind),
		},
	}
}
