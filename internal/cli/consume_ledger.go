package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/sleep"
)

// countingWriter counts the bytes that w took, also of a write that failed.
type countingWriter struct {
	w     io.Writer
	bytes int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.bytes += int64(n)
	return n, err
}

// ledger knows which offsets a member may commit: those before which every
// line has wholly left the process.
type ledger struct {
	printer *recordPrinter
	// buffered is in the order of the output.
	buffered []ledgerEntry
	owed     map[admin.TopicPartition]kgo.EpochOffset
}

type ledgerEntry struct {
	tp   admin.TopicPartition
	next kgo.EpochOffset
	// outputBytes is how much of the output must be out for the entry to hold.
	outputBytes int64
}

// note records that all of tp before next has been given to the printer.
func (l *ledger) note(tp admin.TopicPartition, next kgo.EpochOffset) {
	l.buffered = append(l.buffered, ledgerEntry{tp, next, l.printer.printedBytes})
}

// flush flushes the output, and owes the group what went out. An output that
// failed takes nothing more, so the rest is dropped.
func (l *ledger) flush() error {
	err := l.printer.out.Flush()
	for _, entry := range l.buffered {
		if entry.outputBytes <= l.printer.sink.bytes {
			l.owed[entry.tp] = entry.next
		}
	}
	l.buffered = l.buffered[:0]
	return err
}

// commit pays what is owed, or keeps it for another try.
func (l *ledger) commit(ctx context.Context, client *kgo.Client) error {
	if len(l.owed) == 0 {
		return nil
	}
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for tp, next := range l.owed {
		if offsets[tp.Topic] == nil {
			offsets[tp.Topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[tp.Topic][tp.Partition] = next
	}
	for {
		err := commitOnce(ctx, client, offsets)
		if err == nil {
			clear(l.owed)
			return nil
		}
		_, coded := errors.AsType[*kerr.Error](err)
		passes := !coded || kerr.IsRetriable(err) || errors.Is(err, kerr.RebalanceInProgress)
		if !passes || !sleep.For(ctx, admin.RetryPause) {
			return err
		}
	}
}

func commitOnce(ctx context.Context, client *kgo.Client, offsets map[string]map[int32]kgo.EpochOffset) (failure error) {
	client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
		if failure = err; err != nil {
			return
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				failure = cmp.Or(failure, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	return failure
}
