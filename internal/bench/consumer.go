package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// consume reads the run's records from the first, with a new client. It passes
// each one's age to visit until that returns false.
func (r *run) consume(ctx context.Context, visit func(age time.Duration) (more bool)) error {
	offsets := make(map[int32]kgo.Offset, len(r.Offsets))
	for partition, offset := range r.Offsets {
		offsets[partition] = kgo.NewOffset().At(offset)
	}
	client, err := r.NewClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.Topic: offsets}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepRetryableFetchErrors(),
		// Closing a session waits behind the fetch in progress, inside the time measured.
		kgo.DisableFetchSessions(),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	for {
		fetches := client.PollFetches(ctx)
		now := time.Since(r.began)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, failure := range fetches.Errors() {
			if !kerr.IsRetriable(failure.Err) || errors.Is(failure.Err, kerr.CorruptMessage) {
				return fmt.Errorf("read partition %d of topic %q: %w", failure.Partition, r.Topic, failure.Err)
			}
		}
		for record := range fetches.RecordsAll() {
			if due, ours := r.payloads.due(record.Value); ours && !visit(now-due) {
				return nil
			}
		}
	}
}
