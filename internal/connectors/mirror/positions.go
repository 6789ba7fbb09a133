package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

const assignedKey = "task.assigned.partitions"

// splitPartitions deals the source's partitions out to tasks.
func splitPartitions(ctx context.Context, env connect.Env, cfg connect.Config, maxTasks int) ([]connect.Config, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.Millis("admin.timeout.ms"))
	defer cancel()
	p, err := newPolicy(cfg)
	if err != nil {
		return nil, err
	}
	source, err := dial(env, "source", cfg.Under(sourcePrefix))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if _, err := source.id(ctx); err != nil {
		return nil, err
	}
	topics, err := source.ListTopics(ctx)
	if err != nil {
		return nil, source.failed("listing topics", err)
	}
	var all []string
	for _, topic := range topics.Sorted() {
		if !p.mirrors(topic.Topic) {
			continue
		}
		if topic.Err != nil {
			return nil, source.failed("describing topic "+topic.Topic, topic.Err)
		}
		for i := range len(topic.Partitions) {
			all = append(all, topic.Topic+"-"+strconv.Itoa(i))
		}
	}
	if len(all) == 0 {
		env.Logger.Warn("no topic of the source cluster is to be mirrored yet")
	}
	tasks := make([]connect.Config, max(min(maxTasks, len(all)), 1))
	for i := range tasks {
		var share []string
		for j := i; j < len(all); j += len(tasks) {
			share = append(share, all[j])
		}
		tasks[i] = connect.Config{assignedKey: strings.Join(share, ",")}
	}
	return tasks, nil
}

// assigned returns a task's partitions by topic.
func assigned(cfg connect.Config) (map[string][]int32, error) {
	topics := map[string][]int32{}
	for _, item := range cfg.List(assignedKey) {
		dash := strings.LastIndexByte(item, '-')
		n, err := strconv.ParseInt(item[dash+1:], 10, 32)
		if dash < 1 || err != nil {
			return nil, vet.Fault(assignedKey, "%q is not TOPIC-PARTITION", item)
		}
		topics[item[:dash]] = append(topics[item[:dash]], int32(n))
	}
	return topics, nil
}

func sourcePartition(alias string, p connect.TopicPartition) connect.Fields {
	return connect.Fields{"cluster": connect.String(alias), "topic": connect.String(p.Topic), "partition": connect.Int64(p.Partition)}
}

// sourceOffset is MirrorMaker's offset of the last record that was read, with two more fields
// by which a later task knows that it reads the same log.
func sourceOffset(r *kgo.Record, topicID connect.Value) connect.Fields {
	return connect.Fields{"offset": connect.Int64(r.Offset), "leader_epoch": connect.Int64(r.LeaderEpoch), "topic_id": topicID}
}

const resetAdvice = "to go on, stop the connector and reset or set this partition's offset"

// resume returns where to read after a stored offset, which may be nil.
func resume(stored connect.Fields, p connect.TopicPartition, id kadm.TopicID) (kgo.Offset, error) {
	last, found := stored["offset"].(connect.Int64)
	if !found || last < 0 {
		return kgo.NoResetOffset().AtStart(), nil
	}
	if old, found := stored["topic_id"].(connect.String); found && string(old) != id.String() && string(old) != (kadm.TopicID{}).String() {
		return kgo.Offset{}, recreated(p.Topic)
	}
	offset := kgo.NoResetOffset().At(int64(last) + 1)
	if epoch, found := stored["leader_epoch"].(connect.Int64); found {
		offset = offset.WithEpoch(int32(epoch))
	}
	return offset, nil
}

func recreated(topic string) error {
	return fmt.Errorf("topic %s was deleted and created again on the source cluster; to copy the new one, stop the connector and reset the offsets of its partitions", topic)
}

func checkPosition(_ connect.Config, p connect.Position) error {
	if p.Offset == nil {
		return nil
	}
	_, hasCluster := p.Partition["cluster"].(connect.String)
	_, hasTopic := p.Partition["topic"].(connect.String)
	if n, ok := p.Partition["partition"].(connect.Int64); !ok || n < 0 || !hasCluster || !hasTopic || len(p.Partition) != 3 {
		return errors.New(`a partition is {"cluster": ALIAS, "topic": NAME, "partition": NUMBER}`)
	}
	if n, ok := p.Offset["offset"].(connect.Int64); !ok || n < 0 || n == math.MaxInt64 {
		return errors.New(`an offset is {"offset": NUMBER}, that of the last record which is not to be copied`)
	}
	return nil
}
