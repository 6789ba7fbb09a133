// Package queue serves the share consumers of one broker: it keeps their
// sessions, and a delivery.Partition for each group and partition in use.
//
// A session belongs to a member of a group and to the principal that opened it.
// To any other principal it does not exist. One epoch counts its fetches and
// its acknowledgements. It ends when it is closed, when the connection that
// opened it closes, or when it idles, and all that it holds is then released.
//
// A partition is opened by the first request that names it. It is closed when
// its leadership or topic goes, or a while after its last session.
//
// A fetch visits its session's partitions in turn, and if it gets nothing waits
// on them all. Errors carry the code for the client.
package queue

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/replica"
)

// Config is what New needs.
type Config struct {
	Replicas *replica.Manager
	Reader   *source.Reader
	Store    delivery.Store
	Letters  delivery.Letters
	Logger   *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	cfg Config

	// mu also guards the changing fields of sessions, seats and lanes.
	mu       sync.Mutex
	sessions map[sessionKey]*session
	// opened counts all that there have been.
	opened uint64
	// seats counts the partitions of all sessions.
	seats int
	// lanes is by topic, which is how the metadata tells of changes.
	lanes     map[metadata.ID]map[laneKey]*lane
	laneCount int
	// tallies keeps what closed lanes counted, for as long as their group has others on the topic.
	tallies map[series]*tally
	closed  bool
}

// New returns a service with no sessions.
func New(cfg Config) *Service {
	return &Service{cfg: cfg, sessions: map[sessionKey]*session{}, lanes: map[metadata.ID]map[laneKey]*lane{}, tallies: map[series]*tally{}}
}

// Close ends every session and closes every partition.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	for _, se := range s.sessions {
		s.endLocked(se)
	}
	all := s.lanesLocked()
	for _, l := range all {
		s.removeLocked(l)
	}
	s.mu.Unlock()
	for _, l := range all {
		l.Close()
	}
}

// groupSettings resolves a group's settings anew only after a change of the metadata.
type groupSettings struct {
	replicas *replica.Manager
	group    string
	last     atomic.Pointer[resolved]
}

type resolved struct {
	version uint64
	node    *config.Settings
	group   config.ShareGroup
}

func (g *groupSettings) get() config.ShareGroup {
	image, node, last := g.replicas.Image(), g.replicas.Settings(), g.last.Load()
	if last == nil || last.version != image.Version || last.node != node {
		last = &resolved{image.Version, node, node.Group(image.GroupConfigs(g.group)).Share}
		g.last.Store(last)
	}
	return last.group
}
