package api

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// changeListers has the APIs that are admin changes.
func changeListers() map[kmsg.Key]changeLister {
	return map[kmsg.Key]changeLister{
		kmsg.CreateTopics: lists(listCreatedTopics), kmsg.DeleteTopics: lists(listDeletedTopics),
		kmsg.CreatePartitions: lists(listCreatedPartitions), kmsg.DeleteRecords: lists(listDeletedRecords),
		kmsg.AlterConfigs: lists(listReplacedConfigs), kmsg.IncrementalAlterConfigs: lists(listAlteredConfigs),
		kmsg.ElectLeaders: lists(listElections), kmsg.AlterPartitionAssignments: lists(listReassignments),
		kmsg.AlterReplicaLogDirs: lists(listMovedReplicas), kmsg.WriteTxnMarkers: lists(listMarkers),
		kmsg.DeleteGroups: lists(listDeletedGroups), kmsg.OffsetDelete: lists(listDeletedOffsets),
		kmsg.AlterShareGroupOffsets: lists(listResetShareOffsets), kmsg.DeleteShareGroupOffsets: lists(listDeletedShareOffsets),

		kmsg.UpdateFeatures: lists(listFeatures), kmsg.UnregisterBroker: lists(listUnregisteredBroker),
		kmsg.UnregisterController: lists(listUnregisteredController),
		kmsg.AddRaftVoter:         lists(listAddedVoter), kmsg.RemoveRaftVoter: lists(listRemovedVoter),

		kmsg.CreateACLs: lists(listCreatedACLs), kmsg.DeleteACLs: lists(listDeletedACLs),
		kmsg.AlterUserSCRAMCredentials: lists(listCredentials), kmsg.AlterClientQuotas: lists(listQuotas),
		kmsg.CreateDelegationToken: lists(listCreatedToken), kmsg.RenewDelegationToken: lists(listRenewedToken),
		kmsg.ExpireDelegationToken: lists(listExpiredToken),
	}
}

func topicResource(name string) string { return audit.Resource(kmsg.ACLResourceTypeTopic, name) }

// codes finds the result of a request's item, since a response may have another order.
type codes[K comparable] map[K]int16

func codesOf[T any, K comparable](results []T, of func(T) (K, int16)) codes[K] {
	found := codes[K]{}
	for _, result := range results {
		key, code := of(result)
		found[key] = code
	}
	return found
}

type topicPartition struct {
	topic     string
	partition int32
}

func listCreatedTopics(req *kmsg.CreateTopicsRequest, resp *kmsg.CreateTopicsResponse, n note) {
	if req.ValidateOnly {
		return
	}
	code := codesOf(resp.Topics, func(t kmsg.CreateTopicsResponseTopic) (string, int16) { return t.Topic, t.ErrorCode })
	for _, t := range req.Topics {
		var settings strings.Builder
		for _, s := range t.Configs {
			settings.WriteString(" " + shownSetting(config.ScopeTopic, s.Name, s.Value))
		}
		n(topicResource(t.Topic), code[t.Topic], "partitions=%d replicas=%d%s", t.NumPartitions, t.ReplicationFactor, settings.String())
	}
}

func listDeletedTopics(_ *kmsg.DeleteTopicsRequest, resp *kmsg.DeleteTopicsResponse, n note) {
	for _, t := range resp.Topics {
		if t.Topic != nil {
			n(topicResource(*t.Topic), t.ErrorCode, "")
		} else {
			n(topicResource(""), t.ErrorCode, "id=%s", metadata.ID(t.TopicID))
		}
	}
}

func listCreatedPartitions(req *kmsg.CreatePartitionsRequest, resp *kmsg.CreatePartitionsResponse, n note) {
	if req.ValidateOnly {
		return
	}
	code := codesOf(resp.Topics, func(t kmsg.CreatePartitionsResponseTopic) (string, int16) { return t.Topic, t.ErrorCode })
	for _, t := range req.Topics {
		n(topicResource(t.Topic), code[t.Topic], "partitions=%d", t.Count)
	}
}

func listDeletedRecords(_ *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse, n note) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			n(topicResource(t.Topic), p.ErrorCode, "partition=%d start=%d", p.Partition, p.LowWatermark)
		}
	}
}

