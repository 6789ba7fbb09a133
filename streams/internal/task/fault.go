package task

import (
	"bytes"
	"fmt"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FaultError is a record that could not be decoded or processed.
type FaultError struct {
	// Record is the input. For an update that a cache or window had held it has no
	// topic, and the key and value are the store's. For a punctuation it is empty.
	Record   *kgo.Record
	Decoding bool
	Err      error
}

func (f *FaultError) Error() string {
	switch r := f.Record; {
	case f.Decoding:
		return fmt.Sprintf("decoding offset %d of %s[%d]: %v", r.Offset, r.Topic, r.Partition, f.Err)
	case r.Topic != "":
		return fmt.Sprintf("processing offset %d of %s[%d]: %v", r.Offset, r.Topic, r.Partition, f.Err)
	}
	return fmt.Sprintf("processing a held update or a schedule: %v", f.Err)
}

func (f *FaultError) Unwrap() error { return f.Err }

// guard makes an error of a panic, since one record must not end the process unasked.
func guard(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}

// Fail makes an error fatal whatever the policy is, for one that is no fault of a record. It returns err.
func (t *Task) Fail(err error) error {
	if t.fatal == nil {
		t.fatal = err
	}
	return err
}

func (t *Task) failure() error {
	for _, s := range t.stores {
		if t.fatal == nil && s.Err() != nil {
			t.fatal = fmt.Errorf("the state store has failed: %w", s.Err())
		}
	}
	return t.fatal
}

// settle applies the policy to the outcome of processing a record, which is the
// current one if r is nil. It returns only fatal errors.
func (t *Task) settle(outcome error, r *kgo.Record) error {
	if err := t.failure(); err != nil || outcome == nil {
		return err
	}
	if r == nil {
		r = t.current
	}
	return t.Fail(t.cfg.OnFault(&FaultError{Record: r, Err: outcome}))
}

// Apart runs the passing on of something that was held, so that its failure is its own and
// costs neither the current record nor others that are held. It returns only fatal errors.
func (t *Task) Apart(key, value []byte, run func() error) error {
	if err := guard(run); err != nil {
		return t.settle(err, &kgo.Record{Key: bytes.Clone(key), Value: bytes.Clone(value), Partition: t.cfg.Partition, Offset: -1})
	}
	return t.failure()
}
