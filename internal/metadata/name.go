package metadata

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// MaxTopicNameLength leaves room for a partition number in a 255-byte file name.
const MaxTopicNameLength = 249

// LogName is the name of the metadata log, which no topic may take.
const LogName = "__cluster_metadata"

// CheckTopicName refuses a name that no topic can have. A legal name is safe
// to use as part of a path.
func CheckTopicName(name string) error {
	switch {
	case name == "":
		return kafkaerr.New(kerr.InvalidTopicException, "a topic name cannot be empty")
	case name == "." || name == "..":
		return kafkaerr.New(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > MaxTopicNameLength:
		return kafkaerr.New(kerr.InvalidTopicException, "a topic name has at most %d characters, and this one has %d", MaxTopicNameLength, len(name))
	}
	for _, r := range name {
		legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
		if !legal {
			return kafkaerr.New(kerr.InvalidTopicException, "topic name %q contains %q: use only ASCII letters, digits, '.', '_' and '-'", name, r)
		}
	}
	return nil
}

// IsInternalTopic reports whether only the broker's coordinators may write to a topic.
func IsInternalTopic(name string) bool { return slices.Contains(InternalTopics(), name) }

// InternalTopics returns the names of the topics in which coordinators keep their state.
func InternalTopics() []string {
	return []string{"__consumer_offsets", "__transaction_state", "__share_group_state"}
}

// CollisionKey is equal for names that Kafka's metrics cannot tell apart.
func CollisionKey(name string) string { return strings.ReplaceAll(name, ".", "_") }
