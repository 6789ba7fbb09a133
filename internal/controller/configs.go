package controller

import (
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Limits on the settings of groups, which every node holds in memory.
const (
	maxConfiguredGroups = 50_000
	// maxGroupConfigBytes bounds the id, keys and values of one group together.
	maxGroupConfigBytes = 2048
)

// Setting is a key and a value as a client sent them.
type Setting struct {
	Name  string
	Value *string
}

// Resource names something that has settings.
type Resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

// canonical is equal for all spellings of one resource, such as brokers 1 and 01.
func (r Resource) canonical() Resource {
	if id, err := strconv.Atoi(r.Name); err == nil && r.Type == kmsg.ConfigResourceTypeBroker {
		r.Name = strconv.Itoa(id)
	}
	return r
}

// AlterConfigs changes the dynamic settings of resources.
type AlterConfigs struct {
	Changes      []ConfigChange
	ValidateOnly bool
}

// ConfigChange applies Ops to a resource if Incremental, and otherwise replaces
// all its overrides with Settings.
type ConfigChange struct {
	Resource    Resource
	Incremental bool
	Ops         []config.Op
	Settings    []Setting
}

// Decide implements Decision.
func (r AlterConfigs) Decide(s State) ([]*metadata.Record, []error) {
	var records []*metadata.Record
	results := make([]error, len(r.Changes))
	mentions := countBy(r.Changes, func(c ConfigChange) Resource { return c.Resource.canonical() })
	room := maxConfiguredGroups - s.Image.ConfiguredGroupCount()
	for i, c := range r.Changes {
		if mentions[c.Resource.canonical()] > 1 {
			results[i] = kafkaerr.New(kerr.InvalidRequest, "the request names resource %q more than once", c.Resource.Name)
			continue
		}
		record, err := c.decide(s)
		if record != nil && c.Resource.Type == kmsg.ConfigResourceTypeGroupConfig && s.Image.GroupConfigs(c.Resource.Name) == nil {
			if room--; room < 0 {
				err = kafkaerr.New(kerr.PolicyViolation, "at most %d groups can have settings of their own", maxConfiguredGroups)
			}
		}
		if results[i] = err; err == nil && record != nil && !r.ValidateOnly {
			records = append(records, record)
		}
	}
	return records, results
}

// decide returns no record if nothing would change.
func (c ConfigChange) decide(s State) (*metadata.Record, error) {
	switch c.Resource.Type {
	case kmsg.ConfigResourceTypeTopic:
		topic := s.Image.Topic(c.Resource.Name)
		if topic == nil {
			return nil, unknownTopic(c.Resource.Name)
		}
		next, err := c.apply(s, config.ScopeTopic, topic.Configs)
		if err == nil {
			err = checkTiering(s, topic.Name, topic.Configs, next)
		}
		if err != nil || maps.Equal(next, topic.Configs) {
			return nil, err
		}
		return metadata.TopicConfigsRecord(topic.ID, next), nil
	case kmsg.ConfigResourceTypeBroker:
		node, scope, err := nodeScope(s.Image, c.Resource.Name)
		if err != nil {
			return nil, err
		}
		next, err := c.apply(s, scope, s.Image.NodeConfigs(node))
		if err == nil {
			err = checkCordon(s.Image, node, next)
		}
		if err != nil || maps.Equal(next, s.Image.NodeConfigs(node)) {
			return nil, err
		}
		// Brokers take keys that they do not know, and the log holds only text as a key.
		for name := range next {
			if !utf8.ValidString(name) {
				return nil, kafkaerr.New(kerr.InvalidRequest, "the name of a setting must be UTF-8")
			}
		}
		return metadata.NodeConfigsRecord(node, next), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.decideGroup(s)
	default:
		return nil, kafkaerr.New(kerr.InvalidRequest, "only topics, groups and brokers have settings, not resources of type %s", c.Resource.Type)
	}
}

func (c ConfigChange) decideGroup(s State) (*metadata.Record, error) {
	id := c.Resource.Name
	if id == "" {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the name of a group must not be empty")
	}
	next, err := c.apply(s, config.ScopeGroup, s.Image.GroupConfigs(id))
	if err != nil || maps.Equal(next, s.Image.GroupConfigs(id)) {
		return nil, err
	}
	if err := needReplicated(s.Image, "a group's own setting"); err != nil {
		return nil, err
	}
	size := len(id)
	for name, value := range next {
		size += len(name) + len(value)
	}
	if size > maxGroupConfigBytes {
		return nil, kafkaerr.New(kerr.InvalidConfig, "the id and settings of the group have %d bytes, and the limit is %d", size, maxGroupConfigBytes)
	}
	return metadata.GroupConfigsRecord(id, next), nil
}

func (c ConfigChange) apply(s State, scope config.Scope, current map[string]string) (map[string]string, error) {
	if c.Incremental {
		return s.Settings.Alter(scope, current, c.Ops)
	}
	next, err := settingsMap(c.Settings, func(name string) error {
		return kafkaerr.New(kerr.InvalidRequest, "%s has a null value", name)
	})
	if err != nil {
		return nil, err
	}
	if len(next) < len(c.Settings) {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the request sets a key of resource %q more than once", c.Resource.Name)
	}
	return next, s.Settings.Validate(scope, next)
}

// nodeScope resolves the name of a broker resource, where the empty name means all brokers.
func nodeScope(image *metadata.Image, name string) (int32, config.Scope, error) {
	if name == "" {
		return metadata.AllNodes, config.ScopeCluster, nil
	}
	id, err := strconv.ParseInt(name, 10, 32)
	if err != nil || image.Broker(int32(id)) == nil {
		return 0, 0, kafkaerr.New(kerr.InvalidRequest, "%q is not the id of a broker in the cluster", name)
	}
	return int32(id), config.ScopeNode, nil
}

// settingsMap keeps the last value of each key.
func settingsMap(settings []Setting, nullValue func(name string) error) (map[string]string, error) {
	out := make(map[string]string, len(settings))
	for _, s := range settings {
		if s.Value == nil {
			return nil, nullValue(s.Name)
		}
		out[s.Name] = *s.Value
	}
	return out, nil
}
