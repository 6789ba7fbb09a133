package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// DeleteGroup deletes a group or queue that has no members, with its offsets.
func (c *Cluster) DeleteGroup(ctx context.Context, group string) error {
	return c.deleteGroup(ctx, groupNoun, group)
}

// DeleteQueue is DeleteGroup, with errors that speak of a queue.
func (c *Cluster) DeleteQueue(ctx context.Context, queue string) error {
	return c.deleteGroup(ctx, queueNoun, queue)
}

func (c *Cluster) deleteGroup(ctx context.Context, kind noun, group string) error {
	return c.RetryCoordinator(ctx, func() error {
		responses, err := c.admin.DeleteGroups(ctx, group)
		response, answered := responses[group]
		if !answered {
			response.Err = Unanswered(err)
		}
		if errors.Is(response.Err, kerr.NonEmptyGroup) {
			return liveError("delete", kind, group)
		}
		return c.groupError("delete", kind, group, response.Err, response.ErrMessage)
	})
}

// DeleteOffsets deletes the offsets of a group in a topic to which no member is subscribed.
func (c *Cluster) DeleteOffsets(ctx context.Context, group, topic string) error {
	committed, err := c.Committed(ctx, group)
	if err != nil {
		return err
	}
	var doomed kadm.TopicsSet
	for tp := range committed {
		if tp.Topic == topic {
			doomed.Add(topic, tp.Partition)
		}
	}
	if len(doomed) == 0 {
		return MissingOffsetsError{groupNoun, group, topic}
	}
	return c.RetryCoordinator(ctx, func() error {
		responses, err := c.admin.DeleteOffsets(ctx, group, doomed)
		switch err = cmp.Or(err, responses.Error()); {
		case errors.Is(err, kerr.GroupSubscribedToTopic):
			return fmt.Errorf("cannot delete the offsets of group %q in topic %q while members are subscribed to it; "+
				"stop them first ('klamm group describe %s' lists them)", group, topic, group)
		case errors.Is(err, kerr.NonEmptyGroup):
			return LiveGroupError("delete the offsets of", group)
		default:
			return c.GroupError("delete the offsets of", group, err, "")
		}
	})
}

// DeleteQueueOffsets deletes what a queue without members knows of a topic.
func (c *Cluster) DeleteQueueOffsets(ctx context.Context, queue, topic string) error {
	places, err := c.QueuePlaces(ctx, queue)
	if err != nil {
		return err
	}
	if !slices.Contains(topicsOfPlaces(places), topic) {
		return MissingOffsetsError{queueNoun, queue, topic}
	}
	return c.RetryCoordinator(ctx, func() error {
		responses, err := c.admin.DeleteShareGroupOffsets(ctx, queue, topic)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.NonEmptyGroup) {
			return liveError("delete the offsets of", queueNoun, queue)
		}
		return c.groupError("delete the offsets of", queueNoun, queue, err, "")
	})
}
