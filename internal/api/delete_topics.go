package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

var deleteTopicsLayout = layout{values(text()).until(5), structs(text(), fixed(16)).from(6), fixed(4)}

func handleDeleteTopics(ctx context.Context, c *call, req *kmsg.DeleteTopicsRequest, resp *kmsg.DeleteTopicsResponse) {
	var refs controller.DeleteTopics
	for _, name := range req.TopicNames {
		refs = append(refs, controller.TopicRef{Name: &name})
	}
	for _, t := range req.Topics {
		refs = append(refs, controller.TopicRef{Name: t.Topic, ID: t.TopicID})
	}
	failed := func(err error) controller.DeletedTopic { return controller.DeletedTopic{Err: err} }
	results := screen(c, refs, c.checkDeletion, failed, func(allowed []controller.TopicRef) []controller.DeletedTopic {
		return decide(ctx, c, controller.DeleteTopics(allowed), len(allowed), failed)
	})
	for i, result := range results {
		if req.Version < 3 && errors.Is(result.Err, kerr.TopicDeletionDisabled) {
			result.Err = kerr.InvalidRequest
		}
		out := kmsg.DeleteTopicsResponseTopic{Topic: refs[i].Name, TopicID: refs[i].ID}
		if out.ErrorCode, out.ErrorMessage = c.explain(result.Err); result.Err == nil {
			out.Topic, out.TopicID = &result.Topic.Name, result.Topic.ID
			c.Logger.Info("deleted a topic", "topic", result.Topic.Name, "id", result.Topic.ID.String())
		}
		if out.Topic == nil && errors.Is(result.Err, kerr.TopicAuthorizationFailed) {
			if t := c.Feed.Image().TopicByID(out.TopicID); t != nil && c.sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, t.Name) {
				out.Topic = &t.Name
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	resp.Topics = firstOfEach(resp.Topics, func(t kmsg.DeleteTopicsResponseTopic) topicRef {
		if t.Topic == nil {
			return topicRef{id: t.TopicID, byID: true}
		}
		return topicRef{id: t.TopicID, name: *t.Topic}
	})
}

// checkDeletion tells only a caller who may describe a name whether a topic has it.
func (c *call) checkDeletion(ref controller.TopicRef) error {
	const remove, describe, topics = kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic
	image := c.Feed.Image()
	switch byID := ref.ID != (metadata.ID{}); {
	case c.sees(remove, kmsg.ACLResourceTypeCluster, metadata.ClusterResource):
		return nil
	case byID == (ref.Name != nil):
		return kafkaerr.New(kerr.InvalidRequest, "give either a topic's name or its id")
	case byID:
		// An id never passes to another name, so the answer holds for the image that is decided on.
		if topic := image.TopicByID(ref.ID); topic != nil {
			return c.need(remove, topics, topic.Name)
		}
		return kafkaerr.New(kerr.UnknownTopicID, "no topic has the id %s", ref.ID)
	}
	if err := c.need(describe, topics, *ref.Name); err != nil {
		return err
	}
	if image.Topic(*ref.Name) == nil && !c.sees(remove, topics, *ref.Name) {
		return kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %q does not exist", *ref.Name)
	}
	return c.need(remove, topics, *ref.Name)
}
