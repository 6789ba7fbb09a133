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
	// LogDirs has at least one path, and MetadataDir is empty unless it is set. All are absolute.
	LogDirs     []string
	MetadataDir string
	// Cordoned is for IsCordoned.
	Cordoned []string
	// KeysFile is empty unless the data directory is encrypted.
	KeysFile  string
	Listeners []Listener
	// HTTPListener is empty when there is no HTTP side.
	HTTPListener string
	// HTTPSecurity names the listener whose TLS and users the HTTP side has, or is "none" or empty.
	HTTPSecurity string
	// HTTPHosts are names of the console besides those of the listeners.
	HTTPHosts []string
	Profiling bool
	LogLevel  slog.Level
	LogJSON   bool
	Audit     Audit

	// At least one role is set.
	IsBroker, IsController bool
	// Voters and BootstrapServers say where the controllers are. At most one of
	// them has items; a controller with neither is the only one.
	Voters           []Voter
	BootstrapServers []string
	// InterBrokerListener names one of Listeners. It is empty unless IsBroker.
	InterBrokerListener string
	// ControllerListener is the name of the listener that controllers are dialled on, if there is one.
	ControllerListener string
	// ToBrokers and ToControllers say how to dial those two listeners on other nodes.
	ToBrokers, ToControllers Client
	Quorum                   QuorumSettings

	HeartbeatInterval       time.Duration
	SessionTimeout          time.Duration
	RegistrationTimeout     time.Duration
	ControllerTimeout       time.Duration
	DialTimeout             time.Duration
	ControlledShutdown      bool
	AutoLeaderRebalance     bool
	LeaderRebalanceInterval time.Duration
	Replication             ReplicationSettings
	Balance                 BalanceSettings
	Quotas                  QuotaSettings
	Tier                    TierSettings
	Cleaner                 CleanerSettings
	Groups                  GroupSettings
	OffsetsTopic            InternalTopic
	Shares                  ShareSettings
	Transactions            TransactionSettings
	Users                   UserSettings
	Access                  Access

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
	// ConnectionMaxLogin and MaxLogins bound the connections of a listener that have yet to authenticate.
	ConnectionMaxLogin time.Duration
	MaxLogins          int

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

	// TLS and SASL count only if the protocol has them.
	Protocol Protocol
	TLS      TLS
	SASL     SASL
}

// Voter is one item of controller.quorum.voters.
type Voter struct {
	NodeID  int32
	Address string
}

// QuorumSettings tune how the metadata log is agreed on and followed.
type QuorumSettings struct {
	// AutoJoin lets a new controller become a voter without being added.
	AutoJoin bool
	// ElectionTimeout is the silence of the leader that prompts an election.
	ElectionTimeout    time.Duration
	RequestTimeout     time.Duration
	RetryBackoff       time.Duration
	FetchMaxBytes      int
	SnapshotChunkBytes int
}

// ReplicationSettings tune how followers copy their leaders.
type ReplicationSettings struct {
	// MaxLag and SocketTimeout are at least FetchWait.
	MaxLag        time.Duration
	FetchWait     time.Duration
	FetchBackoff  time.Duration
	SocketTimeout time.Duration
	// CheckpointInterval is how often high watermarks are saved.
	CheckpointInterval time.Duration

	FetchMinBytes int
	// FetchMaxBytes bounds one partition, and FetchResponseMaxBytes them all.
	FetchMaxBytes         int
	FetchResponseMaxBytes int
	// Fetchers is the number of parallel fetches from each leader.
	Fetchers int

	// RackAwareReads sends consumers to a replica in their own rack.
	RackAwareReads bool
	// The throttles are in bytes a second, and math.MaxInt64 for none.
	LeaderThrottle, FollowerThrottle, MoveThrottle int64
	// MoveThreads is how many replicas move between directories at once, or 0 for one a directory.
	MoveThreads int
}
