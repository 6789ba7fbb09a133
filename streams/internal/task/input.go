package task

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Position is where a task would go on reading a topic. Its Offset is -1 until a record has been processed.
type Position struct {
	Offset int64
}

// input is the queue of one source partition.
type input struct {
	topic  string
	source Source
	queue  []*kgo.Record
	// decoded is set while source holds the first record of the queue, whose event time is headMs.
	decoded  bool
	headMs   int64
	awaited  bool
	position Position
}

func (t *Task) input(topic string) *input {
	for _, in := range t.inputs {
		if in.topic == topic {
			return in
		}
	}
	panic("task: " + topic + " is not among the part's sources")
}

// Add queues records of a topic, by its name in the cluster. A control record only moves the position.
func (t *Task) Add(topic string, records []*kgo.Record) {
	if in := t.input(topic); len(in.queue) == 0 {
		in.queue = records[:len(records):len(records)]
	} else {
		in.queue = append(in.queue, records...)
	}
}

// Queued returns the records of a topic that wait.
func (t *Task) Queued(topic string) int { return len(t.input(topic).queue) }

// Await says whether a topic has records that are yet to be added. While such a topic's
// queue is empty the task processes nothing, since its next record may be the earliest.
func (t *Task) Await(topic string, more bool) { t.input(topic).awaited = more }

// Position returns how far a topic is processed.
func (t *Task) Position(topic string) Position { return t.input(topic).position }

// Run processes up to limit records, earliest first, and returns how many.
func (t *Task) Run(limit int) (processed int, err error) {
	for ; processed < limit; processed++ {
		in, err := t.earliest()
		if in == nil || err != nil {
			return processed, err
		}
		t.current, t.streamTime = in.queue[0], max(t.streamTime, in.headMs)
		err = t.settle(guard(in.source.Run), nil)
		if t.current = nil; err != nil {
			return processed, err
		}
		in.pop()
		if err := t.punctuate(OnStreamTime, t.streamTime); err != nil {
			return processed, err
		}
	}
	return processed, nil
}

func (t *Task) earliest() (first *input, _ error) {
	for _, in := range t.inputs {
		if err := t.decodeHead(in); err != nil {
			return nil, err
		}
		switch {
		case !in.decoded && in.awaited:
			return nil, nil
		case in.decoded && (first == nil || in.headMs < first.headMs):
			first = in
		}
	}
	return first, nil
}

func (t *Task) decodeHead(in *input) error {
	for !in.decoded && len(in.queue) > 0 {
		r := in.queue[0]
		if !r.Attrs.IsControl() {
			err := guard(func() (err error) {
				if in.headMs, err = in.source.Decode(r); err == nil && in.headMs < 0 {
					err = fmt.Errorf("its time is %d ms, which is before 1970", in.headMs)
				}
				return err
			})
			if in.decoded = err == nil; in.decoded {
				return nil
			}
			if err := t.cfg.OnFault(&FaultError{Record: r, Decoding: true, Err: err}); err != nil {
				return t.Fail(err)
			}
		}
		in.pop()
	}
	return nil
}

func (in *input) pop() {
	r := in.queue[0]
	in.position, in.decoded = Position{Offset: r.Offset + 1}, false
	in.queue[0], in.queue = nil, in.queue[1:]
}
