package consumer

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// Stored is the main content of one record, for tools that show a log. Which
// fields are set goes by Kind, and a tombstone has none after Deleted.
type Stored struct {
	// Kind is group, topics, regex, target-epoch, member, target or assignment. The last three have a Member.
	Kind                 string
	Group, Member, Regex string
	Deleted              bool

	// Epoch is that of the group or its target, or of the member in an assignment.
	Epoch                  *int32
	Instance, Client, Host string
	// Topics are those that a member names, or that a regular expression matches.
	Topics             []string
	Assigned, Revoking assign.Assignment
}

// Decode reports false for a record of another kind or a later version, and for a malformed one.
func Decode(key, value []byte) (Stored, bool) {
	in := kbin.Reader{Src: key}
	version, group := in.Int16(), in.String()
	if !in.Ok() || !Owns(version) {
		return Stored{}, false
	}
	k := kind(version)
	s := Stored{Group: group, Deleted: value == nil, Kind: map[kind]string{
		epochKind: "group", topicsKind: "topics", patternKind: "regex", targetEpochKind: "target-epoch",
		profileKind: "member", targetKind: "target", currentKind: "assignment",
	}[k]}
	err := codec.Parse(version, group, k.hasName(), in.Src, value, func(name string, in *codec.Reader) {
		if k == patternKind {
			s.Regex = name
		} else {
			s.Member = name
		}
		if in != nil {
			s.read(k, &reader{in})
		}
	})
	return s, err == nil
}

func (s *Stored) read(k kind, in *reader) {
	switch k {
	case epochKind, targetEpochKind:
		s.Epoch = new(in.Int32())
	case topicsKind: // Only older releases of Kafka write it, and nothing reads it.
	case patternKind:
		s.Topics = in.matches()
	case profileKind:
		p := in.profile()
		s.Instance, s.Client, s.Host = codec.OrEmpty(p.instance), p.caller.ClientID, p.caller.Host
		s.Topics, s.Regex = p.subscription.names, p.subscription.regex
	case targetKind:
		s.Assigned = in.Assignment()
	case currentKind:
		c := in.current()
		s.Epoch, s.Assigned, s.Revoking = &c.epoch, c.assigned.byTopic(), c.revoking.byTopic()
	}
}
