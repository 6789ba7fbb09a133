package api_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func settingsIn(n *tn.Node, req *kmsg.DescribeConfigsRequest) map[string]string {
	settings := map[string]string{}
	for _, s := range tn.Do[*kmsg.DescribeConfigsResponse](n.Client(), req).Resources[0].Configs {
		settings[s.Name] = *cmp.Or(s.Value, new("null")) + " " + s.Source.String()
	}
	return settings
}

func TestSettingsAreDescribedWithTheirSources(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1, "retention.ms=5")
		topic, broker := settingsIn(n, describeConfigs(kmsg.ConfigResourceTypeTopic, "t")), settingsIn(n, describeConfigs(kmsg.ConfigResourceTypeBroker, "1"))
		tn.Equal(t, "unset", topic["cleanup.policy"], "delete DEFAULT_CONFIG")
		tn.Equal(t, "set", topic["retention.ms"], "5 DYNAMIC_TOPIC_CONFIG")
		tn.Equal(t, "inherited", topic["retention.bytes"], "9 STATIC_BROKER_CONFIG")
		tn.Equal(t, "broker's", broker["default.replication.factor"], "1 DEFAULT_CONFIG")
		for req, want := range map[*kmsg.DescribeConfigsRequest]*kerr.Error{
			describeConfigs(kmsg.ConfigResourceTypeTopic, "none"): kerr.UnknownTopicOrPartition,
			describeConfigs(kmsg.ConfigResourceTypeBroker, "2"):   kerr.InvalidRequest,
		} {
			tn.Code(t, "describing", tn.Do[*kmsg.DescribeConfigsResponse](n.Client(), req).Resources[0].ErrorCode, want)
		}
	}, "log.retention.bytes=9")
}

func TestAResourceNamedTwiceIsDescribedWithAllKeysAskedFor(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		req := describeConfigs(kmsg.ConfigResourceTypeTopic, "t", "retention.ms")
		req.Resources = append(req.Resources, describeConfigs(kmsg.ConfigResourceTypeTopic, "t", "segment.ms").Resources...)
		tn.Equal(t, "keys", slices.Sorted(maps.Keys(settingsIn(n, req))), []string{"retention.ms", "segment.ms"})
		all := describeConfigs(kmsg.ConfigResourceTypeTopic, "t")
		req.Resources = slices.Insert(req.Resources, 1, all.Resources...)
		tn.Equal(t, "settings", settingsIn(n, req), settingsIn(n, all))
	})
}

func TestAlteringReplacesAllAndIncrementalAlteringOnlyThoseNamed(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const topic = kmsg.ConfigResourceTypeTopic
		n.Create("t", 1, "retention.ms=5")
		both := describeConfigs(topic, "t", "retention.ms", "segment.ms")
		n.Set(topic, "t", "segment.ms=6")
		tn.Equal(t, "incremental", settingsIn(n, both), map[string]string{"retention.ms": "5 DYNAMIC_TOPIC_CONFIG", "segment.ms": "6 DYNAMIC_TOPIC_CONFIG"})
		tn.Do[kmsg.Response](n.Client(), replaceConfigs("t", "segment.ms", "7"))
		replaced := map[string]string{"retention.ms": "604800000 DEFAULT_CONFIG", "segment.ms": "7 DYNAMIC_TOPIC_CONFIG"}
		tn.Equal(t, "replaced", settingsIn(n, both), replaced)

		appending, trial := tn.Set(topic, "t", "segment.ms=8"), tn.Set(topic, "t", "segment.ms=8")
		appending.Resources[0].Configs[0].Op, trial.ValidateOnly = kmsg.IncrementalAlterConfigOpAppend, true
		for req, want := range map[kmsg.Request]*kerr.Error{
			appending: kerr.InvalidConfig, tn.Set(topic, "t", "no.such.key=1"): kerr.InvalidConfig, trial: nil,
			tn.Set(kmsg.ConfigResourceTypeBroker, "1", "num.partitions=2"): kerr.InvalidRequest, // It is static, as in Kafka.
		} {
			tn.Code(t, fmt.Sprint(req), tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), req).Resources[0].ErrorCode, want)
		}
		tn.Equal(t, "unchanged", settingsIn(n, both), replaced)
	})
}

func TestRefusedTopicsAreNotCreated(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("a.b", -1)
		twice, replicated := tn.CreateTopic("t", 1), tn.CreateTopic("t", 1)
		twice.Topics, replicated.Topics[0].ReplicationFactor = append(twice.Topics, twice.Topics...), 2
		refused := map[*kmsg.CreateTopicsRequest]*kerr.Error{
			twice: kerr.InvalidRequest, replicated: kerr.InvalidReplicationFactor,
			tn.CreateTopic("t", 0): kerr.InvalidPartitions, tn.CreateTopic("a.b", 1): kerr.TopicAlreadyExists,
			tn.CreateTopic("t", 1, "retention.ms=soon"): kerr.InvalidConfig,
		}
		for _, name := range []string{"", ".", "..", "a b", "a_b", strings.Repeat("a", 250)} {
			refused[tn.CreateTopic(name, 1)] = kerr.InvalidTopicException
		}
		for req, want := range refused {
			topics := tn.Do[*kmsg.CreateTopicsResponse](n.Client(), req).Topics
			tn.Code(t, fmt.Sprint(req), topics[0].ErrorCode, want)
			tn.Equal(t, "results, partitions and replicas", []int{len(topics), int(topics[0].NumPartitions), int(topics[0].ReplicationFactor)}, []int{1, -1, -1})
		}
		tn.Equal(t, "partitions", n.Metric("klamm_partitions"), 4)
	}, "num.partitions=4")
}

