package runner

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/internal/partitioner"
)

// pipe takes one task's records through its converters and transforms, and deals with those that fail.
type pipe struct {
	*catalog.Pipeline
	task *task
	// letters is nil without a dead-letter topic.
	letters *deadLetters
	// mu lets a sink reject records from several goroutines.
	mu      sync.Mutex
	skipped skipLog
}

func (t *task) newPipe() (*pipe, error) {
	pipeline, err := t.bound.Pipeline()
	return &pipe{Pipeline: pipeline, task: t}, err
}

// encode returns nil for a record that is not to be written.
func (p *pipe) encode(from *connect.SourceRecord, fits func(*kgo.Record) error) (out *kgo.Record, _ error) {
	if from.Topic == "" {
		return nil, nil
	}
	err := p.attempt(func(f *faultError) {
		f.polled, out = from, nil
		r := from.Record
		if !p.transform(&r, f) {
			return
		}
		if out = p.convert(&r, f); out != nil {
			f.stage, f.class, f.cause = stageProduce, "", fits(out)
		}
		if f.cause != nil {
			out = nil
		}
	})
	return out, err
}

func (p *pipe) convert(r *connect.Record, f *faultError) *kgo.Record {
	out := &kgo.Record{Topic: r.Topic, Partition: partitioner.Any, Timestamp: r.Time}
	if r.Partition != nil {
		out.Partition = *r.Partition
	}
	if r.Topic == "" || out.Partition < partitioner.Any {
		f.stage, f.cause = stageProduce, errors.New("the record has no topic, or a negative partition")
		return nil
	}
	f.stage, f.class = stageKey, p.KeyClass
	if out.Key, f.cause = p.Key.Encode(r.Topic, r.Key); f.cause != nil {
		return nil
	}
	f.stage, f.class = stageValue, p.ValueClass
	if out.Value, f.cause = p.Value.Encode(r.Topic, r.Value); f.cause != nil {
		return nil
	}
	f.stage, f.class, out.Headers = stageHeader, p.HeaderClass, make([]kgo.RecordHeader, len(r.Headers))
	for i, h := range r.Headers {
		out.Headers[i].Key = h.Key
		if out.Headers[i].Value, f.cause = p.Header.Encode(r.Topic, h.Value); f.cause != nil {
			return nil
		}
	}
	return out
}

// decode reports whether the record is for the sink.
func (p *pipe) decode(from *kgo.Record) (out connect.SinkRecord, keep bool, err error) {
	out.Origin, out.Offset = originOf(from), from.Offset
	err = p.attempt(func(f *faultError) {
		partition := from.Partition
		r := connect.Record{Topic: from.Topic, Partition: &partition, ReadAt: new(from.Offset)}
		if from.Timestamp.UnixMilli() >= 0 {
			r.Time = from.Timestamp
		}
		f.consumed, f.stage, f.class = from, stageKey, p.KeyClass
		if r.Key, f.cause = p.Key.Decode(r.Topic, from.Key); f.cause != nil {
			return
		}
		f.stage, f.class = stageValue, p.ValueClass
		if r.Value, f.cause = p.Value.Decode(r.Topic, from.Value); f.cause != nil {
			return
		}
		f.stage, f.class = stageHeader, p.HeaderClass
		for _, h := range from.Headers {
			header := connect.Header{Key: h.Key}
			if header.Value, f.cause = p.Header.Decode(r.Topic, h.Value); f.cause != nil {
				return
			}
			r.Headers = append(r.Headers, header)
		}
		keep = p.transform(&r, f)
		out.Record = r
	})
	return out, keep, err
}

func (p *pipe) transform(r *connect.Record, f *faultError) bool {
	for _, step := range p.Transforms {
		keep, err := step.Apply(r)
		if err != nil {
			f.stage, f.class, f.cause = stageTransform, step.Class, fmt.Errorf("the transform %s: %w", step.Alias, err)
		}
		if err != nil || !keep {
			return false
		}
	}
	return true
}

// attempt runs a record's stages, which leave their failure in f, again for as long as errors.retry.timeout allows.
func (p *pipe) attempt(stages func(f *faultError)) error {
	policy := &p.task.bound.Errors
	var began time.Time
	for pause := firstPause; ; pause *= 2 {
		f := new(faultError)
		if stages(f); f.cause == nil {
			return nil
		}
		if began.IsZero() {
			began = time.Now()
		}
		pause = max(min(pause, policy.RetryMaxDelay), time.Millisecond)
		left := policy.RetryTimeout - time.Since(began)
		if policy.RetryTimeout < 0 {
			left = pause
		}
		if !isRetry(f.cause) || left <= 0 {
			return p.tolerate(f)
		}
		p.task.report(Running, p.task.text(f))
		select {
		case <-p.task.wanted.Done():
			return p.task.wanted.Err()
		case <-time.After(min(pause, left)):
		}
	}
}
