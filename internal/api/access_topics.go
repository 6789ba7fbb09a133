package api

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

// needTopic is need for a topic by name or id. A denial says neither whether a
// name exists nor what an id is called. As in Kafka, an id that nothing has is called unknown.
func (c *call) needTopic(op kmsg.ACLOperation, ref topicRef) error {
	if c.unchecked() {
		return nil
	}
	if ref.byID {
		topic := c.image().TopicByID(ref.id)
		if topic == nil {
			return kerr.UnknownTopicID
		}
		ref.name = topic.Name
	}
	return c.need(op, kmsg.ACLResourceTypeTopic, ref.name)
}

func (c *call) needGroup(op kmsg.ACLOperation, id string) error {
	return c.need(op, kmsg.ACLResourceTypeGroup, id)
}

func (c *call) needTransaction(op kmsg.ACLOperation, id string) error {
	return c.need(op, kmsg.ACLResourceTypeTransactionalId, id)
}

// seesTopic reports whether a listing may show a topic.
func (c *call) seesTopic(name string) bool {
	return c.sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name)
}

func (c *call) seesCluster(op kmsg.ACLOperation) bool {
	return c.sees(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

// denied is a topic of a request that its owner must not be asked about.
type denied[T any] struct {
	topic T
	err   error
}

// screenTopics parts a request's topics, of which allowed is nil only if they
// are. If the request as a whole has a refusal, every topic gets that.
func screenTopics[T any](c *call, refusal error, op kmsg.ACLOperation, topics []T, ref func(T) topicRef) (allowed []T, refused []denied[T]) {
	if refusal == nil && c.unchecked() {
		return topics, nil
	}
	allowed = topics[:0]
	for _, topic := range topics {
		err := refusal
		if err == nil {
			err = c.needTopic(op, ref(topic))
		}
		if err == nil {
			allowed = append(allowed, topic)
		} else {
			refused = append(refused, denied[T]{topic, err})
		}
	}
	return allowed, refused
}

// operationsIf returns an authorized-operations field that a client has to ask for.
func (c *call) operationsIf(asked bool, kind kmsg.ACLResourceType, name string) int32 {
	if !asked {
		return math.MinInt32
	}
	return c.operations(kind, name)
}
