package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/streams/internal/cluster"
)

const (
	// These bound the memory of unsent records, and with it the batches that tasks downstream decode at once.
	maxUnsentRecords, maxUnsentBytes = 8192, 32 << 20
	// Nobody reads a transaction before it commits, and a flush cuts the linger short.
	transactionLinger = 100 * time.Millisecond
)

// producer writes a session's records. After any error it must be closed.
type producer struct {
	client *kgo.Client
	// txnID is empty without exactly-once.
	txnID string
	// txn is the open transaction, as it was begun.
	txn cluster.Transaction
	// unanswered counts the records whose promises are yet to be called.
	unanswered sync.WaitGroup
	// promise is onAck, made once and not for each record.
	promise func(*kgo.Record, error)
	failure atomic.Pointer[sendError]
}

func (in *Instance) transactionalID(instance string) string { return in.cfg.ID + "-" + instance }

// newProducer fences the instance's last producer, and so aborts what that left open.
func (in *Instance) newProducer(ctx context.Context) (_ *producer, err error) {
	p := new(producer)
	p.promise = p.onAck
	defaults := []kgo.Opt{
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(maxUnsentRecords), kgo.MaxBufferedBytes(maxUnsentBytes),
	}
	fixed := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.StopProducerOnDataLossDetected()}
	if in.cfg.ExactlyOnce {
		p.txnID = in.transactionalID(in.db.Instance())
		defaults = append(defaults, kgo.ProducerLinger(transactionLinger))
		fixed = append(fixed, kgo.TransactionalID(p.txnID), kgo.TransactionTimeout(in.cfg.TransactionTimeout))
	}
	if p.client, err = in.connect(defaults, fixed...); err != nil || p.txnID == "" {
		return p, err
	}
	if err = p.begin(ctx); err != nil {
		p.client.Close()
		return nil, fmt.Errorf("starting the transactions of %s: %w", p.txnID, err)
	}
	return p, nil
}

func (p *producer) begin(ctx context.Context) (err error) {
	if p.txn, err = p.identity(ctx); err != nil {
		return err
	}
	return p.client.BeginTransaction()
}

func (p *producer) identity(ctx context.Context) (cluster.Transaction, error) {
	id, epoch, err := p.client.ProducerID(ctx)
	return cluster.Transaction{ID: p.txnID, ProducerID: id, Epoch: epoch}, err
}

func (p *producer) onAck(r *kgo.Record, err error) {
	defer p.unanswered.Done()
	if err != nil && p.failure.Load() == nil {
		p.failure.Store(&sendError{fmt.Errorf("writing a record of %d bytes to %s[%d]: %w", len(r.Key)+len(r.Value), r.Topic, r.Partition, err)})
	}
}

func (p *producer) maxRecordBytes() int {
	limit, _ := p.client.OptValue(kgo.ProducerBatchMaxBytes).(int32)
	return int(limit)
}

func (p *producer) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// send is safe for concurrent use. It waits while too much is unsent, and its error may be an earlier record's.
func (p *producer) send(ctx context.Context, r *kgo.Record) error {
	p.unanswered.Add(1)
	p.client.Produce(ctx, r, p.promise)
	return p.err()
}

// flush returns nil once all that was sent is written. No send may be under way.
func (p *producer) flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return fmt.Errorf("waiting for records to be written: %w", err)
	}
	// Flush does not wait for the promise of a record that the client refused to buffer.
	p.unanswered.Wait()
	return p.err()
}

// commit makes all that was sent, and the marks, take effect. Once it returns nil, sent records have their offsets.
func (p *producer) commit(ctx context.Context, admin *kgo.Client, as cluster.Committer, marks map[cluster.Partition]cluster.Mark, sent bool) error {
	if sent {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}
	if !sent || p.txnID == "" {
		return insist(ctx, func() error { return as.Commit(ctx, admin, marks) })
	}
	// When a refusal of a batch shows that its partition was purged, franz-go takes a new epoch and
	// sends the batch again, and reports nothing. All that was written before is then aborted.
	if now, err := p.identity(ctx); err != nil {
		return err
	} else if now != p.txn {
		return errors.New("the transaction was aborted, as it is when it outlasts Config.TransactionTimeout")
	}
	// The marks carry the generation, which is what fences an instance that has lost its tasks.
	if err := insist(ctx, func() error { return as.CommitIn(ctx, admin, p.txn, marks) }); err != nil {
		return err
	}
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("ending the transaction: %w", err)
	}
	return p.begin(ctx)
}

// insist repeats a commit of offsets while the cluster says that it may yet work.
func insist(ctx context.Context, commit func() error) error {
	for {
		err := commit()
		if err == nil {
			return nil
		}
		again := kerr.IsRetriable(err) && !errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.ConcurrentTransactions)
		if !again || !sleep.For(ctx, minBackoff) {
			return fmt.Errorf("committing offsets: %w", err)
		}
	}
}

// close aborts what is open, so that readers need not wait. Failing that, the next producer or the time-out does.
func (p *producer) close(ctx context.Context) {
	defer p.client.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	if p.txnID != "" && p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort)
	}
}
