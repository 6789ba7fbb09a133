//go:build integration

package soak

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// startTransactions has two processors in one group, which turn each order into an invoice.
func (l *load) startTransactions() {
	l.feed(orderTopic, 3, ordersWritten, func(h *history) *[]entry { return &h.orders })
	for range 2 {
		l.workers.relay(l.process)
	}
	l.tails = append(l.tails, l.follow(invoiceTopic, func(r *kgo.Record) {
		var o output
		if _, err := fmt.Sscan(string(r.Value), &o.input.producer, &o.input.serial, &o.transaction); err != nil {
			l.complain("invoice %q is garbled", r.Value)
		}
		l.with(func(h *history) { h.invoicesRead = append(h.invoicesRead, o) })
		l.count(invoicesRead)
	}))
}

// process ends at the first error, as an application would, and leaves its transaction to time out.
func (l *load) process(ctx context.Context) {
	session, err := kgo.NewGroupTransactSession(l.options(
		kgo.TransactionalID(l.name("biller-")), kgo.TransactionTimeout(10*time.Second),
		kgo.DefaultProduceTopic(invoiceTopic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(orderTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)...)
	if err != nil {
		panic(err) // Only the options can be wrong.
	}
	defer session.Close()
	for ; ctx.Err() == nil; sleep(ctx, 2*beat) {
		if orders := session.PollRecords(ctx, 100).Records(); len(orders) > 0 {
			if err := l.transact(session, orders); err != nil {
				l.t.Logf("%4.0f s: a processor gives up: %v", time.Since(l.began).Seconds(), err)
				return
			}
		}
	}
}

// transact aborts one transaction in five, after its records are in the log.
func (l *load) transact(session *kgo.GroupTransactSession, orders []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(l.t.Context(), turn)
	defer cancel()
	if err := session.Begin(); err != nil {
		return err
	}
	var inputs []id
	for _, r := range orders {
		inputs = append(inputs, entryOf(r).id)
	}
	var number int
	l.with(func(h *history) {
		number = len(h.transactions)
		h.transactions = append(h.transactions, transaction{inputs, inDoubt})
	})
	var invoices []*kgo.Record
	for _, input := range inputs {
		invoices = append(invoices, kgo.StringRecord(fmt.Sprint(input, " ", number)))
	}
	written := session.ProduceSync(ctx, invoices...).FirstErr() == nil
	done, err := session.End(ctx, kgo.TransactionEndTry(written && number%5 != 0))
	if err != nil {
		return err
	}
	result, workload := aborted, aborts
	if done {
		result, workload = committed, commits
	}
	l.with(func(h *history) { h.transactions[number].outcome = result })
	l.count(workload)
	return nil
}
