package metadata

import (
	"net"
	"slices"
	"strconv"
	"strings"
)

// Broker is a broker's registration.
type Broker struct {
	ID    int32
	Epoch int64
	// Incarnation tells one process from the next.
	Incarnation ID
	DirectoryID ID
	Rack        string
	// Endpoints starts with the one on which other nodes reach the broker.
	Endpoints []Endpoint
	// CleanedThrough is a version at which the broker held no deleted topic's data.
	CleanedThrough uint64
	// Fenced is set while the broker is taken for dead, and Stopping once it has
	// asked to stop. Either keeps it from leading and from joining in-sync sets.
	Fenced, Stopping bool
	// MaxLevel is the highest level that the broker's release reads.
	MaxLevel Level
	// Defaults is what the broker's own files and flags give topics.
	Defaults Defaults
	// LogDirs has the paths of the log directories. Cordoned is set while none that works takes new replicas.
	LogDirs  []string
	Cordoned bool
}

// Endpoint is the address that a broker advertises for one listener.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
}

// Address returns HOST:PORT.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Defaults holds the settings on which the replicas of a partition must agree.
type Defaults struct {
	MinInSyncReplicas int
	// Durability is a value of klamm.durability, or empty.
	Durability string
}

// MinInSyncReplicasKey is the setting's name for topics and for brokers.
const MinInSyncReplicasKey = "min.insync.replicas"

// durabilities runs from the weakest to the strictest.
var durabilities = []string{"replicated", "auto", "fsync"}

// Active reports whether the broker may lead and be in sync. A nil broker may not.
func (b *Broker) Active() bool { return b != nil && !b.Fenced && !b.Stopping }

// PeerAddress returns the address of the broker's own inter-broker listener. It is empty for a nil one.
func (b *Broker) PeerAddress() string {
	if b == nil || len(b.Endpoints) == 0 {
		return ""
	}
	return b.Endpoints[0].Address()
}

// AddressOn returns where a broker with that inter-broker listener reaches this one. The two
// differ while a cluster moves to another listener, and the caller speaks only the protocol
// of its own. If this broker has no such listener, it is PeerAddress.
func (b *Broker) AddressOn(listener string) string {
	if b != nil {
		for _, at := range b.Endpoints {
			if at.Listener == listener {
				return at.Address()
			}
		}
	}
	return b.PeerAddress()
}

// HasOtherBroker reports whether any broker but this one is registered.
func (m *Image) HasOtherBroker(id int32) bool {
	return len(m.brokers) > 1 || len(m.brokers) == 1 && m.brokers[id] == nil
}

// Endpoint returns the broker's address on a listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, e := range b.Endpoints {
		if e.Listener == listener {
			return e, true
		}
	}
	return Endpoint{}, false
}

// AgreedDefaults returns the strictest of the brokers' defaults, which holds on
// them all. It is zero while no broker has stated any.
func (m *Image) AgreedDefaults() (agreed Defaults) {
	for _, b := range m.brokers {
		agreed.MinInSyncReplicas = max(agreed.MinInSyncReplicas, b.Defaults.MinInSyncReplicas)
		if slices.Index(durabilities, b.Defaults.Durability) > slices.Index(durabilities, agreed.Durability) {
			agreed.Durability = b.Defaults.Durability
		}
	}
	return agreed
}

// MinInSyncReplicas returns a topic's min.insync.replicas. It depends on the
// image alone, because the eligible replicas are complete only if the controller
// and the leader go by the same number.
func (m *Image) MinInSyncReplicas(t *Topic) int {
	for _, configs := range []map[string]string{t.Configs, m.nodeConfigs[AllNodes]} {
		if n, err := strconv.Atoi(strings.TrimSpace(configs[MinInSyncReplicasKey])); err == nil {
			return max(n, 1)
		}
	}
	return max(m.AgreedDefaults().MinInSyncReplicas, 1)
}

// MinISR caps a topic's min.insync.replicas at the number of replicas that the
// partition has apart from those being added.
func (p *Partition) MinISR(ofTopic int) int {
	return max(min(ofTopic, len(p.Replicas)-len(p.Adding)), 1)
}
