package cli

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
)

// txnRecord is the meaning of a record of the transactions topic. It has no
// Transaction if it is a tombstone.
type txnRecord struct {
	// Type is "transaction".
	Type        string     `json:"type"`
	ID          string     `json:"transactional_id"`
	Transaction *storedTxn `json:"transaction,omitempty"`
}

type storedTxn struct {
	State           string             `json:"state"`
	ProducerID      int64              `json:"producer_id"`
	Epoch           int16              `json:"producer_epoch"`
	TimeoutMs       int32              `json:"timeout_ms"`
	Partitions      map[string][]int32 `json:"partitions"`
	StartTimestamp  int64              `json:"start_timestamp"`
	UpdateTimestamp int64              `json:"update_timestamp"`
	Version         int16              `json:"transaction_version"`
	// These differ from ProducerID only around its change, when the epochs have run out.
	PreviousProducerID *int64 `json:"previous_producer_id,omitempty"`
	NextProducerID     *int64 `json:"next_producer_id,omitempty"`
}

// parseTxnRecord returns nil for a record of another kind or a later version.
func parseTxnRecord(r record.Record) *txnRecord {
	const lastVersion = 1
	var key kmsg.TxnMetadataKey
	if key.ReadFrom(r.Key) != nil || key.Version != 0 {
		return nil
	}
	parsed := &txnRecord{Type: "transaction", ID: key.TransactionalID}
	if r.Value == nil {
		return parsed
	}
	var value kmsg.TxnMetadataValue
	if len(r.Value) < 2 || binary.BigEndian.Uint16(r.Value) > lastVersion || value.ReadFrom(r.Value) != nil {
		return nil
	}
	parsed.Transaction = &storedTxn{
		State: value.State.String(), ProducerID: value.ProducerID, Epoch: value.ProducerEpoch, TimeoutMs: value.TimeoutMillis,
		Partitions: map[string][]int32{}, StartTimestamp: value.StartTimestamp, UpdateTimestamp: value.LastUpdateTimestamp,
		Version: value.ClientTransactionVersion, PreviousProducerID: admin.IfSet(value.PreviousProducerID), NextProducerID: admin.IfSet(value.NextProducerID),
	}
	for _, topic := range value.Topics {
		parsed.Transaction.Partitions[topic.Topic] = orEmpty(topic.Partitions)
	}
	return parsed
}

// String gives the fields of a text line.
func (r *txnRecord) String() string {
	text := fmt.Appendf(nil, "transactional-id=%q", r.ID)
	t := r.Transaction
	if t == nil {
		return string(text) + " deleted"
	}
	text = fmt.Appendf(text, " state=%s producer=%d epoch=%d timeout-ms=%d started=%s partitions=%q transaction-version=%d",
		t.State, t.ProducerID, t.Epoch, t.TimeoutMs, dumpTime(t.StartTimestamp), assignmentCell(t.Partitions), t.Version)
	if t.PreviousProducerID != nil {
		text = fmt.Appendf(text, " previous-producer=%d", *t.PreviousProducerID)
	}
	if t.NextProducerID != nil {
		text = fmt.Appendf(text, " next-producer=%d", *t.NextProducerID)
	}
	return string(text)
}
