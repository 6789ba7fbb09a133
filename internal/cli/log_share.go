package cli

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/record"
)

// shareRecord is the meaning of a record of the share state topic. It has no State if it is a tombstone.
type shareRecord struct {
	// Type is "share-snapshot" or "share-update".
	Type      string       `json:"type"`
	Group     string       `json:"group"`
	TopicID   string       `json:"topic_id"`
	Partition int32        `json:"partition"`
	State     *storedShare `json:"state,omitempty"`
}

type storedShare struct {
	// Only a snapshot has StateEpoch.
	StateEpoch  *int32        `json:"state_epoch,omitempty"`
	LeaderEpoch int32         `json:"leader_epoch"`
	Start       int64         `json:"start"`
	Ranges      []storedRange `json:"ranges"`
}

type storedRange struct {
	First      int64  `json:"first"`
	Last       int64  `json:"last"`
	State      string `json:"state"`
	Deliveries int16  `json:"deliveries"`
}

// parseShareRecord returns nil for a record of another kind or a later version.
func parseShareRecord(r record.Record) *shareRecord {
	st, known, err := share.Decode(r)
	if !known || err != nil {
		return nil
	}
	parsed := &shareRecord{Type: "share-update", Group: st.Key.Group, TopicID: st.Key.Topic.String(), Partition: st.Key.Partition}
	state := &storedShare{LeaderEpoch: st.LeaderEpoch, Start: st.Start, Ranges: []storedRange{}}
	if st.Snapshot {
		parsed.Type, state.StateEpoch = "share-snapshot", &st.StateEpoch
	}
	names := [...]string{share.Available: "available", share.Acknowledged: "acknowledged", share.Archiving: "archiving", share.Archived: "archived"}
	for _, each := range st.Ranges {
		state.Ranges = append(state.Ranges, storedRange{each.First, each.Last, names[each.Fate], each.Deliveries})
	}
	if !st.Deleted {
		parsed.State = state
	}
	return parsed
}

// String gives the fields of a text line, and a further line for each range.
func (r *shareRecord) String() string {
	text := fmt.Appendf(nil, "%s group=%q topic-id=%s partition=%d", r.Type, r.Group, r.TopicID, r.Partition)
	if r.State == nil {
		return string(text) + " deleted"
	}
	if r.State.StateEpoch != nil {
		text = fmt.Appendf(text, " state-epoch=%d", *r.State.StateEpoch)
	}
	text = fmt.Appendf(text, " leader-epoch=%d start=%d", r.State.LeaderEpoch, r.State.Start)
	for _, each := range r.State.Ranges {
		text = fmt.Appendf(text, "\n    offsets=%d-%d state=%s deliveries=%d", each.First, each.Last, each.State, each.Deliveries)
	}
	return string(text)
}
