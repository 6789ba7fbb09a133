package txn

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	keyVersion, valueVersion = 0, 1
	// previousEpochHeader has what Kafka's value has no place for, and forgets in a failover.
	previousEpochHeader = "previous_epoch"
	// lastEpoch is the highest that a client gets.
	lastEpoch = math.MaxInt16 - 1
	noID      = -1
	// version2 is the number by which records and requests name KIP-890.
	version2 = 2
)

// Producer is the identity that a client writes under.
type Producer struct {
	ID    int64
	Epoch int16
}

// Nobody is the identity of a client that has none yet.
var Nobody = Producer{ID: noID, Epoch: -1}

// Partition names a part of a transaction.
type Partition struct {
	Topic string
	Index int32
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// state is all that the log knows of a transactional id. Times are in milliseconds since 1970.
type state struct {
	Producer
	phase kmsg.TransactionState
	// previous is the identity whose holder may not have heard of the present one, and
	// may ask for it. It is Nobody once the present one has been used, or after a takeover.
	previous Producer
	// nextID replaces the producer's id once the markers are written, unless it is noID.
	nextID    int64
	timeoutMs int32
	// partitions is sorted, and never changed in place.
	partitions           []Partition
	startedMs, updatedMs int64
	// v2 says that the markers raise the epoch.
	v2 bool
}

func (st *state) isOngoing() bool { return st.phase == kmsg.TransactionStateOngoing }

func (st *state) isEnding() bool {
	return st.phase == kmsg.TransactionStatePrepareCommit || st.phase == kmsg.TransactionStatePrepareAbort
}

func (st *state) commits() bool {
	return st.phase == kmsg.TransactionStatePrepareCommit || st.phase == kmsg.TransactionStateCompleteCommit
}

func (st *state) has(p Partition) bool {
	_, found := slices.BinarySearchFunc(st.partitions, p, comparePartitions)
	return found
}

// successor is the identity under which the next transaction runs.
func (st *state) successor() Producer {
	if st.nextID != noID {
		return Producer{ID: st.nextID}
	}
	return st.Producer
}

// byTopic groups runs of partitions that have the same topic.
func byTopic[T ~struct {
	Topic       string
	Partitions  []int32
	UnknownTags kmsg.Tags
}](partitions []Partition) (topics []T) {
	for len(partitions) > 0 {
		run := kmsg.TxnMetadataValueTopic{Topic: partitions[0].Topic}
		for ; len(partitions) > 0 && partitions[0].Topic == run.Topic; partitions = partitions[1:] {
			run.Partitions = append(run.Partitions, partitions[0].Index)
		}
		topics = append(topics, T(run))
	}
	return topics
}

// Flatten lists the partitions of a request's topics, in their order.
func Flatten[T ~struct {
	Topic       string
	Partitions  []int32
	UnknownTags kmsg.Tags
}](topics []T) (partitions []Partition) {
	for _, t := range topics {
		topic := kmsg.TxnMetadataValueTopic(t)
		for _, index := range topic.Partitions {
			partitions = append(partitions, Partition{Topic: topic.Topic, Index: index})
		}
	}
	return partitions
}

func sorted(partitions []Partition) []Partition {
	slices.SortFunc(partitions, comparePartitions)
	return slices.Compact(partitions)
}

func tombstone(id string) coordinator.Record {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return coordinator.Record{Key: key.AppendTo(make([]byte, 0, 4+len(id)))}
}

func (st *state) record(id string) coordinator.Record {
	value := kmsg.TxnMetadataValue{
		Version: valueVersion, ProducerID: st.ID, ProducerEpoch: st.Epoch, TimeoutMillis: st.timeoutMs, State: st.phase,
		Topics: byTopic[kmsg.TxnMetadataValueTopic](st.partitions), LastUpdateTimestamp: st.updatedMs, StartTimestamp: st.startedMs,
		PreviousProducerID: st.previous.ID, NextProducerID: st.nextID, NextProducerEpoch: -1,
	}
	if st.v2 {
		value.ClientTransactionVersion = version2
	}
	r := tombstone(id)
	if r.Value = value.AppendTo(make([]byte, 0, 96)); st.previous != Nobody {
		r.Headers = []record.Header{{Key: previousEpochHeader, Value: binary.BigEndian.AppendUint16(nil, uint16(st.previous.Epoch))}}
	}
	return r
}

// CheckRecord returns why a shard could not load a record's value, or nil.
func CheckRecord(r coordinator.Record) (err error) {
	if r.Value != nil {
		_, err = decodeState(r)
	}
	return err
}

func decodeState(r coordinator.Record) (state, error) {
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(r.Value); err != nil {
		return state{}, err
	}
	if value.Version < 0 || value.Version > valueVersion || value.State < 0 || value.State > kmsg.TransactionStateCompleteAbort {
		return state{}, fmt.Errorf("it has version %d and state %d", value.Version, value.State)
	}
	st := state{
		Producer: Producer{ID: value.ProducerID, Epoch: value.ProducerEpoch}, phase: value.State, previous: Nobody, nextID: value.NextProducerID,
		timeoutMs: value.TimeoutMillis, partitions: sorted(Flatten(value.Topics)), startedMs: value.StartTimestamp, updatedMs: value.LastUpdateTimestamp,
		v2: value.ClientTransactionVersion >= version2,
	}
	for _, h := range r.Headers {
		if h.Key == previousEpochHeader && len(h.Value) == 2 {
			st.previous = Producer{ID: value.PreviousProducerID, Epoch: int16(binary.BigEndian.Uint16(h.Value))}
		}
	}
	return st, nil
}
