package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/importer/kraft"
	"github.com/klamm-io/klamm/internal/metadata"
)

// translateSettings carries those of the cluster, the node and groups. Each is checked against the ones that it inherits.
func (p *Plan) translateSettings(s *source) error {
	static, err := config.Load(config.Sources{})
	if err != nil {
		return err
	}
	p.settings = static.Resolve(config.Dynamic{})
	self := strconv.Itoa(int(p.NodeID))
	// Brokers come before groups, and the cluster, whose name is empty, before any broker.
	for _, r := range slices.SortedFunc(maps.Keys(s.Configs), func(a, b kraft.Resource) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	}) {
		switch configs := s.Configs[r]; {
		case r.Type == kmsg.ConfigResourceTypeTopic:
		case r.Type == kmsg.ConfigResourceTypeGroupConfig:
			err = p.apply(metadata.GroupConfigsRecord(r.Name, p.accepted(config.ScopeGroup, fmt.Sprintf("group %q", r.Name), configs)))
		case r.Type != kmsg.ConfigResourceTypeBroker:
			what := fmt.Sprintf("%s %q", r.Type, r.Name)
			for _, key := range slices.Sorted(maps.Keys(p.withoutSkipped(what, configs))) {
				p.refusef(Refusal{Setting: key}, "%s: %s is set, and Klamm keeps no settings for resources of this type", what, key)
			}
		case r.Name == "":
			err = p.apply(metadata.NodeConfigsRecord(metadata.AllNodes, p.accepted(config.ScopeCluster, "the defaults of all brokers", configs)))
			p.settings = static.Resolve(p.Image.Dynamic(p.NodeID))
		case r.Name == self:
			err = p.apply(metadata.NodeConfigsRecord(p.NodeID, p.accepted(config.ScopeNode, "broker "+self, configs)))
			p.settings = static.Resolve(p.Image.Dynamic(p.NodeID))
		default:
			p.notef("the settings of broker %s are left out with it", r.Name)
		}
		if err != nil {
			return err
		}
	}
	err = p.settleRetention()
	p.settings = static.Resolve(p.Image.Dynamic(p.NodeID))
	return err
}

// topicSettings also reports whether Kafka tiered the topic. The new node has no
// tier until it is given one, so the settings that need it are dropped.
func (p *Plan) topicSettings(s *source, topic string) (_ map[string]string, tiered bool) {
	configs := maps.Clone(s.Configs[kraft.Resource{Type: kmsg.ConfigResourceTypeTopic, Name: topic}])
	if tiered = strings.EqualFold(strings.TrimSpace(configs["remote.storage.enable"]), "true"); tiered {
		maps.DeleteFunc(configs, func(key, _ string) bool {
			return strings.HasPrefix(key, "remote.") || strings.HasPrefix(key, "local.retention.")
		})
		p.notef("topic %s is no longer tiered: its remote.* and local.retention.* settings are left out", topic)
	}
	return p.accepted(config.ScopeTopic, "topic "+topic, configs), tiered
}

func (p *Plan) withoutSkipped(what string, configs map[string]string) map[string]string {
	kept := make(map[string]string, len(configs))
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		if slices.Contains(p.cfg.SkipSettings, key) {
			p.notef("%s: %s is left out", what, key)
		} else {
			kept[key] = configs[key]
		}
	}
	return kept
}

// accepted returns the settings to carry, and refuses each that a running node would.
func (p *Plan) accepted(scope config.Scope, what string, configs map[string]string) map[string]string {
	kept := p.withoutSkipped(what, configs)
	if p.settings.Validate(scope, kept) == nil {
		return kept
	}
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		if err := p.settings.Validate(scope, map[string]string{key: kept[key]}); err != nil {
			p.refusef(Refusal{Setting: key}, "%s: %v", what, err)
			delete(kept, key)
		}
	}
	if err := p.settings.Validate(scope, kept); err != nil {
		p.refusef(Refusal{}, "%s: %v", what, err)
		clear(kept)
	}
	return kept
}
