package share

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	state "github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Turn is how a group has taken an admin's change.
type Turn struct {
	// Err refuses the change.
	Err error
	// Behind is a job after which the change must be asked for again.
	Behind *Job
	// Job carries the change out. It is nil if nothing is left to do.
	Job *Job
}

// admitChange reports false, with the reason, unless a change may start now.
func (g *Group) admitChange() (Turn, bool) {
	if !g.IsEmpty() {
		return Turn{Err: kafkaerr.New(kerr.NonEmptyGroup, "group %s has members", g.id)}, false
	}
	return Turn{Behind: g.job}, g.job == nil
}

// Delete drops all of the group's state. If it starts no job and refuses nothing, the group may be erased at once.
func (g *Group) Delete(s *coordinator.Step) Turn {
	if turn, ok := g.admitChange(); !ok {
		return turn
	}
	return g.drop(s, g.ledger.topics(), true)
}

func (g *Group) drop(s *coordinator.Step, topics []metadata.ID, final bool) Turn {
	keys := g.allKeys(s, topics)
	if len(keys) == 0 {
		return Turn{}
	}
	g.record(s, g.ledger.dropping(topics))
	return Turn{Job: g.start(s, &Job{drop: keys, exclusive: true, final: final})}
}

// DeleteOffsets drops the state of some topics. The answers lack what AnswerDeletion adds.
func (g *Group) DeleteOffsets(s *coordinator.Step, topics []kmsg.DeleteShareGroupOffsetsRequestTopic) (_ Turn, answers []kmsg.DeleteShareGroupOffsetsResponseTopic) {
	if turn, ok := g.admitChange(); !ok {
		return turn, nil
	}
	var ids []metadata.ID
	for _, asked := range topics {
		out := kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: asked.Topic}
		switch topic := s.Image.Topic(asked.Topic); {
		case topic == nil:
			out.ErrorCode, out.ErrorMessage = explain(errNoSuchPartition)
		case !g.ledger.has(topic.ID):
			out.ErrorCode, out.ErrorMessage = explain(errNoOffsets)
		default:
			out.TopicID, ids = topic.ID, append(ids, topic.ID)
		}
		answers = append(answers, out)
	}
	return g.drop(s, ids, false), answers
}

// AnswerDeletion adds the job's failures to the answers of DeleteOffsets.
func (j *Job) AnswerDeletion(answers []kmsg.DeleteShareGroupOffsetsResponseTopic) {
	failed := map[metadata.ID]error{}
	for _, k := range j.drop {
		failed[k.Topic] = cmp.Or(failed[k.Topic], j.faults[k])
	}
	for i := range answers {
		if out := &answers[i]; out.ErrorCode == 0 {
			out.ErrorCode, out.ErrorMessage = explain(forClient(failed[out.TopicID]))
		}
	}
}

var (
	errNoSuchPartition = kafkaerr.New(kerr.UnknownTopicOrPartition, "the topic or the partition does not exist")
	errNoOffsets       = kafkaerr.New(kerr.UnknownTopicOrPartition, "the group has no offsets for the topic")
	errBadStart        = kafkaerr.New(kerr.InvalidRequest, "a start offset cannot be below -1")
)

func explain(err error) (int16, *string) { return kafkaerr.Code(err), kafkaerr.Message(err) }

// AlterOffsets gives partitions new state that begins at some offsets. The answers lack what AnswerReset adds.
func (g *Group) AlterOffsets(s *coordinator.Step, topics []kmsg.AlterShareGroupOffsetsRequestTopic) (_ Turn, answers []kmsg.AlterShareGroupOffsetsResponseTopic) {
	if turn, ok := g.admitChange(); !ok {
		return turn, nil
	}
	starts, partitions := map[state.Key]int64{}, assign.Assignment{}
	for _, asked := range topics {
		topic, out := s.Image.Topic(asked.Topic), kmsg.AlterShareGroupOffsetsResponseTopic{Topic: asked.Topic}
		if topic != nil {
			out.TopicID = topic.ID
		}
		for _, p := range asked.Partitions {
			answer := kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition}
			switch {
			case topic.Partition(p.Partition) == nil:
				answer.ErrorCode, answer.ErrorMessage = explain(errNoSuchPartition)
			case p.StartOffset < noStart:
				answer.ErrorCode, answer.ErrorMessage = explain(errBadStart)
			default:
				starts[state.Key{Group: g.id, Topic: topic.ID, Partition: p.Partition}] = p.StartOffset
				partitions[topic.ID] = append(partitions[topic.ID], p.Partition)
			}
			out.Partitions = append(out.Partitions, answer)
		}
		answers = append(answers, out)
	}
	if len(starts) == 0 {
		return Turn{}, answers
	}
	return Turn{Job: g.reset(s, with(nil, partitions), starts)}, answers
}

// reset leaves a partition that has state marked as having it. Were it marked as
// initializing, a failover would finish the work without the start, and so lose the old one too.
func (g *Group) reset(s *coordinator.Step, partitions assign.Assignment, starts map[state.Key]int64) *Job {
	unfinished := slices.DeleteFunc(partitions.Topics(), func(id metadata.ID) bool { return !g.ledger.isDeleting(id) })
	j := &Job{drop: g.allKeys(s, unfinished), create: keysOf(g.id, partitions), exclusive: true}
	for _, k := range j.create {
		j.starts = append(j.starts, starts[k])
	}
	g.record(s, g.ledger.starting(partitions))
	return g.start(s, j)
}

// AnswerReset adds the job's failures to the answers of AlterOffsets.
func (j *Job) AnswerReset(answers []kmsg.AlterShareGroupOffsetsResponseTopic) {
	for _, topic := range answers {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.ErrorCode == 0 {
				p.ErrorCode, p.ErrorMessage = explain(forClient(j.faults[state.Key{Group: j.Group, Topic: topic.TopicID, Partition: p.Partition}]))
			}
		}
	}
}
