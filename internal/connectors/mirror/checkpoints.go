package mirror

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/connect"
)

const taskCountKey = "task.count"

// splitGroups tells each task how many there are. They share groups by a hash, so a new group restarts none.
func splitGroups(_ context.Context, _ connect.Env, _ connect.Config, maxTasks int) ([]connect.Config, error) {
	tasks := make([]connect.Config, maxTasks)
	for i := range tasks {
		tasks[i] = connect.Config{taskCountKey: strconv.Itoa(maxTasks)}
	}
	return tasks, nil
}

// checkpointTask translates the offsets of some groups.
type checkpointTask struct {
	*link
	logger      *slog.Logger
	reader      *syncReader
	topic       string
	filter      filter
	task, tasks uint32
	// groups is nil until they have been listed.
	groups                []string
	refresh, emit, commit schedule
	// emitted is what the last round of checkpoints found.
	emitted map[checkpoint]bool
}

func openCheckpoints(ctx context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.Millis("admin.timeout.ms"))
	defer cancel()
	groups, err := newFilter(cfg, "groups")
	if err != nil {
		return nil, err
	}
	l, err := newLink(ctx, env.Env, cfg)
	if err != nil {
		return nil, err
	}
	t := &checkpointTask{
		link: l, logger: env.Logger, topic: l.policy.own(l.policy.source, "checkpoints"), filter: groups,
		task: uint32(env.Task), tasks: max(uint32(cfg.Int(taskCountKey)), 1),
		refresh: schedule{period: interval(cfg, "refresh.groups")},
		emit:    schedule{period: interval(cfg, "emit.checkpoints")},
		commit:  schedule{period: interval(cfg, "sync.group.offsets")},
	}
	if t.emit.period > 0 {
		err = l.target.ensureOwn(ctx, t.topic, cfg, "checkpoints.topic.replication.factor")
	}
	if err == nil {
		t.reader, err = newSyncReader(ctx, env.Env, l)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return t, nil
}

func (t *checkpointTask) Poll(ctx context.Context) (records []connect.SourceRecord, err error) {
	if err := t.reader.read(ctx); err != nil {
		return nil, err
	}
	if t.reader.next < t.reader.end || !t.emit.due() && !t.commit.due() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	if t.groups == nil || t.refresh.due() {
		if err := t.listGroups(ctx); err != nil {
			return nil, err
		}
		t.refresh.done()
	}
	checkpoints, err := t.translate(ctx)
	if err != nil {
		return nil, err
	}
	if t.commit.due() {
		if err := t.commitIdle(ctx, checkpoints); err != nil {
			return nil, err
		}
		t.commit.done()
	}
	if t.emit.due() {
		emitted := map[checkpoint]bool{}
		for _, c := range checkpoints {
			if emitted[c] = true; !t.emitted[c] {
				records = append(records, c.record(t.topic))
			}
		}
		t.emitted = emitted
		t.emit.done()
	}
	return records, nil
}

func (t *checkpointTask) listGroups(ctx context.Context) error {
	listed, err := t.source.ListGroups(ctx)
	if err != nil {
		return t.source.failed("listing groups", err)
	}
	t.groups = []string{}
	for name, group := range listed {
		hasOffsets := group.ProtocolType != "share" && group.ProtocolType != "connect"
		if hasOffsets && t.filter.admits(name) && crc32.ChecksumIEEE([]byte(name))%t.tasks == t.task {
			t.groups = append(t.groups, name)
		}
	}
	return nil
}

// translate returns a checkpoint for each offset of the groups whose partition has a copy.
func (t *checkpointTask) translate(ctx context.Context) (checkpoints []checkpoint, err error) {
	offsets, copies := map[string][]kadm.OffsetResponse{}, map[string]bool{}
	for _, group := range t.groups {
		fetched, err := t.source.FetchOffsets(ctx, group)
		if err != nil {
			if err := t.passOver(t.source.failed("reading the offsets of group "+group, err)); err != nil {
				return nil, err
			}
		}
		for _, o := range fetched.Sorted() {
			if o.Err == nil && o.At >= 0 && t.policy.mirrors(o.Topic) {
				offsets[group] = append(offsets[group], o)
				copies[t.policy.remote(o.Topic)] = true
			}
		}
	}
	logs, err := t.target.logs(ctx, slices.Collect(maps.Keys(copies))...)
	if err != nil {
		return nil, err
	}
	for group, offsets := range offsets {
		for _, o := range offsets {
			remote := connect.TopicPartition{Topic: t.policy.remote(o.Topic), Partition: o.Partition}
			if log, found := logs[remote]; found {
				h := t.reader.histories[connect.TopicPartition{Topic: o.Topic, Partition: o.Partition}]
				checkpoints = append(checkpoints, checkpoint{group, remote, o.At, h.translate(o.At, log), o.Metadata})
			}
		}
	}
	return checkpoints, nil
}

// passOver logs a refusal that concerns one group, so that the others go on. It returns any other error.
func (t *checkpointTask) passOver(err error) error {
	if _, passing := errors.AsType[*connect.RetryError](err); passing {
		return err
	}
	t.logger.Warn("a group's offsets were not mirrored", "error", err)
	return nil
}

// commitIdle moves the target's groups that have no members forward to their checkpoints.
func (t *checkpointTask) commitIdle(ctx context.Context, checkpoints []checkpoint) error {
	listed, err := t.target.ListGroups(ctx)
	if err != nil {
		return t.target.failed("listing groups", err)
	}
	idle := map[string][]checkpoint{}
	for _, c := range checkpoints {
		if state := listed[c.group].State; state == "" || state == "Empty" || state == "Dead" {
			idle[c.group] = append(idle[c.group], c)
		}
	}
	for group, checkpoints := range idle {
		// The coordinator itself refuses the commit if a member has joined since.
		if err := t.advance(ctx, group, checkpoints); err != nil && !errors.Is(err, kerr.UnknownMemberID) {
			if err := t.passOver(t.target.failed("committing the offsets of group "+group, err)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *checkpointTask) advance(ctx context.Context, group string, checkpoints []checkpoint) error {
	current, err := t.target.FetchOffsets(ctx, group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	var offsets kadm.Offsets
	for _, c := range checkpoints {
		if old, found := current.Lookup(c.partition.Topic, c.partition.Partition); !found || old.Err == nil && old.At < c.target {
			offsets.Add(kadm.Offset{Topic: c.partition.Topic, Partition: c.partition.Partition, At: c.target, LeaderEpoch: -1, Metadata: c.metadata})
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	replies, err := t.target.CommitOffsets(ctx, group, offsets)
	if err != nil {
		return err
	}
	return replies.Error()
}

func (t *checkpointTask) Close() error {
	t.reader.consumer.Close()
	t.close()
	return nil
}
