package api_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// sample is a request that succeeds in every version on a furnished node, and a check of its reply.
type sample struct {
	request kmsg.Request
	check   func(t *testing.T, resp kmsg.Response)
	// prepare, if set, furnishes the node further and may complete the request.
	prepare func(*tn.Node)
}

func sampleOf[R kmsg.Response](req kmsg.Request, check func(*testing.T, R)) sample {
	return sample{request: req, check: func(t *testing.T, resp kmsg.Response) {
		t.Helper()
		typed, _ := resp.(R)
		check(t, typed)
	}}
}

// furnish creates the topic "t" with two partitions, the first with three records of producer 7.
func furnish(n *tn.Node) (id [16]byte) {
	id = n.Create("t", 2, "retention.ms=86400000")
	tn.Code(n.TB, "furnishing", n.Client().Produce(tn.Produce("t", 0, -1, tn.Sequenced(7, 0, 0, "a", "b", "c"))).ErrorCode, nil)
	return id
}

func samples(id [16]byte) map[kmsg.Key]sample {
	all := map[kmsg.Key]sample{}
	for _, group := range [][]sample{
		recordSamples(id), clusterSamples(id), topicSamples(), quotaSamples(), settingSamples(), controllerSamples(), peerSamples(), aclSamples(),
		memberSamples(), offsetSamples(id), consumerSamples(id), streamsSamples(), shareSessionSamples(id), shareGroupSamples(), transactionSamples(), shareStateSamples(id), userSamples(), loginSamples(),
	} {
		for _, s := range group {
			all[kmsg.Key(s.request.Key())] = s
		}
	}
	return all
}

func recordSamples(id [16]byte) []sample {
	produce, fetch := tn.Produce("t", 0, -1, tn.Batch("d")), tn.Fetch("t", tn.From(0, 0))
	produce.Topics[0].TopicID, fetch.Topics[0].TopicID = id, id
	return []sample{
		sampleOf(produce, func(t *testing.T, r *kmsg.ProduceResponse) {
			want := []int64{0, 3}
			if r.Version < 3 {
				want = []int64{35, -1} // UNSUPPORTED_VERSION
			}
			p := r.Topics[0].Partitions[0]
			tn.Equal(t, "code and offset", []int64{int64(p.ErrorCode), p.BaseOffset}, want)
			tn.Equal(t, "topic named", r.Topics[0].Topic == "t" || r.Topics[0].TopicID == id, true)
		}),
		sampleOf(fetch, func(t *testing.T, r *kmsg.FetchResponse) {
			p := r.Topics[0].Partitions[0]
			tn.Equal(t, "values", tn.Values(t, p.RecordBatches), []string{"a", "b", "c"})
			tn.Equal(t, "ends", []int64{p.HighWatermark, p.LastStableOffset}, []int64{3, 3})
		}),
		sampleOf(tn.ListOffsets("t", -1), func(t *testing.T, r *kmsg.ListOffsetsResponse) {
			p := r.Topics[0].Partitions[0]
			if r.Version > 0 {
				p.OldStyleOffsets = []int64{p.Offset}
			}
			tn.Equal(t, "end", p.OldStyleOffsets, []int64{3})
		}),
		sampleOf(tn.DeleteRecords("t", 2), func(t *testing.T, r *kmsg.DeleteRecordsResponse) {
			tn.Equal(t, "result", r.Topics[0].Partitions, []kmsg.DeleteRecordsResponseTopicPartition{{LowWatermark: 2}})
		}),
		sampleOf(kmsg.NewPtrInitProducerIDRequest(), func(t *testing.T, r *kmsg.InitProducerIDResponse) {
			tn.Equal(t, "code, id and epoch", []int64{int64(r.ErrorCode), r.ProducerID, int64(r.ProducerEpoch)}, []int64{0, 0, 0})
		}),
		sampleOf(endOfEpoch("t", 0, -1), func(t *testing.T, r *kmsg.OffsetForLeaderEpochResponse) {
			tn.Equal(t, "end", r.Topics[0].Partitions[0].EndOffset, 3)
		}),
		sampleOf(describeProducers("t", 0), func(t *testing.T, r *kmsg.DescribeProducersResponse) {
			p := r.Topics[0].Partitions[0].ActiveProducers[0]
			tn.Equal(t, "id, sequence and transaction", []int64{p.ProducerID, int64(p.LastSequence), p.CurrentTxnStartOffset}, []int64{7, 2, -1})
		}),
	}
}

