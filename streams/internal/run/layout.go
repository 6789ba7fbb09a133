package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/streams/internal/assign"
	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/graph"
)

// topicPatience is how long a topic may be missing, since not every broker hears of a new one at once.
const topicPatience = time.Second

var (
	// Changelogs never delete by age: entries expire by stream time, which may stand still
	// for any length of wall time, and their operators write tombstones for them.
	changelogConfigs = map[string]string{"cleanup.policy": "compact", "message.timestamp.type": "CreateTime"}
	// Repartition topics carry event times, however old or early, and are purged once read.
	repartitionConfigs = map[string]string{
		"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "segment.bytes": strconv.Itoa(50 << 20),
		"message.timestamp.type":          "CreateTime",
		"message.timestamp.after.max.ms":  strconv.FormatInt(math.MaxInt64, 10),
		"message.timestamp.before.max.ms": strconv.FormatInt(math.MaxInt64, 10),
	}
)

// layout is a plan as it lies on the cluster. It is immutable.
type layout struct {
	graph.Layout
	app  string
	plan *graph.Plan
	// names has every topic of the application, and topics what they were when it was laid.
	names  []string
	topics cluster.Topics
	// outputs marks the topics that are only written, which may gain partitions at any time.
	outputs map[string]bool
	// tombstoneMs is the life of tombstones in each topic that fills a table.
	tombstoneMs map[string]int64
}

// lay checks the user's topics, and makes or checks the internal ones.
func (in *Instance) lay(ctx context.Context) (*layout, error) {
	l := &layout{app: in.cfg.ID, plan: in.plan, outputs: map[string]bool{}}
	roles, tables := in.userTopics()
	for name, role := range roles {
		l.names, l.outputs[name] = append(l.names, name), role != "input"
	}
	slices.Sort(l.names)
	missing, err := in.describe(ctx, l)
	if err != nil {
		return nil, err
	} else if missing != "" {
		return nil, fatal(fmt.Errorf("the %s topic %s does not exist; create it first", roles[missing], missing))
	}
	if l.Layout, err = in.plan.Lay(l.topics.Count); err != nil {
		return nil, fatal(err)
	}
	specs := l.internalTopics()
	for _, spec := range specs {
		if slices.Contains(l.names, spec.Name) {
			return nil, fatal(fmt.Errorf("the internal topic %s has the name of another of the application's topics; rename its step", spec.Name))
		}
		l.names = append(l.names, spec.Name)
	}
	if err := in.provide(ctx, l, specs); err != nil {
		return nil, err
	}
	l.tombstoneMs, err = cluster.TombstoneLives(ctx, in.client, tables)
	return l, err
}

// userTopics returns what each is to the application, and all topics that fill tables.
func (in *Instance) userTopics() (roles map[string]string, tables []string) {
	roles = map[string]string{}
	note := func(role string, topics ...*graph.Topic) {
		for _, t := range topics {
			if !t.Internal && roles[t.Name] != "input" {
				roles[t.Name] = role
			}
		}
	}
	if in.cfg.DeadLetterTopic != "" {
		roles[in.cfg.DeadLetterTopic] = "dead-letter"
	}
	for _, part := range in.plan.Parts {
		note("input", part.Sources...)
		note("output", part.Sinks...)
		for _, store := range part.Stores {
			tables = append(tables, store.Changelog(in.cfg.ID))
		}
	}
	for _, node := range in.plan.Globals {
		note("input", node.Reads)
		tables = append(tables, node.Reads.Name)
	}
	return roles, tables
}

// describe fills in l.topics, and returns one that stays missing.
func (in *Instance) describe(ctx context.Context, l *layout) (missing string, err error) {
	for start := time.Now(); ; {
		if l.topics, err = cluster.Describe(ctx, in.client, l.names); err != nil {
			return "", err
		}
		i := slices.IndexFunc(l.names, func(name string) bool { return l.topics.Count(name) == 0 })
		switch {
		case i < 0:
			return "", nil
		case time.Since(start) > topicPatience:
			return l.names[i], nil
		case !sleep.For(ctx, minBackoff):
			return "", ctx.Err()
		}
	}
}

