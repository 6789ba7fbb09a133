package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// Offset is a connector's place in one partition. A sink's fields are kafka_topic and kafka_partition, and kafka_offset.
type Offset struct{ Partition, Offset connect.Fields }

// InvalidOffsetError says that what a user asked to store is at fault, and nothing was changed.
type InvalidOffsetError struct{ Reason string }

func (e *InvalidOffsetError) Error() string { return e.Reason }

// Offsets returns what a connector has committed, in order.
func (r *Runner) Offsets(ctx context.Context, raw map[string]string) (all []Offset, err error) {
	all = []Offset{}
	err = r.withOffsets(ctx, raw, func(_ *catalog.Bound, o *offsets) (err error) {
		all, err = o.list()
		return err
	}, func(admin *kadm.Client, group string) error {
		committed, err := admin.FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for _, c := range committed.Sorted() {
			if c.At >= 0 {
				partition := connect.Fields{"kafka_topic": connect.String(c.Topic), "kafka_partition": connect.Int64(c.Partition)}
				all = append(all, Offset{partition, connect.Fields{"kafka_offset": connect.Int64(c.At)}})
			}
		}
		return errors.Join(err, committed.Error())
	})
	return all, err
}

// AlterOffsets stores offsets for a connector that has no tasks. A nil Offset resets its partition.
func (r *Runner) AlterOffsets(ctx context.Context, raw map[string]string, changes []Offset) error {
	return r.withOffsets(ctx, raw, func(b *catalog.Bound, o *offsets) error {
		var positions []connect.Position
		for _, c := range changes {
			if c.Partition == nil {
				return &InvalidOffsetError{"each offset needs a partition"}
			}
			positions = append(positions, connect.Position(c))
		}
		return alterSource(ctx, b, o, positions)
	}, func(admin *kadm.Client, group string) error { return alterSink(ctx, admin, group, changes) })
}

// ResetOffsets forgets all offsets of a connector that has no tasks.
func (r *Runner) ResetOffsets(ctx context.Context, raw map[string]string) error {
	return r.withOffsets(ctx, raw, func(_ *catalog.Bound, o *offsets) error {
		var positions []connect.Position
		for key := range o.snapshot() {
			partition, err := convert.UnmarshalFields([]byte(key))
			if err != nil {
				return err
			}
			positions = append(positions, connect.Position{Partition: partition})
		}
		return o.alter(ctx, positions)
	}, func(admin *kadm.Client, group string) error {
		if _, err := admin.DeleteGroup(ctx, group); !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		return nil
	})
}

func (r *Runner) withOffsets(ctx context.Context, raw map[string]string, source func(*catalog.Bound, *offsets) error, sink func(*kadm.Client, string) error) (err error) {
	b, err := r.catalog.Bind(raw)
	if err != nil {
		return err
	}
	defer func() { err = scrubbed(b, err) }()
	if b.Source != nil {
		o, err := r.openOffsets(ctx, b.Name, b.Config)
		if err != nil {
			return err
		}
		defer o.close()
		return source(b, o)
	}
	consumer, err := r.worker.ClientConfig(settings.Consumer, b.Config)
	if err != nil {
		return err
	}
	client, err := r.dial(ctx, settings.Consumer, b.Config, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	group := groupOf(b, consumer)
	err = sink(kadm.NewClient(client), group)
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup) || errors.Is(err, kerr.GroupSubscribedToTopic) {
		return fmt.Errorf("the group %s still has members, so try again once the connector's tasks have stopped: %w", group, err)
	}
	return err
}

// scrubbed is for an error that leaves by the REST API, which does not know the connector's secrets.
func scrubbed(b *catalog.Bound, err error) error {
	if err != nil {
		if text := b.Scrub(err.Error()); text != err.Error() {
			return errors.New(text)
		}
	}
	return err
}

func alterSource(ctx context.Context, b *catalog.Bound, o *offsets, positions []connect.Position) error {
	if check := b.Source.CheckOffset; check != nil {
		for _, p := range positions {
			if err := guarded(func() error { return check(b.Config, p) }); err != nil {
				return &InvalidOffsetError{b.Scrub(err.Error())}
			}
		}
	}
	return o.alter(ctx, positions)
}

func alterSink(ctx context.Context, admin *kadm.Client, group string, changes []Offset) error {
	var set kadm.Offsets
	var unset kadm.TopicsSet
	for _, c := range changes {
		topic, _ := c.Partition["kafka_topic"].(connect.String)
		partition, ok := natural(c.Partition["kafka_partition"])
		if topic == "" || !ok || partition > math.MaxInt32 {
			return &InvalidOffsetError{"the partition of a sink's offset needs kafka_topic, a name, and kafka_partition, a number from 0"}
		}
		if c.Offset == nil {
			unset.Add(string(topic), int32(partition))
			continue
		}
		at, ok := natural(c.Offset["kafka_offset"])
		if !ok {
			return &InvalidOffsetError{"a sink's offset must be null or have kafka_offset, a number from 0"}
		}
		set.AddOffset(string(topic), int32(partition), at, -1)
	}
	if len(set) > 0 {
		if err := admin.CommitAllOffsets(ctx, group, set); err != nil {
			return err
		}
	}
	if len(unset) == 0 {
		return nil
	}
	deleted, err := admin.DeleteOffsets(ctx, group, unset)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	deleted.EachError(func(_ string, _ int32, refusal error) { err = refusal })
	return err
}

// natural takes a number in quotes too, as Kafka does.
func natural(v connect.Value) (int64, bool) {
	if text, ok := v.(connect.String); ok {
		n, err := strconv.ParseInt(string(text), 10, 64)
		return n, err == nil && n >= 0
	}
	n, ok := v.(connect.Int64)
	return int64(n), ok && n >= 0
}
