package task

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
)

// rig is a task that reads the topics a and b, and logs what happens.
type rig struct {
	*Task
	t     *testing.T
	nowMs int64
	log   []string
	// verdict is the answer to every fault.
	verdict error
}

type loggingSource struct{ rig *rig }

func (s loggingSource) Decode(r *kgo.Record) (int64, error) { return r.Timestamp.UnixMilli(), nil }

func (s loggingSource) Run() error {
	r := s.rig.Current()
	s.rig.log = append(s.rig.log, fmt.Sprint(r.Topic, r.Timestamp.UnixMilli()))
	return nil
}

func newRig(t *testing.T) *rig {
	r, program, part := &rig{t: t}, new(Program), &graph.Part{Sources: []*graph.Topic{{Name: "a"}, {Name: "b"}}}
	for _, topic := range part.Sources {
		program.SetSource(topic, func(*Task) Source { return loggingSource{r} })
	}
	var err error
	r.Task, err = New(Config{
		Program: program, Part: part, StreamTime: NoTime, Now: func() time.Time { return time.UnixMilli(r.nowMs) },
		OnFault: func(*FaultError) error {
			r.log = append(r.log, "fault")
			return r.verdict
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// add queues records whose offsets are their times.
func (r *rig) add(topic string, times ...int64) {
	for _, ms := range times {
		r.Add(topic, []*kgo.Record{{Topic: topic, Offset: ms, Timestamp: time.UnixMilli(ms)}})
	}
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	_, err := r.Run(100)
	if err = errors.Join(err, r.Tick()); err != nil || !slices.Equal(r.log, want) {
		r.t.Fatalf("got %v (%v), want %v", r.log, err, want)
	}
	r.log = nil
}

func (r *rig) every(clock Clock, intervalMs int64) *Schedule {
	return r.Every(clock, intervalMs, func(ms int64) error {
		r.log = append(r.log, fmt.Sprint("tick", ms))
		return nil
	})
}

func TestInputsMergeByTimeAndKeepTheirOrder(t *testing.T) {
	r := newRig(t)
	r.add("a", 2, 9, 1)
	r.add("b", 2, 3, -1, 4)
	r.expect("a2", "b2", "b3", "fault", "b4", "a9", "a1")
	if r.StreamTime() != 9 || r.Position("b").Offset != 5 || r.Queued("a") != 0 {
		t.Errorf("the stream time is %d, and b is at %v", r.StreamTime(), r.Position("b"))
	}
}

func TestAnAwaitedInputHoldsUpTheOthers(t *testing.T) {
	r := newRig(t)
	r.Await("b", true)
	r.add("a", 1, 5)
	r.expect()
	if at := r.Position("a").Offset; at != -1 {
		t.Errorf("a record that is only decoded has moved the position to %d", at)
	}
	r.add("b", 3)
	r.expect("a1", "b3")
	r.Await("b", false)
	r.expect("a5")
}

func TestAFatalFaultLeavesThePositionBeforeItsRecord(t *testing.T) {
	r := newRig(t)
	r.verdict = errors.New("stop")
	r.add("a", 1, -1, 3)
	if n, err := r.Run(100); n != 1 || !errors.Is(err, r.verdict) || r.Position("a").Offset != 2 || r.Flush() == nil {
		t.Errorf("processed %d (%v), up to %v", n, err, r.Position("a"))
	}
}

func TestStreamTimeSchedule(t *testing.T) {
	r := newRig(t)
	schedule := r.every(OnStreamTime, 10)
	r.expect()
	r.add("a", 13, 19, 20, 5, 55, 59, 60)
	r.expect("a13", "tick13", "a19", "a20", "tick20", "a5", "a55", "tick55", "a59", "a60", "tick60")
	schedule.Cancel()
	r.add("a", 100)
	r.expect("a100")
}

func TestWallTimeSchedule(t *testing.T) {
	r := newRig(t)
	r.nowMs = 3
	schedule := r.every(OnWallTime, 10)
	r.nowMs = 12
	r.expect()
	r.nowMs = 45
	r.expect("tick45")
	if due, ok := r.NextTick(); due != 53 || !ok {
		t.Errorf("the next tick is at %d", due)
	}
	schedule.Cancel()
	if _, ok := r.NextTick(); ok {
		t.Error("a cancelled schedule is still due")
	}
}

func TestAScheduleMayPanicOrStartAnother(t *testing.T) {
	r := newRig(t)
	var first *Schedule
	first = r.Every(OnStreamTime, 1, func(int64) error {
		first.Cancel()
		r.every(OnStreamTime, 1)
		panic("oh dear")
	})
	r.add("a", 1, 2)
	r.expect("a1", "fault", "a2", "tick2")
}

// The partitions are those of Kafka's murmur2, whose hashes of these keys are -973932308, -790332482 and 479470107.
func TestPartitionOf(t *testing.T) {
	for key, want := range map[string]int32{"21": 340, "foobar": 166, "abc": 107} {
		if got := PartitionOf([]byte(key), 1000); got != want {
			t.Errorf("%s goes to %d, want %d", key, got, want)
		}
	}
}
