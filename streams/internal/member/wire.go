package member

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/streams/internal/assign"
)

// Our data is the user data of a consumer's subscription and assignment. Numbers are
// zigzag varints, and a string or list starts with its length.
//
//	subscription: version, nonce, fingerprint, instance, endpoint, capacity, share, list of (task, offset)
//	assignment:   version, verdict, nonce, and if it is accepted:
//	              fingerprint, capacity, again, probe, self, list of (instance, endpoint, share)
//	share:        list of active tasks, list of standby tasks
//	task:         part, partition
//
// version, verdict, again and probe are one byte each. Readers ignore what follows, so a later
// release may add fields at the end. It changes the version only if earlier ones must not mix with it.
const version = 1

// unknownNonce answers a subscription that could not be read.
const unknownNonce = -1

var errMalformed = errors.New("it is malformed")

type subscription struct {
	// nonce makes each subscription new to the coordinator, which then rebalances, and tells which one an assignment answers.
	nonce                           int64
	fingerprint, instance, endpoint string
	capacity                        int
	Holding
}

type verdict int8

const (
	accepted verdict = iota
	refused
	// deferred asks the member to join again.
	deferred
)

type assignment struct {
	verdict      verdict
	nonce        int64
	fingerprint  string
	capacity     int
	again, probe bool
	// self is the member's index in peers.
	self  int
	peers []Peer
}

func (m *Member) subscribe(s subscription) []byte {
	b := kbin.AppendVarlong([]byte{version}, s.nonce)
	for _, text := range []string{s.fingerprint, s.instance, s.endpoint} {
		b = kbin.AppendVarintString(b, text)
	}
	b = appendShare(appendInt(b, s.capacity), assign.Share{Active: s.Active, Standby: s.Standby})
	b = appendInt(b, len(s.Offsets))
	for _, id := range slices.SortedFunc(maps.Keys(s.Offsets), assign.TaskID.Compare) {
		b = kbin.AppendVarlong(appendTask(b, id), s.Offsets[id])
	}

	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.UserData, meta.Generation = 2, b, m.generation
	meta.Topics = slices.Sorted(maps.Keys(m.partitions(slices.Collect(maps.Keys(m.known)))))
	owned := m.partitions(s.Active)
	for _, topic := range slices.Sorted(maps.Keys(owned)) {
		meta.OwnedPartitions = append(meta.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
	}
	return meta.AppendTo(nil)
}

func (m *Member) encodeAssignment(a assignment) []byte {
	out := kmsg.NewConsumerMemberAssignment()
	b := kbin.AppendVarlong([]byte{version, byte(a.verdict)}, a.nonce)
	if a.verdict == accepted {
		b = appendInt(kbin.AppendVarintString(b, a.fingerprint), a.capacity)
		b = kbin.AppendBool(kbin.AppendBool(b, a.again), a.probe)
		b = appendInt(appendInt(b, a.self), len(a.peers))
		for _, p := range a.peers {
			b = appendShare(kbin.AppendVarintString(kbin.AppendVarintString(b, p.Instance), p.Endpoint), p.Share)
		}
		read := m.partitions(a.peers[a.self].Active)
		for _, topic := range slices.Sorted(maps.Keys(read)) {
			out.Topics = append(out.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: read[topic]})
		}
	}
	out.UserData = b
	return out.AppendTo(nil)
}

// partitions returns what tasks read, by topic.
func (m *Member) partitions(tasks []assign.TaskID) map[string][]int32 {
	read := map[string][]int32{}
	for _, id := range tasks {
		for topic, partition := range m.cfg.Sources(id) {
			read[topic] = append(read[topic], partition)
		}
	}
	return read
}

func appendInt(b []byte, n int) []byte { return kbin.AppendVarlong(b, int64(n)) }

func appendTask(b []byte, id assign.TaskID) []byte {
	return kbin.AppendVarint(appendInt(b, id.Part), id.Partition)
}

func appendShare(b []byte, s assign.Share) []byte {
	for _, tasks := range [][]assign.TaskID{s.Active, s.Standby} {
		b = appendInt(b, len(tasks))
		for _, id := range tasks {
			b = appendTask(b, id)
		}
	}
	return b
}

func decodeSubscription(data []byte) (s subscription, _ error) {
	var meta kmsg.ConsumerMemberMetadata
	if err := meta.ReadFrom(data); err != nil {
		return s, errMalformed
	}
	r, err := newReader(meta.UserData)
	if err != nil {
		return s, err
	}
	s.nonce, s.fingerprint, s.instance, s.endpoint, s.capacity = r.Varlong(), r.VarintString(), r.VarintString(), r.VarintString(), r.int()
	s.Active, s.Standby, s.Offsets = r.tasks(), r.tasks(), map[assign.TaskID]int64{}
	for n := r.int(); n > 0 && r.Ok(); n-- {
		id := r.task()
		s.Offsets[id] = max(r.Varlong(), 0)
	}
	if !r.Ok() {
		return s, errMalformed
	}
	return s, nil
}

func decodeAssignment(data []byte) (a assignment, _ error) {
	var in kmsg.ConsumerMemberAssignment
	if err := in.ReadFrom(data); err != nil {
		return a, errMalformed
	}
	r, err := newReader(in.UserData)
	if err != nil {
		return a, err
	}
	if a.verdict, a.nonce = verdict(r.Int8()), r.Varlong(); a.verdict == accepted {
		a.fingerprint, a.capacity, a.again, a.probe, a.self = r.VarintString(), r.int(), r.Bool(), r.Bool(), r.int()
		for n := r.int(); n > 0 && r.Ok(); n-- {
			a.peers = append(a.peers, Peer{r.VarintString(), r.VarintString(), assign.Share{Active: r.tasks(), Standby: r.tasks()}})
		}
	}
	if !r.Ok() || a.verdict < accepted || a.verdict > deferred || a.verdict == accepted && (a.self < 0 || a.self >= len(a.peers)) {
		return a, errMalformed
	}
	return a, nil
}

type reader struct{ kbin.Reader }

func newReader(data []byte) (*reader, error) {
	switch {
	case len(data) == 0:
		return nil, errMalformed
	case data[0] != version:
		return nil, fmt.Errorf("it has version %d, and this release knows %d: run one release on all instances", data[0], version)
	}
	return &reader{kbin.Reader{Src: data[1:]}}, nil
}

func (r *reader) int() int { return int(r.Varlong()) }

func (r *reader) task() assign.TaskID { return assign.TaskID{Part: r.int(), Partition: r.Varint()} }

func (r *reader) tasks() (tasks []assign.TaskID) {
	for n := r.int(); n > 0 && r.Ok(); n-- {
		tasks = append(tasks, r.task())
	}
	return tasks
}
