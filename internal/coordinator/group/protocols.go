package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// protocol is what every way of keeping members has.
type protocol interface {
	// Apply folds in a record whose key has a version that the protocol owns. rest is what follows the group in that key.
	Apply(version int16, rest []byte, r coordinator.Record) error
	// Exists reports whether anything would be lost with the protocol.
	Exists() bool

	Type() string
	State() string
	ProtocolType() string
	Size() int
	// IsEmpty reports whether the group may be deleted, and IsIdle whether it may be so unasked.
	IsEmpty() bool
	IsIdle() bool
	// Subscribes reports whether members may be reading a topic.
	Subscribes(topic string) bool
	// RetainsFrom returns the earliest time from which the retention of other offsets runs, or false if none may expire now.
	RetainsFrom() (time.Time, bool)
	CheckCommit(*coordinator.Step, *kmsg.OffsetCommitRequest) error
	// CheckPendingCommit is CheckCommit for a producer that names a member. It changes nothing.
	CheckPendingCommit(*coordinator.Step, *kmsg.OffsetCommitRequest) error
	CheckFetch(*kmsg.OffsetFetchRequestGroup) error
	CheckOffsetDelete() error

	Join(*coordinator.Step, coordinator.Caller, *kmsg.JoinGroupRequest, classic.JoinReply)
	Sync(*coordinator.Step, *kmsg.SyncGroupRequest, classic.SyncReply)
	Heartbeat(*coordinator.Step, *kmsg.HeartbeatRequest) error
	Leave(*coordinator.Step, []kmsg.LeaveGroupRequestMember) []error

	Loaded(*coordinator.Step)
	Deadline() time.Time
	Tick(*coordinator.Step)
	// Erase removes the protocol's records.
	Erase(*coordinator.Step)
}

// topicWatcher is a protocol that cannot leave every change of topics to the next heartbeat.
type topicWatcher interface {
	TopicsChanged(*coordinator.Step, []metadata.ID)
}

// family is the groups of one protocol.
type family struct {
	// owns reports whether keys of a version are the protocol's.
	owns func(version int16) bool
	has  func(protocol) bool
	make func(sh *Shard, id string) protocol
}

var families = []family{
	familyOf(classic.Owns, func(_ *Shard, id string) *classic.Group { return classic.New(id) }),
	familyOf(consumer.Owns, func(_ *Shard, id string) *consumer.Group { return consumer.New(id) }),
	familyOf(streams.Owns, func(_ *Shard, id string) *streams.Group { return streams.New(id) }),
	familyOf(share.Owns, (*Shard).newShare),
}

func familyOf[P protocol](owns func(int16) bool, create func(*Shard, string) P) family {
	return family{
		owns: owns,
		has:  func(p protocol) bool { _, ok := p.(P); return ok },
		make: func(sh *Shard, id string) protocol { return create(sh, id) },
	}
}

// ownerOf returns nil if no protocol has keys of a version.
func ownerOf(version int16) *family {
	for i := range families {
		if families[i].owns(version) {
			return &families[i]
		}
	}
	return nil
}

// protocol returns the one in force. A group without any is an empty classic one.
func (g *group) protocol() protocol {
	if len(g.protocols) == 0 {
		g.protocols = []protocol{classic.New(g.id)}
	}
	return g.protocols[len(g.protocols)-1]
}

// as returns a group's protocol, if it is a P. The group may be nil.
func as[P protocol](g *group) (p P, ok bool) {
	if g != nil {
		p, ok = g.protocol().(P)
	}
	return p, ok
}

func is[P protocol](g *group) bool {
	_, ok := as[P](g)
	return ok
}

// find is as for a request, which is told that a group of another protocol is not found.
func find[P protocol](sh *Shard, id, wanted string) (P, error) {
	g := sh.groups[id]
	switch p, ok := as[P](g); {
	case ok:
		return p, nil
	case g == nil:
		return p, kafkaerr.New(kerr.GroupIDNotFound, "group %s does not exist", id)
	default:
		return p, g.isNot(wanted)
	}
}

func (g *group) isNot(wanted string) error {
	return kafkaerr.New(kerr.GroupIDNotFound, "group %s is a %s group, not a %s group", g.id, g.protocol().Type(), wanted)
}

// isFree reports whether a member of another protocol may take the group over. A share group has state to lose even when empty.
func (g *group) isFree() bool { return g.protocol().IsEmpty() && !is[*share.Group](g) }

// become erases the group's protocol, and puts a new one in its place.
func become[P protocol](s *coordinator.Step, g *group, next P) P {
	g.protocol().Erase(s)
	g.protocols = []protocol{next}
	return next
}

// recipient returns the protocol that a record is for. One that gets a value, not a tombstone, moves to the end.
func (sh *Shard) recipient(g *group, f *family, isValue bool) protocol {
	i := slices.IndexFunc(g.protocols, f.has)
	if i < 0 {
		i, g.protocols = 0, slices.Insert(g.protocols, 0, f.make(sh, g.id))
	}
	p := g.protocols[i]
	if isValue {
		g.protocols = append(slices.Delete(g.protocols, i, i+1), p)
	}
	return p
}

// chooseProtocol ends a replay, which may have met several. Of those with records left, the last to be written holds.
func (g *group) chooseProtocol(s *coordinator.Step) {
	g.protocols = slices.DeleteFunc(g.protocols, func(p protocol) bool { return !p.Exists() })
	for len(g.protocols) > 1 {
		g.protocols[0].Erase(s)
		g.protocols = slices.Delete(g.protocols, 0, 1)
	}
}
