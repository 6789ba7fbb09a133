package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/topiclog"
)

// transactionTimeout bounds how long a leader that dies in a write holds up the topic's readers.
const transactionTimeout = 15 * time.Second

// ErrFenced says that another worker has claimed the topic since this one did.
var ErrFenced = errors.New("another worker has taken over writing to the config topic")

// Exclusive writes to a topic in transactions, under an id that all workers share. So of those
// that have called Claim only the last can write, and what it reads after that call stays true until it does.
type Exclusive struct {
	options []kgo.Opt
	// turn guards client, which is nil without a claim.
	turn   chan struct{}
	client *kgo.Client
}

// NewExclusive returns a writer without a claim.
func NewExclusive(options []kgo.Opt, topic, transactionalID string) *Exclusive {
	return &Exclusive{turn: make(chan struct{}, 1), options: slices.Concat(options, []kgo.Opt{
		kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(transactionTimeout), kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(0), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.MetadataMinAge(250 * time.Millisecond),
	})}
}

// exclusively gives up the claim if call fails, since the state of its transaction is then unknown.
func (e *Exclusive) exclusively(ctx context.Context, call func() error) error {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := call()
	if err != nil {
		e.drop()
	}
	return err
}

func (e *Exclusive) drop() {
	if e.client != nil {
		e.client.Close()
		e.client = nil
	}
}

// Claim fences all other writers and aborts what they left open, unless this one has done so before.
func (e *Exclusive) Claim(ctx context.Context) error {
	return e.exclusively(ctx, func() error {
		if e.client != nil {
			return nil
		}
		if err := topiclog.Insist(ctx, func() (err error) {
			e.drop()
			if e.client, err = kgo.NewClient(e.options...); err == nil {
				_, _, err = e.client.ProducerID(ctx)
			}
			return err
		}); err != nil {
			return fmt.Errorf("starting the transactional producer of the config topic: %w", err)
		}
		return nil
	})
}

// Release gives up the claim.
func (e *Exclusive) Release() {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	e.drop()
}

// Write writes all of the records or none. After an error it takes a new Claim.
func (e *Exclusive) Write(ctx context.Context, records ...*kgo.Record) error {
	err := e.exclusively(ctx, func() error {
		client := e.client
		if client == nil {
			return ErrFenced
		}
		// The client waits for a record whose fate it does not know, whatever its context says.
		done := make(chan error, 1)
		go func() { done <- transact(ctx, client, records) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.InvalidProducerIDMapping):
		return fmt.Errorf("%w: %w", ErrFenced, err)
	}
	return fmt.Errorf("writing to the config topic: %w", err)
}

func transact(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		// If this fails, the next claim or the time-out aborts it.
		_ = client.EndTransaction(ctx, kgo.TryAbort)
		return err
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}