func shownSetting(scope config.Scope, name string, value *string) string {
	switch {
	case value == nil:
		return name
	case scope.Sensitive(name):
		return name + "=[hidden]"
	}
	return name + "=" + *value
}

// configured names a resource of the config APIs, and gives the scope that says which of its keys are secret.
func configured(kind kmsg.ConfigResourceType, name string) (string, config.Scope) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return topicResource(name), config.ScopeTopic
	case kmsg.ConfigResourceTypeGroupConfig:
		return audit.Resource(kmsg.ACLResourceTypeGroup, name), config.ScopeGroup
	default:
		return kind.String() + ":" + name, config.ScopeNode
	}
}

func listReplacedConfigs(req *kmsg.AlterConfigsRequest, resp *kmsg.AlterConfigsResponse, n note) {
	if req.ValidateOnly {
		return
	}
	code := codesOf(resp.Resources, func(r kmsg.AlterConfigsResponseResource) (string, int16) {
		resource, _ := configured(r.ResourceType, r.ResourceName)
		return resource, r.ErrorCode
	})
	for _, r := range req.Resources {
		resource, scope := configured(r.ResourceType, r.ResourceName)
		n(resource, code[resource], "DELETE all")
		for _, s := range r.Configs {
			n(resource, code[resource], "SET %s", shownSetting(scope, s.Name, s.Value))
		}
	}
}

func listAlteredConfigs(req *kmsg.IncrementalAlterConfigsRequest, resp *kmsg.IncrementalAlterConfigsResponse, n note) {
	if req.ValidateOnly {
		return
	}
	code := codesOf(resp.Resources, func(r kmsg.IncrementalAlterConfigsResponseResource) (string, int16) {
		resource, _ := configured(r.ResourceType, r.ResourceName)
		return resource, r.ErrorCode
	})
	for _, r := range req.Resources {
		resource, scope := configured(r.ResourceType, r.ResourceName)
		for _, s := range r.Configs {
			n(resource, code[resource], "%s %s", s.Op, shownSetting(scope, s.Name, s.Value))
		}
	}
}

func listElections(req *kmsg.ElectLeadersRequest, resp *kmsg.ElectLeadersResponse, n note) {
	if resp.ErrorCode != 0 {
		n(audit.Cluster, resp.ErrorCode, "")
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			n(topicResource(t.Topic), p.ErrorCode, "partition=%d unclean=%t", p.Partition, req.ElectionType != 0)
		}
	}
}

func listReassignments(req *kmsg.AlterPartitionAssignmentsRequest, resp *kmsg.AlterPartitionAssignmentsResponse, n note) {
	listBalanceOrder(req, resp, n)
	code := codes[topicPartition]{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			code[topicPartition{t.Topic, p.Partition}] = p.ErrorCode
		}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			target := fmt.Sprint("replicas=", p.Replicas)
			if p.Replicas == nil {
				target = "cancel"
			}
			n(topicResource(t.Topic), cmp.Or(resp.ErrorCode, code[topicPartition{t.Topic, p.Partition}]), "partition=%d %s", p.Partition, target)
		}
	}
}

func listMovedReplicas(_ *kmsg.AlterReplicaLogDirsRequest, resp *kmsg.AlterReplicaLogDirsResponse, n note) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			n(topicResource(t.Topic), p.ErrorCode, "partition=%d", p.Partition)
		}
	}
}

func listMarkers(_ *kmsg.WriteTxnMarkersRequest, resp *kmsg.WriteTxnMarkersResponse, n note) {
	for _, m := range resp.Markers {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				n(topicResource(t.Topic), p.ErrorCode, "partition=%d producer=%d", p.Partition, m.ProducerID)
			}
		}
	}
}

func listDeletedGroups(_ *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse, n note) {
	for _, g := range resp.Groups {
		n(audit.Resource(kmsg.ACLResourceTypeGroup, g.Group), g.ErrorCode, "")
	}
}

func listDeletedOffsets(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse, n note) {
	group := audit.Resource(kmsg.ACLResourceTypeGroup, req.Group)
	if resp.ErrorCode != 0 {
		n(group, resp.ErrorCode, "")
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			n(group, p.ErrorCode, "topic=%s partition=%d", t.Topic, p.Partition)
		}
	}
}
