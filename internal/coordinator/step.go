package coordinator

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

// Record is one change to a machine. A nil Value removes its key. The runtime sets Offset and Timestamp.
type Record = record.Record

// Applier is the part of a machine that holds durable state.
type Applier interface {
	// Apply folds in a record, whose bytes it must not keep. It skips kinds that
	// it does not know, and fails only for one that it cannot parse.
	Apply(Record) error
}

// Machine is the state of one shard.
type Machine interface {
	Applier
	// Loaded ends a replay.
	Loaded(*Step)
	// Deadline returns a time by which Tick is due, or the zero time. A Tick that comes early does nothing.
	Deadline() time.Time
	Tick(*Step)
	// TopicsChanged says that these topics may have been created, changed or deleted.
	TopicsChanged(*Step, []metadata.ID)
}

// World is all that a decision may look at, besides its machine.
type World struct {
	Now      time.Time
	Image    *metadata.Image
	Settings *config.Settings
	Random   io.Reader
	Logger   *slog.Logger
	// Epoch is the leader epoch of the shard's partition.
	Epoch int32
	// Life ends when this loaded machine is given up. Work that an effect starts must end with it.
	Life context.Context
}

// Caller is the client behind a request.
type Caller struct {
	ClientID string
	// Host is the client's address as Kafka shows it, such as /127.0.0.1.
	Host string
}

// Outcome is what one step has decided.
type Outcome struct {
	Records []Record
	// Effects are called in order: with nil once Records have committed, or with why they may not have.
	Effects []func(error)
	// Confirm holds the effects until it is certain that no other node coordinated at the time of the step.
	Confirm bool
	// TrimBefore, if above 0, is where the log may start once Records have committed.
	TrimBefore int64
	// Err is set if the machine refused a record of its own, and can no longer be trusted.
	Err error
}

// Step is one decision under way.
type Step struct {
	World
	machine Applier
	outcome Outcome
	bytes   int
}

// Decide runs one step against a machine.
func Decide(machine Applier, world World, decide func(*Step)) Outcome {
	s := Step{World: world, machine: machine}
	decide(&s)
	return s.outcome
}

// Write applies records at once, so that the rest of the step sees them.
func (s *Step) Write(records ...Record) {
	for _, r := range records {
		r.Timestamp = s.Now.UnixMilli()
		if err := s.machine.Apply(r); err != nil && s.outcome.Err == nil {
			s.outcome.Err = err
		}
		s.outcome.Records = append(s.outcome.Records, r)
		s.bytes += len(r.Key) + len(r.Value)
	}
}

// Written counts the step's records.
func (s *Step) Written() int { return len(s.outcome.Records) }

// bulkRecords keeps a step of upkeep short, and fullStepBytes any step well within what the runtime takes.
const bulkRecords, fullStepBytes = 10_000, 16 << 20

// IsFull tells work without a bound of its own to stop. A step that went on could cost the shard its machine.
func (s *Step) IsFull() bool { return s.bytes >= fullStepBytes }

// ShouldYield tells upkeep to stop, and to go on in a Tick.
func (s *Step) ShouldYield() bool { return s.IsFull() || s.Written() >= bulkRecords }

// Confirm is for a read that must not be stale. A coordinator that has been replaced may
// not have heard, and without records of its own a step would not find that out.
func (s *Step) Confirm() { s.outcome.Confirm = true }

// Trim has the records below an offset removed, some time after the step has committed. It is for a topic that is not compacted.
func (s *Step) Trim(before int64) { s.outcome.TrimBefore = before }

// Then adds an effect, which must not block or touch the machine.
func (s *Step) Then(effect func(error)) { s.outcome.Effects = append(s.outcome.Effects, effect) }

// Reply is where a call waits for its answer. A machine may keep it, and answer in a later step.
type Reply[T any] chan Answer[T]

// Answer is a value, or why it cannot be relied on.
type Answer[T any] struct {
	Value T
	Err   error
}

// NewReply returns a reply that takes one answer and ignores any more.
func NewReply[T any]() Reply[T] { return make(Reply[T], 1) }

// Send answers once the step has committed. The value must share nothing with the machine that may change.
func (r Reply[T]) Send(s *Step, value T) {
	s.Then(func(err error) { r.resolve(Answer[T]{Value: value, Err: err}) })
}

func (r Reply[T]) resolve(answer Answer[T]) {
	select {
	case r <- answer:
	default:
	}
}

// Earlier returns the earlier of two deadlines, of which a zero one is never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
