package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetFetchLayout = layout{
	text().until(7), structs(text(), values(fixed(4))).until(7),
	structs(text(), text().from(9), fixed(4).from(9), structs(text().until(9), fixed(16).from(10), values(fixed(4)))).from(8),
	fixed(1).from(7),
}

func handleOffsetFetch(ctx context.Context, c *call, req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	groups := req.Groups
	if req.Version < 8 {
		groups = []kmsg.OffsetFetchRequestGroup{soleGroup(req)}
	}
	ids, asked := mergeGroups(groups)
	resp.Groups = eachID(ctx, ids, func(ctx context.Context, id string) kmsg.OffsetFetchResponseGroup {
		return c.fetchOffsets(ctx, req, asked[id])
	})
	if req.Version < 8 {
		answerSoleGroup(req, resp)
	}
}

func (c *call) fetchOffsets(ctx context.Context, req *kmsg.OffsetFetchRequest, g *kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	if err := c.needGroup(kmsg.ACLOperationDescribe, g.Group); err != nil {
		return kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: c.code(err)}
	}
	allowed, refused := screenTopics(c, nil, kmsg.ACLOperationDescribe, g.Topics, func(t kmsg.OffsetFetchRequestGroupTopic) topicRef {
		return topicRef{name: t.Topic, id: t.TopicID, byID: req.Version >= 10}
	})
	g.Topics = allowed
	out := c.Groups.Fetch(ctx, g, req.Version, req.RequireStable)
	if c.count(out.ErrorCode); out.ErrorCode != 0 {
		return out
	}
	if g.Topics == nil {
		out.Topics = slices.DeleteFunc(out.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return !c.seesTopic(t.Topic) })
	}
	for _, r := range refused {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: r.topic.Topic, TopicID: r.topic.TopicID}
		for _, p := range r.topic.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: c.code(r.err),
			})
		}
		out.Topics = append(out.Topics, topic)
	}
	return out
}

func soleGroup(req *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	// No list at all asks for every topic, from version 2.
	if req.Topics != nil || req.Version < 2 {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, topic := range req.Topics {
		g.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions}
	}
	return g
}

// mergeGroups has each offset fetched once. Otherwise four bytes, repeated, would each cost a copy of its note.
func mergeGroups(groups []kmsg.OffsetFetchRequestGroup) (ids []string, merged map[string]*kmsg.OffsetFetchRequestGroup) {
	merged = make(map[string]*kmsg.OffsetFetchRequestGroup, len(groups))
	for i := range groups {
		switch g, first := &groups[i], merged[groups[i].Group]; {
		case first == nil:
			ids, merged[g.Group] = append(ids, g.Group), g
		case first.Topics == nil || g.Topics == nil:
			first.Topics = nil
		default:
			first.Topics = append(first.Topics, g.Topics...)
		}
	}
	for _, g := range merged {
		g.Topics = mergeTopics(g.Topics)
	}
	return ids, merged
}

func mergeTopics(topics []kmsg.OffsetFetchRequestGroupTopic) []kmsg.OffsetFetchRequestGroupTopic {
	merged, places := topics[:0], map[topicRef]int{} // Nil stays nil.
	for _, topic := range topics {
		ref := topicRef{name: topic.Topic, id: topic.TopicID}
		if i, seen := places[ref]; seen {
			merged[i].Partitions = append(merged[i].Partitions, topic.Partitions...)
		} else {
			places[ref], merged = len(merged), append(merged, topic)
		}
	}
	for i := range merged {
		merged[i].Partitions = firstOfEach(merged[i].Partitions, func(p int32) int32 { return p })
	}
	return merged
}

func answerSoleGroup(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	g := resp.Groups[0]
	resp.ErrorCode = g.ErrorCode
	for _, topic := range g.Topics {
		out := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, out)
	}
	if g.ErrorCode == 0 || req.Version >= 2 {
		return
	}
	// These versions have no error of their own, and a missing partition would pass for one with no offset.
	for _, topic := range req.Topics {
		out := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: -1, Metadata: new(""), ErrorCode: g.ErrorCode})
		}
		resp.Topics = append(resp.Topics, out)
	}
}
