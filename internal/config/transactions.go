package config

import "time"

// TransactionSettings tune the coordinator of transactions.
type TransactionSettings struct {
	MaxTimeout, IDExpiration time.Duration
	// The periods of the searches for overdue transactions and for expired ids.
	AbortInterval, ExpiryInterval time.Duration
	// Hold bounds a request's wait for the last transaction's markers.
	Hold time.Duration
	// Verify has a partition ask the coordinator before a version 1 transaction's first write.
	Verify bool
	Topic  InternalTopic
	MinISR int
}

func (s *Static) newTransactionSettings(r reader) TransactionSettings {
	return TransactionSettings{
		MaxTimeout:     r.millis("transaction.max.timeout.ms"),
		IDExpiration:   r.millis("transactional.id.expiration.ms"),
		AbortInterval:  r.millis("transaction.abort.timed.out.transaction.cleanup.interval.ms"),
		ExpiryInterval: r.millis("transaction.remove.expired.transaction.cleanup.interval.ms"),
		Hold:           r.millis("klamm.transaction.hold.ms"),
		Verify:         r.bool("transaction.partition.verification.enable"),
		Topic:          s.newInternalTopic(r, "transaction.state.log."),
		MinISR:         r.int("transaction.state.log.min.isr"),
	}
}
