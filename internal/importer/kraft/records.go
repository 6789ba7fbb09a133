package kraft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

// The types of record, by Kafka's numbers.
const (
	registerBroker     = 0
	unregisterBroker   = 1
	addTopic           = 2
	addPartition       = 3
	setConfig          = 4
	changePartition    = 5
	fenceBroker        = 7
	unfenceBroker      = 8
	removeTopic        = 9
	setToken           = 10
	setUser            = 11
	featureLevel       = 12
	setQuota           = 14
	producerIDs        = 15
	changeBroker       = 17
	addACL             = 18
	removeACL          = 19
	noOp               = 20
	migrationState     = 21
	removeUser         = 22
	beginTransaction   = 23
	endTransaction     = 24
	abortTransaction   = 25
	removeToken        = 26
	registerController = 27
	clearEligible      = 28
)

const (
	frameVersion = 1
	// sameLeader in a change of a partition leaves its leader and leader epoch alone.
	sameLeader = -2
	// The states in which a migration from ZooKeeper has not ended.
	duringMigration, beforeMigration = 1, 2
)

// latestVersion is that of Kafka 4.3, or -1 for a type that it does not have.
func latestVersion(kind uint32) int64 {
	switch kind {
	case registerBroker:
		return 4
	case changeBroker:
		return 3
	case addPartition, changePartition:
		return 2
	case unregisterBroker, addTopic, setConfig, fenceBroker, unfenceBroker, removeTopic, setToken, setUser, featureLevel, setQuota, producerIDs, addACL,
		removeACL, noOp, migrationState, removeUser, beginTransaction, endTransaction, abortTransaction, removeToken, registerController, clearEligible:
		return 0
	}
	return -1
}

// message is a record of a known type and version. It owns its body.
type message struct {
	offset        int64
	kind, version uint32
	body          []byte
}

func parseMessage(r record.Record) (message, error) {
	in := kbin.Reader{Src: r.Value}
	frame := in.Uvarint()
	m := message{offset: r.Offset, kind: in.Uvarint(), version: in.Uvarint()}
	switch m.body = slices.Clone(in.Src); {
	case !in.Ok() || frame != frameVersion:
		return m, fmt.Errorf("metadata record %d is not framed as by Kafka 3.3 to 4.3", m.offset)
	case int64(m.version) > latestVersion(m.kind):
		return m, fmt.Errorf("metadata record %d has type %d and version %d, which is unknown: it may be from a Kafka later than 4.3", m.offset, m.kind, m.version)
	}
	return m, nil
}

// apply reads only as much of a record as matters here.
func (s *State) apply(m message) (err error) {
	in := &codec.Reader{Reader: kbin.Reader{Src: m.body}}
	switch m.kind {
	case registerBroker:
		s.Brokers[in.Int32()] = true
	case unregisterBroker:
		delete(s.Brokers, in.Int32())
	case addTopic:
		t := &Topic{Name: in.CompactString(), ID: in.Uuid(), Partitions: map[int32]*Partition{}}
		s.Topics[t.ID] = t
	case removeTopic:
		if t := s.Topics[in.Uuid()]; t != nil {
			delete(s.Topics, t.ID)
			delete(s.Configs, Resource{kmsg.ConfigResourceTypeTopic, t.Name})
		}
	case addPartition, changePartition:
		err = s.partition(m, in)
	case clearEligible:
		s.clearEligible(in.CompactString())
	case setConfig:
		s.config(in)
	case producerIDs:
		_, _ = in.Int32(), in.Int64() // The broker that took the block, and its epoch.
		s.NextProducerID = max(s.NextProducerID, in.Int64())
	case migrationState:
		state := in.Int8()
		s.Migrating = state == duringMigration || state == beforeMigration
	default:
		s.applyAccess(m.kind, in)
	}
	if !in.Ok() {
		return fmt.Errorf("metadata record %d, of type %d, is malformed", m.offset, m.kind)
	}
	return err
}

