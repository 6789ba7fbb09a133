package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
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
	results := decide(ctx, c, refs, len(refs), func(err error) controller.DeletedTopic {
		return controller.DeletedTopic{Err: err}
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
		resp.Topics = append(resp.Topics, out)
	}
	resp.Topics = firstOfEach(resp.Topics, func(t kmsg.DeleteTopicsResponseTopic) topicRef {
		if t.Topic == nil {
			return topicRef{id: t.TopicID, byID: true}
		}
		return topicRef{id: t.TopicID, name: *t.Topic}
	})
}