func clusterSamples(id [16]byte) []sample {
	greeting := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1.0", NodeID: -1}
	page := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1, Cursor: &kmsg.DescribeTopicPartitionsRequestCursor{Topic: "t"}}
	dirs := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: "t", Partitions: []int32{0, 9}}}}
	move := moveToDir("/elsewhere", "t", 0)
	return []sample{
		sampleOf(greeting, func(t *testing.T, r *kmsg.ApiVersionsResponse) {
			tn.Equal(t, "first API", r.ApiKeys[0], kmsg.ApiVersionsResponseApiKey{MaxVersion: 13})
			tn.Equal(t, "has features", len(r.FinalizedFeatures) == 6 && r.FinalizedFeatures[1].Name == "metadata.version", r.Version >= 3)
		}),
		sampleOf(metadataOf("t"), func(t *testing.T, r *kmsg.MetadataResponse) {
			tn.Equal(t, "brokers", r.Brokers, []kmsg.MetadataResponseBroker{{NodeID: 1, Host: tn.NodeIP, Port: 9092}})
			tn.Equal(t, "names the controller", r.ControllerID == 1, r.Version >= 1)
			tn.Equal(t, "has the id", r.Topics[0].TopicID == id, r.Version >= 10)
			p := r.Topics[0].Partitions[1]
			tn.Equal(t, "partition", [][]int32{{p.Partition, p.Leader}, p.Replicas, p.ISR}, [][]int32{{1, 1}, {1}, {1}})
		}),
		sampleOf(kmsg.NewPtrDescribeClusterRequest(), func(t *testing.T, r *kmsg.DescribeClusterResponse) {
			tn.Equal(t, "brokers", r.Brokers, []kmsg.DescribeClusterResponseBroker{{NodeID: 1, Host: tn.NodeIP, Port: 9092}})
			tn.Equal(t, "controller", r.ControllerID, 1)
		}),
		sampleOf(dirs, func(t *testing.T, r *kmsg.DescribeLogDirsResponse) {
			want := []kmsg.DescribeLogDirsResponseDirTopicPartition{{Size: int64(len(tn.Batch("a", "b", "c")))}}
			tn.Equal(t, "partitions", r.Dirs[0].Topics[0].Partitions, want)
		}),
		sampleOf(move, func(t *testing.T, r *kmsg.AlterReplicaLogDirsResponse) {
			tn.Code(t, "moving", r.Topics[0].Partitions[0].ErrorCode, kerr.LogDirNotFound)
		}),
		sampleOf(page, func(t *testing.T, r *kmsg.DescribeTopicPartitionsResponse) {
			tn.Equal(t, "partitions", len(r.Topics[0].Partitions), 1)
			tn.Equal(t, "cursor", r.NextCursor, &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: "t", Partition: 1})
		}),
	}
}

func topicSamples() []sample {
	grow := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{
		{Topic: "t", Count: 3, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{1}}}},
	}}
	return []sample{
		sampleOf(tn.CreateTopic("new", 3, "cleanup.policy=compact"), func(t *testing.T, r *kmsg.CreateTopicsResponse) {
			tn.Code(t, "creating", r.Topics[0].ErrorCode, nil)
			tn.Equal(t, "describes the topic", r.Topics[0].NumPartitions == 3 && len(r.Topics[0].Configs) > 0, r.Version >= 5)
		}),
		sampleOf(tn.DeleteTopic("t"), func(t *testing.T, r *kmsg.DeleteTopicsResponse) {
			tn.Code(t, "deleting", r.Topics[0].ErrorCode, nil)
			tn.Equal(t, "name", *r.Topics[0].Topic, "t")
		}),
		sampleOf(grow, func(t *testing.T, r *kmsg.CreatePartitionsResponse) {
			tn.Equal(t, "results", r.Topics, []kmsg.CreatePartitionsResponseTopic{{Topic: "t"}})
		}),
	}
}

func settingSamples() []sample {
	const topic = kmsg.ConfigResourceTypeTopic
	return []sample{
		sampleOf(describeConfigs(topic, "t", "retention.ms"), func(t *testing.T, r *kmsg.DescribeConfigsResponse) {
			tn.Equal(t, "settings", len(r.Resources[0].Configs), 1)
			tn.Equal(t, "value", *r.Resources[0].Configs[0].Value, "86400000")
		}),
		sampleOf(replaceConfigs("t", "segment.ms", "60000"), func(t *testing.T, r *kmsg.AlterConfigsResponse) {
			tn.Equal(t, "results", r.Resources, []kmsg.AlterConfigsResponseResource{{ResourceType: topic, ResourceName: "t"}})
		}),
		sampleOf(tn.Set(topic, "t", "segment.ms=60000"), func(t *testing.T, r *kmsg.IncrementalAlterConfigsResponse) {
			tn.Equal(t, "results", r.Resources, []kmsg.IncrementalAlterConfigsResponseResource{{ResourceType: topic, ResourceName: "t"}})
		}),
		sampleOf(&kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(topic)}}, func(t *testing.T, r *kmsg.ListConfigResourcesResponse) {
			tn.Code(t, "listing", r.ErrorCode, nil)
			tn.Equal(t, "lists the topic", len(r.ConfigResources) == 1 && r.ConfigResources[0].Name == "t", r.Version >= 1)
		}),
	}
}

func metadataOf(topics ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: 13}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}

func endOfEpoch(topic string, epoch, current int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{LeaderEpoch: epoch, CurrentLeaderEpoch: current}}},
	}}
}

func describeProducers(topic string, partitions ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: partitions}}}
}

func describeConfigs(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{
		Version: 4, IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}},
	}
}

func replaceConfigs(topic, key, value string) *kmsg.AlterConfigsRequest {
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: key, Value: &value}}},
	}}
}

func advertised(c *tn.Conn) []kmsg.ApiVersionsResponseApiKey {
	return tn.Do[*kmsg.ApiVersionsResponse](c, kmsg.NewPtrApiVersionsRequest()).ApiKeys
}

func advertisedAnywhere(n *tn.Node) []kmsg.ApiVersionsResponseApiKey {
	apis := advertised(n.Client())
	for _, api := range advertised(n.DialController()) {
		if !lists(apis, api.ApiKey) {
			apis = append(apis, api)
		}
	}
	return apis
}

func lists(apis []kmsg.ApiVersionsResponseApiKey, key int16) bool {
	return slices.ContainsFunc(apis, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key })
}
