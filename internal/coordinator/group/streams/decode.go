package streams

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// Stored is the main content of one record, for tools that show a log. Which
// fields are set goes by Kind, and a tombstone has none after Deleted.
type Stored struct {
	// Kind is group, topology, target-epoch, member, target or assignment. The last three have a Member.
	Kind          string
	Group, Member string
	Deleted       bool

	// Epoch is that of the group, its topology or its target, or of the member in an assignment.
	Epoch                 *int32
	Client, Host, Process string
	Topics                []string
	// Revoking has the tasks of both roles that the member is giving up.
	Active, Standby, Revoking []kmsg.TaskIDs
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
		epochKind: "group", topologyKind: "topology", targetEpochKind: "target-epoch", profileKind: "member", targetKind: "target", currentKind: "assignment",
	}[k]}
	err := codec.Parse(version, group, k.isOfMember(), in.Src, value, func(member string, in *codec.Reader) {
		if s.Member = member; in != nil {
			s.read(k, in)
		}
	})
	return s, err == nil
}

func (s *Stored) read(k kind, in *codec.Reader) {
	switch k {
	case epochKind, targetEpochKind:
		s.Epoch = new(in.Int32())
	case topologyKind:
		t := readTopology(in)
		s.Epoch, s.Topics = &t.epoch, t.topics
	case profileKind:
		p := readProfile(in)
		s.Client, s.Host, s.Process = p.caller.ClientID, p.caller.Host, p.process
	case targetKind:
		target := readHolding(in, 0)
		s.Active, s.Standby = target.list(active), target.list(standby)
	case currentKind:
		c := readCurrent(in)
		s.Epoch, s.Active, s.Standby = &c.epoch, c.assigned.list(active), c.assigned.list(standby)
		s.Revoking = append(c.revoking.list(active), c.revoking.list(standby)...)
	}
}
