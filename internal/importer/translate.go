package importer

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/importer/kraft"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// translate builds the new cluster's metadata, and the list of its partitions.
func (p *Plan) translate(s *source) error {
	p.Image = metadata.Empty()
	err := p.apply(metadata.ClusterRecord(s.clusterID), metadata.LevelRecord(metadata.MaxLevel), metadata.ProducerIDsRecord(s.NextProducerID))
	if err != nil {
		return err
	}
	if err := p.translateSettings(s); err != nil {
		return err
	}
	topics := slices.SortedFunc(maps.Values(s.Topics), func(a, b *kraft.Topic) int { return cmp.Compare(a.Name, b.Name) })
	for _, name := range p.cfg.SkipTopics {
		if !slices.ContainsFunc(topics, func(t *kraft.Topic) bool { return t.Name == name }) {
			return fmt.Errorf("there is no topic %q to skip", name)
		}
	}
	for _, t := range topics {
		p.translateTopic(s, t)
	}
	if len(s.Brokers) > 1 {
		p.notef("the cluster had %d brokers and now has one: every partition has one replica, which satisfies min.insync.replicas until it has more", len(s.Brokers))
	}
	p.translateQuotas(s)
	return p.translateAccess(s)
}

func (p *Plan) apply(records ...*metadata.Record) error {
	change, err := p.Image.Apply(0, records)
	if err == nil {
		p.Image = change.Image
	}
	return err
}

func (p *Plan) translateTopic(s *source, from *kraft.Topic) {
	if slices.Contains(p.cfg.SkipTopics, from.Name) {
		for index := range from.Partitions {
			delete(s.unclaimed, fmt.Sprintf("%s-%d", from.Name, index))
		}
		p.notef("topic %s is left out", from.Name)
		return
	}
	topic := &metadata.Topic{ID: from.ID, Name: from.Name}
	var tiered bool
	topic.Configs, tiered = p.topicSettings(s, from.Name)
	self, replicas := []int32{p.NodeID}, 1
	// failed has the partitions by fault, since a node that lacks one often lacks hundreds.
	failed := map[string][]int32{}
	for index := range int32(len(from.Partitions)) {
		old := from.Partitions[index]
		if old == nil {
			p.refusef(Refusal{Topic: from.Name}, "topic %s: the metadata lacks partition %d", from.Name, index)
			return
		}
		replicas = max(replicas, len(old.Replicas))
		// The node's registration raises the epoch before it leads.
		topic.Partitions = append(topic.Partitions, &metadata.Partition{Replicas: self, ISR: self, Leader: p.NodeID, LeaderEpoch: max(old.LeaderEpoch, 0)})
		if err := p.addPartition(s, topic, index, old, tiered); err != nil {
			failed[err.Error()] = append(failed[err.Error()], index)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(failed)) {
		p.refusef(Refusal{Topic: from.Name}, "topic %s, partitions %v: %s", from.Name, failed[why], why)
	}
	if metadata.IsInternalTopic(topic.Name) && replicas > 1 {
		topic.Configs[config.ReplicaGoalKey] = strconv.Itoa(replicas)
	}
	if err := p.apply(metadata.TopicRecords(topic)...); err != nil {
		p.refusef(Refusal{Topic: from.Name}, "topic %s: %v", from.Name, err)
	}
}

func (p *Plan) translateAccess(s *source) error {
	for _, acl := range slices.SortedFunc(maps.Values(s.ACLs), metadata.ACL.Compare) {
		if err := p.apply(metadata.ACLRecord(acl)); err != nil {
			p.refusef(Refusal{}, "the ACL of %s on %q: %v", acl.Principal, acl.Name, err)
		}
	}
	if len(s.Users) > 0 {
		seeded := &metapb.UsersSeeded{DecoyKey: make([]byte, metadata.DecoyKeyBytes)}
		if _, err := io.ReadFull(p.cfg.Random, seeded.GetDecoyKey()); err != nil {
			return fmt.Errorf("drawing a key: %w", err)
		}
		if err := p.apply(&metadata.Record{Kind: &metapb.Record_UsersSeeded{UsersSeeded: seeded}}); err != nil {
			return err
		}
	}
	for user, credential := range s.Users {
		if err := p.apply(metadata.ScramCredentialRecord(user.Name, credential)); err != nil {
			p.refusef(Refusal{}, "SCRAM user %q: %v", user.Name, err)
		}
	}
	for id, token := range s.Tokens {
		if err := p.apply(metadata.TokenRecord(token)); err != nil {
			p.refusef(Refusal{}, "delegation token %q: %v", id, err)
		}
	}
	return nil
}

func (p *Plan) translateQuotas(s *source) {
	for _, key := range slices.SortedFunc(maps.Keys(s.Quotas), func(a, b kraft.QuotaKey) int {
		return cmp.Or(cmp.Compare(a.Entity, b.Entity), cmp.Compare(a.Key, b.Key))
	}) {
		what := fmt.Sprintf("the quota %s of %s", key.Key, key.Entity)
		if slices.Contains(p.cfg.SkipSettings, key.Key) {
			p.notef("%s is left out", what)
		} else if err := p.addQuota(key.Key, s.Quotas[key]); err != nil {
			p.refusef(Refusal{Setting: key.Key}, "%s: %v", what, err)
		}
	}
}

func (p *Plan) addQuota(key string, quota kraft.Quota) error {
	entity, err := metadata.ParseQuotaEntity(quota.Parts)
	if err != nil {
		return err
	}
	kind, known := metadata.ParseQuotaKind(key)
	if !known || quota.Value <= 0 {
		return fmt.Errorf("there is no such quota, or it cannot be %v", quota.Value)
	}
	values := p.Image.Quotas.Of(entity)
	values[kind] = quota.Value
	return p.apply(metadata.QuotasRecord(entity, values))
}
