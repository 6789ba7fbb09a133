package metadata

import (
	"encoding/base64"
	"fmt"
	"io"
)

// ID identifies a topic, a directory or a cluster. The zero ID means none.
type ID [16]byte

// NewID draws an ID that is not reserved and cannot be taken for a flag.
func NewID(random io.Reader) (ID, error) {
	for {
		var id ID
		if _, err := io.ReadFull(random, id[:]); err != nil {
			return ID{}, fmt.Errorf("drawing an id: %w", err)
		}
		if [8]byte(id[:8]) != [8]byte{} && id.String()[0] != '-' {
			return id, nil
		}
	}
}

// ParseID is the inverse of String.
func ParseID(s string) (ID, error) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(s)
	if err != nil {
		return ID{}, fmt.Errorf("%q is not an id: %w", s, err)
	}
	return idFromBytes(raw)
}

func idFromBytes(raw []byte) (ID, error) {
	if len(raw) != len(ID{}) {
		return ID{}, fmt.Errorf("an id has %d bytes, not %d", len(ID{}), len(raw))
	}
	return ID(raw), nil
}

// String returns the 22 characters by which Kafka's tools show an id.
func (id ID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }
