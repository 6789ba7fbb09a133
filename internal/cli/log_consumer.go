package cli

import (
	"strings"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/record"
)

// consumerRecord is the meaning of a record of a group that speaks the consumer protocol (KIP-848).
type consumerRecord struct {
	recordHead
	Instance string   `json:"instance,omitempty"`
	Client   string   `json:"client,omitempty"`
	Host     string   `json:"host,omitempty"`
	Regex    string   `json:"regex,omitempty"`
	Topics   []string `json:"topics,omitempty"`
	// The log has only the ids of the topics whose partitions a member holds.
	Assigned map[string][]int32 `json:"assigned,omitempty"`
	Revoking map[string][]int32 `json:"revoking,omitempty"`
}

// parseConsumerRecord returns nil for a record of another kind or a later version.
func parseConsumerRecord(r record.Record) *consumerRecord {
	s, known := consumer.Decode(r.Key, r.Value)
	if !known {
		return nil
	}
	byID := func(a assign.Assignment) map[string][]int32 {
		partitions := make(map[string][]int32, len(a))
		for id, indexes := range a {
			partitions[id.String()] = indexes
		}
		return partitions
	}
	return &consumerRecord{
		recordHead{"consumer-" + s.Kind, s.Group, s.Member, s.Deleted, s.Epoch},
		s.Instance, s.Client, s.Host, s.Regex, s.Topics, byID(s.Assigned), byID(s.Revoking),
	}
}

// String gives the fields of a text line.
func (r *consumerRecord) String() string {
	return r.line([]keyValue{
		{"instance", r.Instance}, {"client", r.Client}, {"host", r.Host}, {"regex", r.Regex}, {"topics", strings.Join(r.Topics, ",")},
		{"assigned", assignmentCell(r.Assigned)}, {"revoking", assignmentCell(r.Revoking)},
	})
}