func TestAddedPartitionsTakeWritesAtOnce(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, "a")
		tn.Do[kmsg.Response](n.Client(), &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}})
		tn.Equal(t, "offsets", []int64{n.Write("t", 0, "b"), n.Write("t", 1, "c")}, []int64{1, 0})
	})
}

func TestDeletingRecords(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("compact", 1, "cleanup.policy=compact")
		n.Create("t", 1)
		n.Write("t", 0, "a", "b", "c")
		for _, step := range []struct {
			topic             string
			before, wantStart int64
			want              *kerr.Error
		}{
			{"t", 4, -1, kerr.OffsetOutOfRange}, {"t", -2, -1, kerr.OffsetOutOfRange},
			{"compact", 0, -1, kerr.PolicyViolation}, {"none", 0, -1, kerr.UnknownTopicOrPartition},
			{"t", 2, 2, nil}, {"t", 1, 2, nil}, {"t", -1, 3, nil},
		} {
			got := tn.Do[*kmsg.DeleteRecordsResponse](n.Client(), tn.DeleteRecords(step.topic, step.before)).Topics[0].Partitions[0]
			tn.Code(t, fmt.Sprint(step), got.ErrorCode, step.want)
			tn.Equal(t, "start", got.LowWatermark, step.wantStart)
		}
		tn.Equal(t, "earliest", n.Offset("t", replica.Earliest), 3)
	})
}

func TestDeletingTopicsByID(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		req := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: n.Create("t", 1)}, {TopicID: [16]byte{1}}}}
		topics := tn.Do[*kmsg.DeleteTopicsResponse](n.Client(), req).Topics
		tn.Equal(t, "name", topics[0].Topic, new("t"))
		tn.Code(t, "unknown id", topics[1].ErrorCode, kerr.UnknownTopicID)
		tn.Equal(t, "partitions", n.Metric("klamm_partitions"), 0)
	})
}

func TestDisabledDeletionHasAnOlderCodeForOlderVersions(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		for version, want := range map[int16]*kerr.Error{2: kerr.InvalidRequest, 3: kerr.TopicDeletionDisabled} {
			tn.Code(t, "deleting", tn.Do[*kmsg.DeleteTopicsResponse](n.Client(), tn.At(version, tn.DeleteTopic("t"))).Topics[0].ErrorCode, want)
		}
	}, "delete.topic.enable=false")
}

func TestChangesThatCannotBeCommittedGetRetriableErrors(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync {
				return errors.New("the disk is broken")
			}
			return nil
		})
		c := n.Client()
		tn.Code(t, "creating", tn.Do[*kmsg.CreateTopicsResponse](c, tn.CreateTopic("new", 1)).Topics[0].ErrorCode, kerr.KafkaStorageError)
		synctest.Wait() // That was the end of this controller, and there is no other.
		tn.Code(t, "deleting", tn.Do[*kmsg.DeleteTopicsResponse](c, tn.DeleteTopic("t")).Topics[0].ErrorCode, kerr.RequestTimedOut)
		tn.Code(t, "creating on demand", topicsIn(n, tn.At(3, metadataOf("new")))[0].ErrorCode, kerr.UnknownTopicOrPartition)
		producer := tn.Do[*kmsg.InitProducerIDResponse](c, kmsg.NewPtrInitProducerIDRequest())
		tn.Code(t, "asking for an id", producer.ErrorCode, kerr.CoordinatorLoadInProgress)
		tn.Equal(t, "id", producer.ProducerID, -1)
	})
}

func TestLogDirsListEveryPartitionForNullAndNoneForEmpty(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		req := &kmsg.DescribeLogDirsRequest{Version: 4}
		dir := tn.Do[*kmsg.DescribeLogDirsResponse](n.Client(), req).Dirs[0]
		tn.Equal(t, "capacity", dir.TotalBytes, simdisk.DefaultCapacity)
		tn.Equal(t, "partitions", len(dir.Topics[0].Partitions), 2)
		req.Topics = []kmsg.DescribeLogDirsRequestTopic{}
		tn.Equal(t, "topics", len(tn.Do[*kmsg.DescribeLogDirsResponse](n.Client(), req).Dirs[0].Topics), 0)
	})
}

func moveToDir(dir, topic string, partitions ...int32) *kmsg.AlterReplicaLogDirsRequest {
	topics := []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: partitions}}
	return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{Dir: dir, Topics: topics}}}
}

func TestAReplicaCanBeMovedToTheDirectoryThatItIsIn(t *testing.T) {
	tn.RunRoles(t, threeBrokers, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2})
		move := func(node, partition int32) int16 {
			client := c.Node(node).Client()
			dir := tn.Do[*kmsg.DescribeLogDirsResponse](client, &kmsg.DescribeLogDirsRequest{Version: 4}).Dirs[0].Dir
			return tn.Do[*kmsg.AlterReplicaLogDirsResponse](client, tn.At(2, moveToDir(dir, "t", partition))).Topics[0].Partitions[0].ErrorCode
		}
		tn.Code(t, "a replica that is here", move(2, 0), nil)
		tn.Code(t, "one that is not", move(3, 0), kerr.ReplicaNotAvailable)
		tn.Code(t, "an unknown partition", move(2, 9), kerr.UnknownTopicOrPartition)
	})
}

func TestAnEmptyAssignmentIsNotANullOne(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		req := tn.At(3, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{
			{Topic: "t", Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{}},
		}})
		tn.Code(t, "growing", tn.Do[*kmsg.CreatePartitionsResponse](n.Client(), req).Topics[0].ErrorCode, kerr.InvalidReplicaAssignment)
	})
}
