package cli

import (
	"encoding/binary"
	"strconv"

	"github.com/klamm-io/klamm/internal/record"
)

// controlMarker is the meaning of a record in a control batch.
type controlMarker struct {
	Type string `json:"type"`
	// CoordinatorEpoch is set on the markers that end a transaction.
	CoordinatorEpoch *int32 `json:"coordinator_epoch,omitempty"`
}

// parseControlMarker returns nil for a key too short to be a marker's. Both key
// and value start with a two-byte version.
func parseControlMarker(r record.Record) *controlMarker {
	if len(r.Key) < 4 {
		return nil
	}
	// All but the first two occur only in Kafka's metadata log.
	names := [...]string{"ABORT", "COMMIT", "LEADER_CHANGE", "SNAPSHOT_HEADER", "SNAPSHOT_FOOTER", "KRAFT_VERSION", "KRAFT_VOTERS"}
	kind := int(binary.BigEndian.Uint16(r.Key[2:]))
	if kind >= len(names) {
		return &controlMarker{Type: "UNKNOWN_" + strconv.Itoa(kind)}
	}
	marker := &controlMarker{Type: names[kind]}
	if kind <= 1 && len(r.Value) >= 6 {
		marker.CoordinatorEpoch = new(int32(binary.BigEndian.Uint32(r.Value[2:])))
	}
	return marker
}
