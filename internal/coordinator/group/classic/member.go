package classic

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// Protocol is a way of assigning that a member supports, with its input to it.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Member is what is known of a member, apart from its waits. Its slices are never changed in place.
type Member struct {
	ID                               string
	Instance                         *string
	Caller                           coordinator.Caller
	SessionTimeout, RebalanceTimeout time.Duration
	// Protocols has no name twice, and the preferred one first.
	Protocols  []Protocol
	Assignment []byte
}

// metadata returns the member's input to a protocol.
func (m *Member) metadata(protocol string) []byte {
	for _, p := range m.Protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

// MaxBytes bounds the sum of the members' sizes, since one record holds them all.
const MaxBytes = 32 << 20

// Size counts the bytes that the member has chosen.
func (m *Member) Size() int {
	size := len(m.ID) + len(m.Caller.ClientID)
	if m.Instance != nil {
		size += len(*m.Instance)
	}
	for _, p := range m.Protocols {
		size += len(p.Name) + len(p.Metadata)
	}
	return size
}

type member struct {
	Member
	// joining and syncing are set while those requests wait. Such a member sends no heartbeats.
	joining JoinReply
	syncing SyncReply
	// isNew is set until its first join is answered. It does not know its id
	// before that, so if it gives up and tries again it is another member.
	isNew    bool
	unsynced bool
	expires  time.Time
	// size is what the roster has counted for it.
	size int
}

// roster holds members in the order of their joining.
type roster struct {
	list             []*member
	byID, byInstance map[string]*member
	// support counts the members that list each protocol, and joined those whose join waits.
	support map[string]int
	joined  int
	bytes   int
}

func newRoster() roster {
	return roster{byID: map[string]*member{}, byInstance: map[string]*member{}, support: map[string]int{}}
}

func (r *roster) add(m *member) {
	r.list, r.byID[m.ID] = append(r.list, m), m
	if m.Instance != nil {
		r.byInstance[*m.Instance] = m
	}
	r.count(m.Protocols, 1)
	r.resize(m, m.Size())
}

func (r *roster) resize(m *member, size int) { r.bytes, m.size = r.bytes-m.size+size, size }

// placeOf returns the member that a joining one is or succeeds, if any.
func (r *roster) placeOf(want *Member) *member {
	if m := r.byID[want.ID]; m != nil || want.Instance == nil {
		return m
	}
	return r.byInstance[*want.Instance]
}

func (r *roster) fits(want *Member) bool {
	growth := want.Size()
	if m := r.placeOf(want); m != nil {
		growth -= m.size
	}
	return growth <= 0 || r.bytes+growth <= MaxBytes
}

// remove takes members whose waits have been ended.
func (r *roster) remove(m *member) {
	i := slices.Index(r.list, m)
	r.list = slices.Delete(r.list, i, i+1)
	delete(r.byID, m.ID)
	if m.Instance != nil {
		delete(r.byInstance, *m.Instance)
	}
	r.count(m.Protocols, -1)
	r.resize(m, 0)
}

func (r *roster) rename(m *member, id string) {
	delete(r.byID, m.ID)
	m.ID, r.byID[id] = id, m
}

func (r *roster) setProtocols(m *member, protocols []Protocol) {
	r.count(m.Protocols, -1)
	m.Protocols = protocols
	r.count(protocols, 1)
}

func (r *roster) count(protocols []Protocol, by int) {
	for _, p := range protocols {
		if r.support[p.Name] += by; r.support[p.Name] == 0 {
			delete(r.support, p.Name)
		}
	}
}

func (r *roster) allSupport(p Protocol) bool { return r.support[p.Name] == len(r.list) }

// vote returns the protocol that most members prefer among those that all support.
func (r *roster) vote() (winner string) {
	votes := map[string]int{}
	for _, m := range r.list {
		if i := slices.IndexFunc(m.Protocols, r.allSupport); i >= 0 {
			name := m.Protocols[i].Name
			if votes[name]++; votes[name] > votes[winner] {
				winner = name
			}
		}
	}
	return winner
}

func (r *roster) rebalanceTimeout() (longest time.Duration) {
	for _, m := range r.list {
		longest = max(longest, m.RebalanceTimeout)
	}
	return longest
}
