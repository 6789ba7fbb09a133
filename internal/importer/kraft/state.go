package kraft

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/metadata"
)

// State is a Kafka cluster's metadata, as one node last knew it.
type State struct {
	// End is the offset after the last record.
	End int64
	// Torn is where an unfinished write was left off, or nil.
	Torn *kafkalog.Position
	// Migrating is set while ZooKeeper still has a say.
	Migrating      bool
	NextProducerID int64

	Brokers map[int32]bool
	Topics  map[metadata.ID]*Topic
	Configs map[Resource]map[string]string
	ACLs    map[metadata.ID]metadata.ACL
	Users   map[User]*metadata.ScramCredential
	Tokens  map[string]*metadata.Token
	Quotas  map[QuotaKey]Quota
}

// Topic has its partitions by index.
type Topic struct {
	ID         metadata.ID
	Name       string
	Partitions map[int32]*Partition
}

// Partition says which brokers hold a partition.
type Partition struct {
	Replicas, ISR []int32
	// Eligible replicas are out of the ISR, but have every committed record.
	Eligible    []int32
	LeaderEpoch int32
}

// Resource is something that has settings.
type Resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

// User names one SCRAM credential.
type User struct {
	Name      string
	Mechanism metadata.ScramMechanism
}

// QuotaKey names one quota. Entity is for people to read, and differs between any two entities.
type QuotaKey struct{ Entity, Key string }

// Quota is one limit on an entity.
type Quota struct {
	Parts []metadata.QuotaPart
	Value float64
}

func newState() *State {
	return &State{
		Brokers: map[int32]bool{}, Topics: map[metadata.ID]*Topic{}, Configs: map[Resource]map[string]string{}, ACLs: map[metadata.ID]metadata.ACL{},
		Users: map[User]*metadata.ScramCredential{}, Tokens: map[string]*metadata.Token{}, Quotas: map[QuotaKey]Quota{},
	}
}