func (s *State) applyAccess(kind uint32, in *codec.Reader) {
	switch kind {
	case addACL:
		id := in.Uuid()
		s.ACLs[id] = metadata.ACL{
			Kind: kmsg.ACLResourceType(in.Int8()), Name: in.CompactString(), Pattern: kmsg.ACLResourcePatternType(in.Int8()),
			Principal: in.CompactString(), Host: in.CompactString(), Operation: kmsg.ACLOperation(in.Int8()), Permission: kmsg.ACLPermissionType(in.Int8()),
		}
	case removeACL:
		delete(s.ACLs, in.Uuid())
	case setUser:
		user := User{in.CompactString(), metadata.ScramMechanism(in.Int8())}
		s.Users[user] = &metadata.ScramCredential{
			Mechanism: user.Mechanism, Salt: in.CompactBytes(), StoredKey: in.CompactBytes(), ServerKey: in.CompactBytes(), Iterations: in.Int32(),
		}
	case removeUser:
		delete(s.Users, User{in.CompactString(), metadata.ScramMechanism(in.Int8())})
	case setToken:
		t := &metadata.Token{
			Owner: in.CompactString(), Requester: in.CompactString(), Renewers: in.Texts(),
			IssuedMs: in.Int64(), MaxMs: in.Int64(), ExpiresMs: in.Int64(), ID: in.CompactString(),
		}
		s.Tokens[t.ID] = t
	case removeToken:
		delete(s.Tokens, in.CompactString())
	case setQuota:
		s.quota(in)
	}
}

func (s *State) partition(m message, in *codec.Reader) error {
	index, id := in.Int32(), metadata.ID(in.Uuid())
	t := s.Topics[id]
	if t == nil || m.kind == changePartition && t.Partitions[index] == nil {
		return fmt.Errorf("metadata record %d is about partition %d of topic %s, which does not exist", m.offset, index, id)
	}
	skip := func(*codec.Reader) {}
	into := func(list *[]int32) func(*codec.Reader) {
		return func(field *codec.Reader) { *list = field.Numbers() }
	}
	if p := t.Partitions[index]; m.kind == changePartition {
		leader := func(field *codec.Reader) {
			if field.Int32() != sameLeader {
				p.LeaderEpoch++
			}
		}
		in.Tags(into(&p.ISR), leader, into(&p.Replicas), skip, skip, skip, into(&p.Eligible))
		return nil
	}
	p := &Partition{Replicas: in.Numbers(), ISR: in.Numbers()}
	_, _, _ = in.Numbers(), in.Numbers(), in.Int32() // The replicas being removed and added, and the leader.
	p.LeaderEpoch, _ = in.Int32(), in.Int32()
	if m.version >= 1 {
		codec.List(in, in.Uuid) // The replicas' directories.
	}
	in.Tags(skip, into(&p.Eligible))
	t.Partitions[index] = p
	return nil
}

// clearEligible takes the empty name for every topic.
func (s *State) clearEligible(name string) {
	for _, t := range s.Topics {
		if name == "" || name == t.Name {
			for _, p := range t.Partitions {
				p.Eligible = nil
			}
		}
	}
}

func (s *State) config(in *codec.Reader) {
	resource := Resource{kmsg.ConfigResourceType(in.Int8()), in.CompactString()}
	switch key, value := in.CompactString(), in.CompactNullableString(); {
	case value == nil:
		if delete(s.Configs[resource], key); len(s.Configs[resource]) == 0 {
			delete(s.Configs, resource)
		}
	case s.Configs[resource] == nil:
		s.Configs[resource] = map[string]string{key: *value}
	default:
		s.Configs[resource][key] = *value
	}
}

func (s *State) quota(in *codec.Reader) {
	var names []string
	parts := codec.List(in, func() metadata.QuotaPart {
		part := metadata.QuotaPart{Type: in.CompactString(), Name: in.CompactNullableString()}
		if in.Tags(); part.Name == nil {
			names = append(names, "the default "+part.Type)
		} else {
			names = append(names, fmt.Sprintf("%s %q", part.Type, *part.Name))
		}
		return part
	})
	slices.Sort(names)
	key := QuotaKey{strings.Join(names, " and "), in.CompactString()}
	if s.Quotas[key] = (Quota{parts, in.Float64()}); in.Bool() {
		delete(s.Quotas, key)
	}
}
