package s3

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
)

const ledgerVersion = 1

// object is one of a cut.
type object struct {
	Key  string `json:"key"`
	Size int    `json:"size"`
	body []byte
}

// progress is what a ledger holds. It is stored as a line of JSON, and then the bytes of each pending object.
type progress struct {
	Version int `json:"version"`
	// The records from First to before Next are in objects, and none has a timestamp after Newest.
	First   int64    `json:"first"`
	Next    int64    `json:"next"`
	Newest  int64    `json:"newest"`
	Pending []object `json:"pending,omitempty"`
}

// ledger is the object in the store that decides the cuts of one Kafka partition.
type ledger struct {
	progress
	store    *store
	key, tag string
	// known is whether progress and tag are as last read or written. A write that fails may still have been made.
	known bool
	// uploaded is how many of Pending are in the store.
	uploaded int
}

// settle finishes the last cut, whoever made it. Every record before Next is then in its object.
func (l *ledger) settle(ctx context.Context) error {
	if !l.known {
		if err := l.read(ctx); err != nil {
			return err
		}
	}
	if len(l.Pending) == 0 {
		return nil
	}
	for _, o := range l.Pending[l.uploaded:] {
		if err := l.store.put(ctx, o.Key, o.body); err != nil {
			return err
		}
		l.uploaded++
	}
	done := l.progress
	done.Pending = nil
	return l.write(ctx, done)
}

func (l *ledger) read(ctx context.Context) error {
	body, tag, err := l.store.get(ctx, l.key)
	if err != nil {
		return err
	}
	var p progress
	if tag != "" {
		line, rest, _ := bytes.Cut(body, []byte{'\n'})
		sound := json.Unmarshal(line, &p) == nil && p.Version == ledgerVersion
		for i, o := range p.Pending {
			if sound = sound && o.Size >= 0 && o.Size <= len(rest); sound {
				p.Pending[i].body, rest = rest[:o.Size], rest[o.Size:]
			}
		}
		if !sound || len(rest) > 0 {
			return fmt.Errorf("the object %s is damaged or from a newer version: if you delete it, records since the committed offset may be written twice", l.key)
		}
	}
	l.progress, l.tag, l.known, l.uploaded = p, tag, true, 0
	return nil
}

func (l *ledger) write(ctx context.Context, p progress) error {
	p.Version = ledgerVersion
	line, err := json.Marshal(p)
	if err != nil {
		return err
	}
	parts := [][]byte{line, {'\n'}}
	for _, o := range p.Pending {
		parts = append(parts, o.body)
	}
	tag, err := l.store.swap(ctx, l.key, l.tag, bytes.Join(parts, nil))
	if l.known = err == nil; l.known {
		l.progress, l.tag, l.uploaded = p, tag, 0
	}
	return err
}

// covers checks that a record before Next is one that was written, since otherwise skipping it would lose it.
func (l *ledger) covers(offset, timestamp int64) error {
	if offset < l.First || timestamp > l.Newest {
		return l.foreign(offset)
	}
	return nil
}

func (l *ledger) foreign(offset int64) error {
	return fmt.Errorf("the record at offset %d is not among those that %s has as written, though later offsets are: if the topic was made anew or the offsets were "+
		"moved back, use another topics.dir, or move the partition's objects away and delete that one", offset, l.key)
}
