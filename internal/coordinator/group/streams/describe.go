package streams

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// Describe shows the members in order of id. A member's assignment includes what it has yet to revoke.
func (g *Group) Describe(s *coordinator.Step) kmsg.StreamsGroupDescribeResponseGroup {
	out := kmsg.NewStreamsGroupDescribeResponseGroup()
	out.Group, out.State, out.Epoch, out.AssignmentEpoch = g.id, g.State(), g.epoch.number, g.target.number
	out.AssignorName = new("sticky")
	// Java's admin client fails on a null topology or list.
	out.Topology = &kmsg.StreamsGroupDescribeResponseGroupTopology{Subtopologies: []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{}}
	if g.topology == nil {
		return out
	}
	l := g.look(s.Image)
	out.Topology.Epoch = g.topology.epoch
	for _, p := range g.topology.parts {
		out.Topology.Subtopologies = append(out.Topology.Subtopologies, kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{
			SubtopologyID: p.SubtopologyID, SourceTopics: p.SourceTopics, RepartitionSinkTopics: p.RepartitionSinkTopics,
			StateChangelogTopics: l.sized(p.StateChangelogTopics), RepartitionSourceTopics: l.sized(p.RepartitionSourceTopics),
		})
	}
	show := func(h holding) kmsg.StreamsAssignment {
		return kmsg.StreamsAssignment{ActiveTasks: h.list(active), StandbyTasks: h.list(standby)}
	}
	for _, m := range g.Sorted() {
		p := m.profile
		shown := kmsg.StreamsGroupDescribeResponseGroupMember{
			MemberID: m.id, MemberEpoch: m.current.epoch, InstanceID: p.instance, RackID: p.rack, ClientID: p.caller.ClientID, ClientHost: p.caller.Host,
			TopologyEpoch: p.topologyEpoch, ProcessID: p.process, UserEndpoint: (*kmsg.StreamsGroupDescribeResponseGroupMemberUserEndpoint)(p.endpoint),
			Assignment: show(m.current.assigned.with(m.current.revoking)), TargetAssignment: show(m.target),
		}
		for _, tag := range p.tags {
			shown.ClientTags = append(shown.ClientTags, kmsg.StreamsGroupDescribeResponseGroupMemberClientTag(tag))
		}
		out.Members = append(out.Members, shown)
	}
	return out
}

// directory tells interactive queries which endpoint has each partition. It is never changed.
type directory struct {
	// epoch is a checksum of the entries. A counter would repeat itself after a failover, and members only compare it.
	epoch   int32
	entries []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
}

type address struct {
	host string
	port uint16
}

// endpoints has one entry for all the members that share an endpoint.
func (g *Group) endpoints() *directory {
	if g.directory != nil {
		return g.directory
	}
	held := map[address]holding{}
	for _, m := range g.members {
		if e := m.profile.endpoint; e != nil {
			at := address{e.Host, e.Port}
			if held[at] == nil {
				held[at] = holding{}
			}
			maps.Copy(held[at], m.current.assigned)
		}
	}
	d, sum := &directory{entries: []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint{}}, crc32.NewIEEE()
	for _, at := range slices.SortedFunc(maps.Keys(held), func(a, b address) int { return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.port, b.port)) }) {
		entry := kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint{UserEndpoint: kmsg.Endpoint{Host: at.host, Port: at.port}}
		entry.ActivePartitions = g.partitionsOf(held[at].list(active))
		for _, p := range g.partitionsOf(held[at].list(standby)) {
			entry.StandbyPartitions = append(entry.StandbyPartitions, kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition(p))
		}
		_, _ = fmt.Fprint(sum, entry) // A hash takes every write.
		d.entries = append(d.entries, entry)
	}
	d.epoch, g.directory = int32(sum.Sum32()&math.MaxInt32), d
	return d
}

// partitionsOf returns what tasks read. A topic may have fewer partitions than its subtopology has tasks.
func (g *Group) partitionsOf(tasks []kmsg.TaskIDs) (out []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition) {
	for _, ids := range tasks {
		for _, name := range g.topology.inputs[ids.SubtopologyID] {
			if count, _ := slices.BinarySearch(ids.Partitions, g.layout.sizes[name]); count > 0 {
				out = append(out, kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition{Topic: name, Partitions: ids.Partitions[:count]})
			}
		}
	}
	return out
}
