package api

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// With no authorizer, a caller may do all that applies to a resource.
const (
	topicOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete | sharedOperations

	clusterOperations = 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite | sharedOperations

	sharedOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
)

// operations returns the value of an authorized-operations field.
func operations(allowed int32, asked bool) int32 {
	if asked {
		return allowed
	}
	return math.MinInt32
}

// findTopic tells a name that no topic has from one that none can have.
func findTopic(image *metadata.Image, name string) (*metadata.Topic, error) {
	if topic := image.Topic(name); topic != nil {
		return topic, nil
	}
	if err := metadata.CheckTopicName(name); err != nil {
		return nil, err
	}
	return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %q does not exist", name)
}
