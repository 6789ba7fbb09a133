package cli

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
)

// groupRecord is the meaning of a record of the offsets topic. It has neither
// Offset nor State if it is a tombstone.
type groupRecord struct {
	// Type is "offset" or "group".
	Type      string            `json:"type"`
	Group     string            `json:"group"`
	Topic     string            `json:"topic,omitempty"`
	Partition *int32            `json:"partition,omitempty"`
	Offset    *storedOffset     `json:"offset,omitempty"`
	State     *storedGeneration `json:"state,omitempty"`
}

type storedOffset struct {
	Committed   int64  `json:"committed"`
	LeaderEpoch int32  `json:"leader_epoch"`
	Metadata    string `json:"metadata"`
	Timestamp   int64  `json:"timestamp"`
}

// storedGeneration is a classic group after a rebalance.
type storedGeneration struct {
	Generation   int32          `json:"generation"`
	ProtocolType string         `json:"protocol_type"`
	Assignor     string         `json:"assignor"`
	Leader       string         `json:"leader"`
	Members      []admin.Member `json:"members"`
}

// parseGroupRecord returns nil for a record of another kind or a later version.
// A key starts with its kind and a value with its version.
func parseGroupRecord(r record.Record) *groupRecord {
	const lastOffsetKind, groupKind, lastVersion = 1, 2, 4
	if len(r.Key) < 2 || r.Value != nil && (len(r.Value) < 2 || binary.BigEndian.Uint16(r.Value) > lastVersion) {
		return nil
	}
	switch kind := binary.BigEndian.Uint16(r.Key); {
	case kind <= lastOffsetKind:
		return parseOffsetRecord(r)
	case kind == groupKind:
		return parseGenerationRecord(r)
	default:
		return nil
	}
}

func parseOffsetRecord(r record.Record) *groupRecord {
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	if key.ReadFrom(r.Key) != nil || r.Value != nil && value.ReadFrom(r.Value) != nil {
		return nil
	}
	parsed := &groupRecord{Type: "offset", Group: key.Group, Topic: key.Topic, Partition: &key.Partition}
	if r.Value != nil {
		if value.Version < 3 {
			value.LeaderEpoch = -1
		}
		parsed.Offset = &storedOffset{value.Offset, value.LeaderEpoch, value.Metadata, value.CommitTimestamp}
	}
	return parsed
}

func parseGenerationRecord(r record.Record) *groupRecord {
	var key kmsg.GroupMetadataKey
	var value kmsg.GroupMetadataValue
	if key.ReadFrom(r.Key) != nil || r.Value != nil && value.ReadFrom(r.Value) != nil {
		return nil
	}
	parsed := &groupRecord{Type: "group", Group: key.Group}
	if r.Value == nil {
		return parsed
	}
	parsed.State = &storedGeneration{value.Generation, value.ProtocolType, admin.TextOf(value.Protocol), admin.TextOf(value.Leader), []admin.Member{}}
	for _, m := range value.Members {
		member := admin.Member{
			Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost,
			Protocol: admin.ClassicGroup, Assignment: map[string][]int32{},
		}
		var assignment kmsg.ConsumerMemberAssignment
		if value.ProtocolType == "consumer" && assignment.ReadFrom(m.Assignment) == nil {
			for _, topic := range assignment.Topics {
				member.Assignment[topic.Topic] = orEmpty(topic.Partitions)
			}
		}
		parsed.State.Members = append(parsed.State.Members, member)
	}
	return parsed
}

// String gives the fields of a text line, and a further line for each member.
func (g *groupRecord) String() string {
	text := fmt.Appendf(nil, "group=%q", g.Group)
	if g.Partition != nil {
		text = fmt.Appendf(text, " topic=%q partition=%d", g.Topic, *g.Partition)
	}
	switch o, s := g.Offset, g.State; {
	case o != nil:
		text = fmt.Appendf(text, " committed=%d leader-epoch=%d metadata=%q", o.Committed, o.LeaderEpoch, o.Metadata)
	case s != nil:
		text = fmt.Appendf(text, " generation=%d protocol-type=%q assignor=%q leader=%q members=%d", s.Generation, s.ProtocolType, s.Assignor, s.Leader, len(s.Members))
		for _, m := range s.Members {
			text = fmt.Appendf(text, "\n    member=%q", m.Member)
			if m.Instance != nil {
				text = fmt.Appendf(text, " instance=%q", *m.Instance)
			}
			text = fmt.Appendf(text, " client=%q host=%q assignment=%q", m.Client, m.Host, assignmentCell(m.Assignment))
		}
	default:
		text = append(text, " deleted"...)
	}
	return string(text)
}
