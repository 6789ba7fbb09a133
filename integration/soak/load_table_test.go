//go:build integration

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

// startTable writes to a window of keys that slides, and deletes each key that it
// leaves. So the log stays small only if both old values and tombstones go.
func (l *load) startTable() {
	const window, perBeat = 50, 8
	client := l.connect(kgo.DefaultProduceTopic(profileTopic))
	l.t.Cleanup(func() {
		l.writers.stop()
		client.Close()
	})
	oldest := 0
	l.writers.every(beat, func(context.Context) {
		changes := []change{{key: fmt.Sprint(oldest)}}
		oldest++
		for i := range perBeat {
			changes = append(changes, change{fmt.Sprint(oldest + rand.N(window)), fmt.Sprint(oldest, "/", i)})
		}
		var records []*kgo.Record
		for _, c := range changes {
			r := &kgo.Record{Key: []byte(c.key)}
			if c.value != "" {
				r.Value = []byte(c.value)
			}
			records = append(records, r)
		}
		ctx, cancel := context.WithTimeout(l.t.Context(), patience)
		defer cancel()
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			l.complain("a write to %s failed: %v", profileTopic, err)
			return
		}
		l.with(func(h *history) { h.changes = append(h.changes, changes...) })
		for range changes {
			l.count(changesWritten)
		}
	})
}

// readTable begins to read what is left of the compacted topic.
func (l *load) readTable() {
	l.tails = append(l.tails, l.follow(profileTopic, func(r *kgo.Record) {
		l.with(func(h *history) { h.changesRead = append(h.changesRead, change{string(r.Key), string(r.Value)}) })
	}))
}
