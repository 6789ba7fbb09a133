package quorum

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/disk"
)

// StateMachine is the state that the log's entries build. Its methods are never called concurrently.
type StateMachine interface {
	// Apply folds in a committed entry and reports whether it took effect.
	Apply(index uint64, data []byte) (applied bool, err error)
	// Snapshot encodes the state after the last Apply.
	Snapshot() ([]byte, error)
	// Restore replaces the state with a snapshot.
	Restore(snapshot []byte) error
}

// Conn reaches the Serve of another node, one call at a time. It dials when it
// has to, and a refused dial satisfies errors.Is(err, syscall.ECONNREFUSED).
type Conn interface {
	Call(ctx context.Context, request []byte) (response []byte, err error)
	Close()
}

// Endpoint is where a controller listens.
type Endpoint struct {
	Listener, Host string
	Port           int32
}

// Address returns host:port.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Peer is a controller that the configuration names.
type Peer struct {
	// NodeID is -1 for a bootstrap server.
	NodeID  int32
	Address string
}

// Member is a node as the quorum knows it.
type Member struct {
	NodeID      int32
	DirectoryID [16]byte
	// Endpoints may be empty on a lone node. The first is dialled.
	Endpoints []Endpoint
	// MaxLevel is the highest feature level that the node's release supports.
	MaxLevel int16
	Voter    bool
}

// Config is what Open needs.
type Config struct {
	FS      disk.FS
	Dir     string
	Machine StateMachine
	// SnapshotBytes is how much log prompts a snapshot.
	SnapshotBytes int64
	Logger        *slog.Logger
	// Random is read only during Open.
	Random  io.Reader
	Metrics prometheus.Registerer

	Self Member
	// Controller is false for an observer, which keeps nothing on disk.
	Controller bool
	// ClusterID is empty if the node does not know it yet.
	ClusterID string
	// MayFound lets a controller without a log take part in founding a cluster.
	MayFound bool
	// Seeds may include this node, and are empty for a lone controller.
	Seeds []Peer
	// AutoJoin makes this controller a voter once it has caught up.
	AutoJoin bool
	// Genesis makes the first state of a new cluster. It must keep ClusterID if that is set.
	Genesis func() (clusterID string, snapshot []byte, err error)
	Connect func(address string) Conn

	// ElectionTimeout is how long a leader may be silent.
	ElectionTimeout time.Duration
	// RequestTimeout bounds a call to a peer, and the wait for a change of voters to become possible.
	RequestTimeout time.Duration
	RetryBackoff   time.Duration

	FetchMaxBytes, SnapshotChunkBytes int
}

// Limits on what is stored and sent.
const (
	maxEntryBytes    = 64 << 20
	maxRequestBytes  = maxEntryBytes + 4<<20
	maxSnapshotBytes = 1 << 30
	maxChunkBytes    = 16 << 20
	maxMembers       = 64
	maxMemberBytes   = 8 << 10
	maxObservers     = 4096
	maxWait          = time.Minute
	// maxCount bounds terms, indexes and raft ids, so that none overflows or is one that raft reserves.
	maxCount = 1 << 63
)

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Random == nil {
		c.Random = rand.Reader
	}
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, 20<<20)
	c.ElectionTimeout = max(cmp.Or(c.ElectionTimeout, time.Second), electionTicks*time.Millisecond)
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 2*time.Second)
	c.RetryBackoff = max(cmp.Or(c.RetryBackoff, 20*time.Millisecond), time.Millisecond)
	c.FetchMaxBytes = min(cmp.Or(c.FetchMaxBytes, 1<<20), maxChunkBytes)
	c.SnapshotChunkBytes = min(cmp.Or(c.SnapshotChunkBytes, 1<<20), maxChunkBytes)
	return c
}

// seedAddress returns the configured address of a node, which wins over any other.
func (c *Config) seedAddress(nodeID int32) string {
	for _, seed := range c.Seeds {
		if seed.NodeID == nodeID && nodeID >= 0 {
			return seed.Address
		}
	}
	return ""
}

// The errors that callers tell apart.
var (
	// ErrClosed ends the calls that a Close interrupts.
	ErrClosed = errors.New("the quorum is closed")
	// ErrNotLeader means that nothing entered the log.
	ErrNotLeader = errors.New("this node does not lead the quorum")
	// ErrLeadershipLost means that the entry may still commit.
	ErrLeadershipLost = errors.New("this node lost the lead before the entry was committed")

	ErrDuplicateVoter = errors.New("the node is a voter already")
	ErrVoterNotFound  = errors.New("no voter has this node id and directory id")
	ErrUnknownMember  = errors.New("no such controller is registered")
	ErrIsVoter        = errors.New("the controller is a voter")
	ErrLastVoter      = errors.New("the last voter cannot be removed")
	ErrNotCaughtUp    = errors.New("a controller has not caught up with the leader")
	ErrChangeUnderWay = errors.New("another change of the quorum's members is under way")
)
