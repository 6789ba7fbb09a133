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
	Type    string   `json:"type"`
	Group   string   `json:"group"`
	Member  string   `json:"member,omitempty"`
	Deleted bool     `json:"deleted,omitempty"`
	Epoch   *int32   `json:"epoch,omitempty"`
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
		"streams-" + s.Kind, s.Group, s.Member, s.Deleted, s.Epoch, s.Client, s.Host, s.Process, s.Topics,
		tasks(s.Active), tasks(s.Standby), tasks(s.Revoking),
	}
}

// String gives the fields of a text line.
func (r *streamsRecord) String() string {
	text := fmt.Appendf(nil, "%s group=%q", r.Type, r.Group)
	add := func(name string, values ...string) {
		if value := strings.Join(values, ","); value != "" {
			text = fmt.Appendf(text, " %s=%q", name, value)
		}
	}
	if add("member", r.Member); r.Deleted {
		return string(text) + " deleted"
	}
	if r.Epoch != nil {
		text = fmt.Appendf(text, " epoch=%d", *r.Epoch)
	}
	add("client", r.Client)
	add("host", r.Host)
	add("process", r.Process)
	add("topics", r.Topics...)
	add("active", r.Active...)
	add("standby", r.Standby...)
	add("revoking", r.Revoking...)
	return string(text)
}
