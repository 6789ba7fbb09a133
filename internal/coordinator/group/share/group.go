// Package share is the group protocol of KIP-932, whose members share partitions.
// Nothing is revoked, so a member takes its target at its next heartbeat.
//
// # State
//
// A partition is assigned only once the share coordinator has state for it. The
// group's ledger says which have, which are about to, and which topics are losing
// theirs. It is written before the share coordinator is asked, so that whoever
// loads the group can finish the work.
//
// That work is a Job, of which a group has one at a time. Each
// has a group epoch of its own as its state epoch, which fences the ones before it.
// No member joins during the job of an admin's change.
//
// # Records
//
// Keys and values are Kafka's. All but deadlines, caches and the job is in them,
// and only Apply changes it. The state is a function of the last record of each key.
package share

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
)

// Group is one share group.
type Group struct {
	roster.Roster[*member]
	classic.Barred
	id string
	// epoch, target and ledger are zero unless the group has their records.
	epoch, target stamp
	ledger        ledger
	members       map[string]*member

	// named counts the members that name each topic.
	named map[string]int
	// view is a cache, and nil when out of date.
	view *view

	run func(*Job)
	job *Job
	// After a job has failed, the next waits for retryAt. pause is the length of that wait.
	retryAt time.Time
	pause   time.Duration
}

// stamp is an epoch. That of the group has the hash of its view, and that of the target its time in milliseconds.
type stamp struct {
	stored bool
	number int32
	extra  int64
}

// member has three records, and each part is nil without its own. Only during a replay may it lack its profile.
type member struct {
	roster.Session
	id      string
	profile *profile
	target  assign.Assignment

	epoch, previous int32
	assigned        assign.Assignment
}

// profile is what a member has said of itself. It is never changed in place.
type profile struct {
	rack   string
	caller coordinator.Caller
	// topics is sorted, and has none twice.
	topics []string
}

func (p *profile) names(topic string) bool {
	_, found := slices.BinarySearch(p.topics, topic)
	return found
}

// New returns a group that has no members and no records. run must not block, and must see a job through Run and Finish.
func New(id string, run func(*Job)) *Group {
	g := &Group{id: id, members: map[string]*member{}, named: map[string]int{}, run: run}
	g.Roster = roster.New(roster.Protocol[*member]{Group: id, Members: g.members, Erase: g.eraseMember, Advance: g.advance})
	return g
}

func (g *Group) settings(s *coordinator.Step) *config.ShareGroup {
	return &s.Settings.Group(s.Image.GroupConfigs(g.id)).Share
}

// Loaded gives every member a new session, drops what is left of any without a profile, and takes up unfinished work.
func (g *Group) Loaded(s *coordinator.Step) {
	g.Resume(s, !g.epoch.stored, false, func(m *member) bool {
		g.Renew(s, m, g.settings(s).SessionTimeout)
		return m.profile != nil
	})
	// Topics may have changed while the group had no coordinator.
	g.AdvanceAt(s.Now)
}

// Exists reports whether the group has any record.
func (g *Group) Exists() bool {
	return g.epoch.stored || g.target.stored || g.ledger.stored || len(g.members) > 0
}

// Type names the protocol as ListGroups does.
func (g *Group) Type() string { return "share" }

// ProtocolType is the same for every share group.
func (g *Group) ProtocolType() string { return g.Type() }

// State returns the group's phase, by the name that clients are shown.
func (g *Group) State() string {
	if g.IsEmpty() {
		return "Empty"
	}
	return "Stable"
}

// IsIdle is never so: as in Kafka, a share group lasts until it is deleted.
func (g *Group) IsIdle() bool { return false }

// Subscribes reports whether members may be reading a topic.
func (g *Group) Subscribes(topic string) bool { return g.named[topic] > 0 }

// RetainsFrom lets nothing expire.
func (g *Group) RetainsFrom() (time.Time, bool) { return time.Time{}, false }

// CheckCommit refuses, as do the other checks: a share group has no committed offsets.
func (g *Group) CheckCommit(*coordinator.Step, *kmsg.OffsetCommitRequest) error {
	return kerr.GroupIDNotFound
}

// CheckPendingCommit refuses.
func (g *Group) CheckPendingCommit(*coordinator.Step, *kmsg.OffsetCommitRequest) error {
	return kerr.GroupIDNotFound
}

// CheckFetch refuses.
func (g *Group) CheckFetch(*kmsg.OffsetFetchRequestGroup) error { return kerr.GroupIDNotFound }

// CheckOffsetDelete refuses.
func (g *Group) CheckOffsetDelete() error { return kerr.GroupIDNotFound }
