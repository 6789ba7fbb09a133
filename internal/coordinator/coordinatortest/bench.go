// Package coordinatortest drives a coordinator.Machine without a runtime, on a clock that the test sets.
package coordinatortest

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Bench is a machine with its log, in which every record commits at once.
type Bench[M coordinator.Machine] struct {
	coordinator.World
	Machine M
	Log     []coordinator.Record

	tb         testing.TB
	newMachine func() M
	// parts holds those of transactions, by the Offset of their records.
	parts   map[int64]part
	endLife context.CancelFunc
}

// New returns a loaded, empty machine. Settings have the form key=value.
func New[M coordinator.Machine](tb testing.TB, newMachine func() M, settings ...string) *Bench[M] {
	tb.Helper()
	var sources config.Sources
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value, Origin: "the test"})
	}
	static, err := config.Load(sources)
	if err != nil {
		tb.Fatal(err)
	}
	b := &Bench[M]{tb: tb, newMachine: newMachine, parts: map[int64]part{}, World: coordinator.World{
		Now: time.UnixMilli(1_700_000_000_000), Image: metadata.Empty(), Settings: static.Resolve(config.Dynamic{}),
		Random: rand.NewChaCha8([32]byte{}), Logger: slog.New(slog.DiscardHandler),
	}}
	b.Change(metadata.LevelRecord(metadata.MaxLevel))
	b.Reload()
	return b
}

// Do runs one step, and sends its replies.
func (b *Bench[M]) Do(decide func(*coordinator.Step)) {
	b.tb.Helper()
	b.step(b.Machine, decide)
}

func (b *Bench[M]) step(machine coordinator.Applier, decide func(*coordinator.Step)) {
	b.tb.Helper()
	outcome := coordinator.Decide(machine, b.World, decide)
	if outcome.Err != nil {
		b.tb.Fatal(outcome.Err)
	}
	b.Log = append(b.Log, outcome.Records...)
	for _, effect := range outcome.Effects {
		effect(nil)
	}
}

// Pass moves the clock on, ticking at each deadline on the way.
func (b *Bench[M]) Pass(span time.Duration) {
	b.tb.Helper()
	const maxTicks = 1_000_000
	end := b.Now.Add(span)
	for ticks := 0; !b.Machine.Deadline().IsZero() && !b.Machine.Deadline().After(end); ticks++ {
		if ticks == maxTicks {
			b.tb.Fatal("the machine's deadline does not move on")
		}
		if due := b.Machine.Deadline(); due.After(b.Now) {
			b.Now = due
		}
		b.Do(b.Machine.Tick)
	}
	b.Now = end
}

// Change applies metadata records, and tells the machine if it has been loaded.
func (b *Bench[M]) Change(records ...*metadata.Record) {
	b.tb.Helper()
	change, err := b.Image.Apply(b.Image.Version+1, records)
	if err != nil {
		b.tb.Fatal(err)
	}
	if b.Image = change.Image; len(change.Topics) > 0 {
		b.Do(func(s *coordinator.Step) { b.Machine.TopicsChanged(s, change.Topics) })
		b.Pass(0)
	}
}

// CreateTopic adds a topic whose partitions are all on broker 1.
func (b *Bench[M]) CreateTopic(name string, partitions int) *metadata.Topic {
	b.tb.Helper()
	id, err := metadata.NewID(b.Random)
	if err != nil {
		b.tb.Fatal(err)
	}
	one := &metadata.Partition{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}
	b.Change(metadata.TopicRecords(&metadata.Topic{ID: id, Name: name, Partitions: slices.Repeat([]*metadata.Partition{one}, partitions)})...)
	return b.Image.Topic(name)
}

// DeleteTopic removes a topic.
func (b *Bench[M]) DeleteTopic(name string) {
	b.tb.Helper()
	b.Change(metadata.DeletedTopicRecord(b.Image.Topic(name).ID, name, b.Image.Version))
}

// Reload replaces the machine with a replay of the log, as after a failover: the Life ends, and the Epoch rises.
func (b *Bench[M]) Reload() {
	b.tb.Helper()
	if b.endLife != nil {
		b.endLife()
		b.Epoch++
	}
	b.Life, b.endLife = context.WithCancel(b.tb.Context())
	b.Machine = b.newMachine()
	for _, r := range b.Log {
		if err := b.replay(r); err != nil {
			b.tb.Fatal(err)
		}
	}
	b.Do(b.Machine.Loaded)
}

// Answered returns the value that has been sent to a reply, if any.
func Answered[T any](reply coordinator.Reply[T]) (value T, ok bool) {
	select {
	case answer := <-reply:
		return answer.Value, true
	default:
		return value, false
	}
}
