package config

import (
	"log/slog"
	"net/netip"
	"time"
)

// Broker holds the settings of a node in effect at one moment. It is immutable.
// A duration too long to represent is Forever.
type Broker struct {
	NodeID int32
	// ClusterID is empty unless the operator chose one.
	ClusterID string
	Rack      string
	// DataDir is absolute.
	DataDir   string
	Listeners []Listener
	// HTTPListener is empty when there is no HTTP side.
	HTTPListener string
	LogLevel     slog.Level
	LogJSON      bool

	AutoCreateTopics         bool
	DeleteTopicEnable        bool
	NumPartitions            int32
	DefaultReplicationFactor int16
	// PartitionPageLimit bounds a DescribeTopicPartitions reply.
	PartitionPageLimit int32

	MaxRequestBytes int32
	// RequestMemoryBytes is at least MaxRequestBytes.
	RequestMemoryBytes int64
	// The socket buffer sizes are 0 to leave the choice to the kernel.
	SocketSendBufferBytes     int
	SocketReceiveBufferBytes  int
	MaxConnections            int
	MaxConnectionsPerIP       int
	MaxConnectionsPerIPExcept map[netip.Addr]int
	ConnectionMaxIdle         time.Duration
	ConnectionMaxStall        time.Duration

	FetchMaxBytes     int32
	FetchSessionSlots int
	// MaxDecompressedBytes bounds the records of one compressed batch.
	MaxDecompressedBytes int

	RetentionCheckInterval    time.Duration
	CheckpointInterval        time.Duration
	ProducerIDExpiration      time.Duration
	ProducerIDExpirationCheck time.Duration
	RecoveryThreads           int
	// MaxOpenFiles is 0 to derive it from the process's limit.
	MaxOpenFiles int
	// ScrubBytesPerSecond is 0 when the scrub is off.
	ScrubBytesPerSecond int64
	ScrubInterval       time.Duration
	// MetadataSnapshotBytes is how much metadata log prompts a snapshot.
	MetadataSnapshotBytes int64
}

// Listener is one address on which a node accepts connections.
type Listener struct {
	Name string
	// Host is empty for every interface. Port is 0 for any free one.
	Host string
	Port int
	// AdvertisedHost is empty for the machine's host name, and AdvertisedPort
	// is 0 for the port that was bound.
	AdvertisedHost string
	AdvertisedPort int
	Controller     bool
}
