package config

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Scope is the kind of resource that dynamic settings belong to.
type Scope int

// The scopes of dynamic settings.
const (
	ScopeTopic Scope = iota
	ScopeNode
	ScopeCluster
	ScopeGroup
)

// ofBrokers reports whether the scope takes broker keys.
func (s Scope) ofBrokers() bool { return s == ScopeNode || s == ScopeCluster }

// unknownKey is the error for a key that find does not know.
func (s Scope) unknownKey(name string) error {
	switch {
	case s.ofBrokers():
		return unknownKey(name, suggestBrokerKey(name))
	case s == ScopeGroup:
		return unknownKey(name, suggestGroupKey(name))
	}
	return unknownKey(name, suggestTopicKey(name))
}

// find returns the row for a key in this scope, or nil.
func (s Scope) find(name string) *key {
	switch {
	case s.ofBrokers():
		return findBrokerKey(name)
	case s == ScopeGroup:
		return groupKeys().byName[name]
	}
	return topicKeys().byName[name]
}

// code is Kafka's answer to a bad key or value, which differs for brokers.
func (s Scope) code() *kerr.Error {
	if !s.ofBrokers() {
		return kerr.InvalidConfig
	}
	return kerr.InvalidRequest
}

// admits returns an error if the key may not be set in this scope.
func (s Scope) admits(k *key) error {
	switch {
	case !s.ofBrokers() || k.kind == kmsg.ConfigTypeUnknown:
		return nil
	case k.status == StatusRefused:
		return kafkaerr.New(s.code(), "%s cannot be set: %s", clip(k.name), k.refusal)
	case k.reach == readOnly:
		return kafkaerr.New(s.code(), "%s cannot be changed while the node runs; set it in the properties file and restart", clip(k.name))
	case k.reach == listenerOnly && !strings.HasPrefix(k.name, listenerPrefix):
		return kafkaerr.New(s.code(), "%[1]s can be changed only for one listener, as %[2]sNAME.%[1]s", clip(k.name), listenerPrefix)
	case k.reach == listenerOnly && k.name != strings.ToLower(k.name):
		return kafkaerr.New(s.code(), "%s would have no effect; write the listener's name in lower case", clip(k.name))
	case (k.reach == nodeOnly || k.reach == listenerOnly) && s == ScopeCluster:
		return kafkaerr.New(s.code(), "%s can be set only for one node, not for the cluster", clip(k.name))
	case k.reach == clusterOnly && s == ScopeNode:
		return kafkaerr.New(kerr.InvalidConfig, "%s can be set only for the cluster, since all replicas must agree on it", clip(k.name))
	}
	return nil
}

// findSettable returns the row for a key that a client wants to set. Like Kafka,
// it lets brokers store keys for plugins, though not ones that look like slips.
func (s Scope) findSettable(name string) (*key, error) {
	if len(name) > maxNameBytes {
		return nil, kafkaerr.New(s.code(), "key %s is longer than the limit of %d bytes", clip(name), maxNameBytes)
	}
	if k := s.find(name); k != nil {
		return k, s.admits(k)
	}
	if !s.ofBrokers() {
		return nil, kafkaerr.New(s.code(), "%w", s.unknownKey(name))
	}
	if meant := suggestBrokerKey(name); meant != "" || name == "" || !isMadeOf(name, "-_.") {
		return nil, kafkaerr.New(s.code(), "%w", unknownKey(name, meant))
	}
	return foreignKey(name), nil
}

// Sensitive reports whether the value of a key must never be shown. That is so
// of a key that this release does not know, since it may hold anything.
func (s Scope) Sensitive(name string) bool {
	k := s.find(name)
	return k == nil || k.sensitive()
}
