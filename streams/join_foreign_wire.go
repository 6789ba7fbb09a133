package streams

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"github.com/klamm-io/klamm/streams/serde"
)

// A foreign-key join has two internal topics and a store of subscriptions. Partitions take four bytes, big-endian.
//
//	subscription topic:  foreign key                 -> version 0, 1 to subscribe or 0 to cancel, partition, hash, left key
//	response topic:      left key                    -> version 0, 1 if there is a right row or else 0, hash, right value
//	store:               sized foreign key, left key -> as in the subscription topic, without the left key
const (
	foreignVersion    = 0
	rowHashBytes      = 16
	subscriptionBytes = 2 + 4 + rowHashBytes
	responseBytes     = 2 + rowHashBytes
)

// rowHash is the start of the SHA-256 of a left row's encoded value.
type rowHash [rowHashBytes]byte

func hashRow[V any](values *coder[V], value maybe[V]) (rowHash, error) {
	data, err := values.encode(value)
	sum := sha256.Sum256(data)
	return rowHash(sum[:]), err
}

// subscription asks for a right row and its updates on behalf of a left row, or cancels that.
type subscription struct {
	active bool
	// partition is the left row's, which its key need not tell.
	partition int32
	hash      rowHash
	key       []byte
}

// response is a right row, or its absence, for the left row that has this hash.
type response struct {
	// partition is where the response goes, and is not encoded.
	partition int32
	hash      rowHash
	value     []byte
}

func appendForeignHead(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, foreignVersion, 1)
	}
	return append(dst, foreignVersion, 0)
}

func readForeignHead(data []byte, size int) (flag bool, _ error) {
	switch {
	case len(data) > 0 && data[0] != foreignVersion:
		return false, errors.New("its format is of a later release")
	case len(data) < size || data[1] > 1:
		return false, errors.New("it is cut short or damaged")
	}
	return data[1] == 1, nil
}

func appendSubscription(dst []byte, s subscription) []byte {
	dst = binary.BigEndian.AppendUint32(appendForeignHead(dst, s.active), uint32(s.partition))
	return append(append(dst, s.hash[:]...), s.key...)
}

func decodeSubscription(data []byte) (subscription, error) {
	active, err := readForeignHead(data, subscriptionBytes)
	if err != nil {
		return subscription{}, err
	}
	return subscription{active, int32(binary.BigEndian.Uint32(data[2:])), rowHash(data[6:]), bytes.Clone(data[subscriptionBytes:])}, nil
}

func subscriptionSerde() serde.Serde[subscription] {
	return serde.New(func(dst []byte, s subscription) ([]byte, error) { return appendSubscription(dst, s), nil }, decodeSubscription)
}

func responseSerde() serde.Serde[response] {
	return serde.New(
		func(dst []byte, r response) ([]byte, error) {
			return append(append(appendForeignHead(dst, r.value != nil), r.hash[:]...), r.value...), nil
		},
		func(data []byte) (r response, _ error) {
			found, err := readForeignHead(data, responseBytes)
			if err != nil {
				return r, err
			}
			if r.hash = rowHash(data[2:]); found {
				r.value = bytes.Clone(data[responseBytes:])
			}
			return r, nil
		})
}
