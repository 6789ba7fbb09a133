package classic

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// The versions of Kafka's key and value that are written.
const keyVersion, valueVersion = 2, 3

// Owns reports whether keys of a version are those of classic groups.
func Owns(version int16) bool { return version == keyVersion }

// Generation is a group's members at one generation.
type Generation struct {
	Number                         int32
	ProtocolType, Protocol, Leader string
	Since                          time.Time
	Members                        []Member
}

// Generation returns the present one. Its assignments are those of the last stable one.
func (g *Group) Generation() Generation {
	out := Generation{Number: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol, Leader: g.leader, Since: g.since}
	for _, m := range g.members.list {
		out.Members = append(out.Members, m.Member)
	}
	return out
}

func (g *Group) key() []byte {
	return (&kmsg.GroupMetadataKey{Version: keyVersion, Group: g.id}).AppendTo(nil)
}

func (g *Group) store(s *coordinator.Step) { g.write(s, g.Generation()) }

func (g *Group) write(s *coordinator.Step, gen Generation) {
	value := kmsg.GroupMetadataValue{Version: valueVersion, ProtocolType: gen.ProtocolType, Generation: gen.Number, CurrentStateTimestamp: gen.Since.UnixMilli()}
	if len(gen.Members) > 0 {
		value.Protocol, value.Leader = &gen.Protocol, &gen.Leader
	}
	for _, m := range gen.Members {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.ID, InstanceID: m.Instance, ClientID: m.Caller.ClientID, ClientHost: m.Caller.Host,
			RebalanceTimeoutMillis: int32(m.RebalanceTimeout.Milliseconds()), SessionTimeoutMillis: int32(m.SessionTimeout.Milliseconds()),
			Subscription: m.metadata(gen.Protocol), Assignment: m.Assignment,
		})
	}
	s.Write(coordinator.Record{Key: g.key(), Value: value.AppendTo(nil)})
}

// Apply folds in the group's record.
func (g *Group) Apply(_ int16, _ []byte, r coordinator.Record) error {
	if r.Value == nil {
		g.stored = nil
		return nil
	}
	var value kmsg.GroupMetadataValue
	if err := value.ReadFrom(bytes.Clone(r.Value)); err != nil {
		return fmt.Errorf("the members of group %s: %w", g.id, err)
	}
	gen := Generation{Number: value.Generation, ProtocolType: value.ProtocolType, Since: time.UnixMilli(r.Timestamp)}
	if value.CurrentStateTimestamp > 0 {
		gen.Since = time.UnixMilli(value.CurrentStateTimestamp)
	}
	if value.Protocol != nil && value.Leader != nil {
		gen.Protocol, gen.Leader = *value.Protocol, *value.Leader
	}
	for _, m := range value.Members {
		if value.Version == 0 {
			m.RebalanceTimeoutMillis = m.SessionTimeoutMillis
		}
		gen.Members = append(gen.Members, Member{
			ID: m.MemberID, Instance: m.InstanceID, Caller: coordinator.Caller{ClientID: m.ClientID, Host: m.ClientHost},
			SessionTimeout: millis(m.SessionTimeoutMillis), RebalanceTimeout: millis(m.RebalanceTimeoutMillis),
			Protocols: []Protocol{{Name: gen.Protocol, Metadata: m.Subscription}}, Assignment: m.Assignment,
		})
	}
	g.stored = &gen
	return nil
}

// Loaded resumes the stored generation, with new sessions.
func (g *Group) Loaded(s *coordinator.Step) {
	if g.stored == nil {
		return
	}
	g.resume(s, *g.stored)
	if len(g.members.list) > s.Settings.Broker().Groups.MaxSize {
		g.Rebalance(s, "the group is over group.max.size")
	}
}

// Adopt makes a new group stable at a generation that began under another protocol.
func (g *Group) Adopt(s *coordinator.Step, gen Generation) {
	g.write(s, gen)
	g.resume(s, gen)
}

func (g *Group) resume(s *coordinator.Step, gen Generation) {
	g.generation, g.protocolType, g.protocol, g.leader, g.since = gen.Number, gen.ProtocolType, gen.Protocol, gen.Leader, gen.Since
	for _, stored := range gen.Members {
		m := &member{Member: stored}
		g.members.add(m)
		g.renew(s, m)
		g.state = Stable
	}
	g.readSubscriptions()
}

// Erase removes the group's record, and tells any waiting member to join again. The group is of no use after that.
func (g *Group) Erase(s *coordinator.Step) {
	for _, m := range g.members.list {
		g.endWaits(s, m, kerr.RebalanceInProgress)
	}
	if g.stored != nil {
		s.Write(coordinator.Record{Key: g.key()})
	}
}
