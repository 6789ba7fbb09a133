package cli

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
	"github.com/klamm-io/klamm/internal/record"
)

// streamsRecord is the meaning of a streams group's record in the offsets topic.
type streamsRecord struct {
	recordHead
	Client  string   `json:"client,omitempty"`
	Host    string   `json:"host,omitempty"`
	Process string   `json:"process,omitempty"`
	Topics  []string `json:"topics,omitempty"`
	// A task is named by its subtopology and partition, as in 0_2.
	Active   []string `json:"active,omitempty"`
	Standby  []string `json:"standby,omitempty"`
	Revoking []string `json:"revoking,omitempty"`
}

// parseStreamsRecord returns nil for a record of another kind or a later version.
func parseStreamsRecord(r record.Record) *streamsRecord {
	s, known := streams.Decode(r.Key, r.Value)
	if !known {
		return nil
	}
	tasks := func(list []kmsg.TaskIDs) (names []string) {
		for _, ids := range list {
			for _, partition := range ids.Partitions {
				names = append(names, fmt.Sprintf("%s_%d", ids.SubtopologyID, partition))
			}
		}
		return names
	}
	return &streamsRecord{
		recordHead{"streams-" + s.Kind, s.Group, s.Member, s.Deleted, s.Epoch},
		s.Client, s.Host, s.Process, s.Topics,
		tasks(s.Active), tasks(s.Standby), tasks(s.Revoking),
	}
}

// String gives the fields of a text line.
func (r *streamsRecord) String() string {
	list := func(names []string) string { return strings.Join(names, ",") }
	return r.line([]keyValue{
		{"client", r.Client}, {"host", r.Host}, {"process", r.Process}, {"topics", list(r.Topics)},
		{"active", list(r.Active)}, {"standby", list(r.Standby)}, {"revoking", list(r.Revoking)},
	})
}