func (l *layout) internalTopics() (specs []cluster.Spec) {
	for _, part := range l.plan.Parts {
		for _, t := range part.Sources {
			if t.Internal {
				specs = append(specs, cluster.Spec{Name: t.In(l.app), Partitions: l.Partitions[t], Configs: repartitionConfigs})
			}
		}
		for _, store := range part.Stores {
			specs = append(specs, cluster.Spec{Name: store.Changelog(l.app), Partitions: l.Tasks[part.Index], Configs: changelogConfigs})
		}
	}
	return specs
}

func (in *Instance) provide(ctx context.Context, l *layout, specs []cluster.Spec) (err error) {
	if l.topics, err = cluster.Describe(ctx, in.client, l.names); err != nil {
		return err
	}
	absent := slices.DeleteFunc(slices.Clone(specs), func(spec cluster.Spec) bool { return l.topics.Count(spec.Name) > 0 })
	if len(absent) > 0 {
		if err := cluster.Create(ctx, in.client, absent, in.cfg.Replicas); err != nil {
			return err
		}
		if missing, err := in.describe(ctx, l); err != nil {
			return err
		} else if missing != "" {
			return fmt.Errorf("the new topic %s is not there yet", missing)
		}
	}
	for _, spec := range specs {
		if has := l.topics.Count(spec.Name); has != spec.Partitions {
			return fatal(fmt.Errorf("the internal topic %s has %d partitions, but the topology and its inputs now need %d; "+
				"stop every instance and run `klamm streams reset` for %s, or use a new application id", spec.Name, has, spec.Partitions, l.app))
		}
	}
	return nil
}

// outdated says why the layout does not fit the topics as they now are, if it does not.
func (l *layout) outdated(now cluster.Topics) error {
	for _, name := range l.names {
		switch was, is := l.topics.Count(name), now.Count(name); {
		case is == 0 || now[name].ID != l.topics[name].ID:
			return fmt.Errorf("the topic %s was deleted", name)
		case is != was && !l.outputs[name]:
			return fmt.Errorf("the topic %s went from %d partitions to %d", name, was, is)
		}
	}
	return nil
}

func (l *layout) tasks() (tasks []assign.Task) {
	for _, part := range l.plan.Parts {
		for p := range l.Tasks[part.Index] {
			tasks = append(tasks, assign.Task{ID: assign.TaskID{Part: part.Index, Partition: p}, Stateful: len(part.Stores) > 0})
		}
	}
	return tasks
}

// sources gives a task's partition of each topic that has one.
func (l *layout) sources(id assign.TaskID) map[string]int32 {
	sources := map[string]int32{}
	for _, t := range l.plan.Parts[id.Part].Sources {
		if id.Partition < l.Partitions[t] {
			sources[t.In(l.app)] = id.Partition
		}
	}
	return sources
}

func (l *layout) changelog(store *graph.Store, partition int32) cluster.Partition {
	return cluster.Partition{Topic: store.Changelog(l.app), Index: partition}
}

// fingerprint covers what members must agree on: which partitions and stores a task's id
// stands for. Steps without state may differ, so that they can change in a rolling upgrade.
func (l *layout) fingerprint() string {
	var text []byte
	for _, part := range l.plan.Parts {
		names := map[string]int32{}
		for _, t := range part.Sources {
			names[t.In(l.app)] = l.Partitions[t]
		}
		for _, store := range part.Stores {
			names[store.Changelog(l.app)] = l.Tasks[part.Index]
		}
		for _, name := range slices.Sorted(maps.Keys(names)) {
			text = fmt.Appendf(text, "%d %s %d\n", part.Index, name, names[name])
		}
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
