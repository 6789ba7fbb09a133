package catalog

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// TopicCreation is a source's rules for creating topics. It is empty if that is left to the broker.
type TopicCreation []creationRule

type creationRule struct {
	include, exclude *regexp.Regexp
	topic            settings.Topic
}

// For returns how to create a topic, if the connector is to.
func (rules TopicCreation) For(topic string) (_ settings.Topic, create bool) {
	for _, rule := range rules {
		if rule.include.MatchString(topic) && !rule.exclude.MatchString(topic) {
			rule.topic.Name = topic
			return rule.topic, true
		}
	}
	return settings.Topic{}, false
}

func (r *reading) readTopicCreation() (rules TopicCreation) {
	if len(r.cfg.Under("topic.creation.")) == 0 {
		return nil
	}
	byDefault := r.cfg.Under("topic.creation.default.")
	groups := slices.DeleteFunc(r.cfg.List("topic.creation.groups"), func(group string) bool { return group == "default" })
	if len(groups) == 0 && len(byDefault) == 0 {
		return nil
	}
	if !r.catalog.worker.TopicCreation {
		r.fault("topic.creation.groups", errors.New("the worker has topic.creation.enable=false, so no topic.creation key can take effect"))
	}
	patterns := func(value string) error { return checkPattern(strings.Join(connect.Config{"": value}.List(""), "|")) }
	for _, group := range append(groups, "default") {
		last := group == "default"
		declared := []connect.Setting{
			{Name: "partitions", Kind: connect.KindInt, Required: last, Check: settings.CheckCount(math.MaxInt32), Doc: "The partitions of a new topic."},
			{Name: "replication.factor", Kind: connect.KindInt, Required: last, Check: settings.CheckCount(math.MaxInt16), Doc: "The replicas of a new topic."},
			{Name: "include", Kind: connect.KindList, Check: patterns, Doc: "Patterns of the topics that the rule is for."},
			{Name: "exclude", Kind: connect.KindList, Check: patterns, Doc: "Patterns of those that it is not for."},
		}
		cfg, sound := r.check("Topic Creation", "topic.creation."+group+".", declared, r.cfg)
		if !sound {
			continue
		}
		if last {
			cfg["include"], cfg["exclude"] = ".*", ""
		}
		count := func(name string) int64 {
			if cfg[name] == "" {
				return byDefault.Int(name)
			}
			return cfg.Int(name)
		}
		rule := creationRule{topic: settings.Topic{Partitions: int32(count("partitions")), Replicas: int16(count("replication.factor")), Configs: cfg}} //nolint:gosec // Their settings check the range.
		// These passed their checks.
		rule.include, _ = settings.WholeMatch(strings.Join(cfg.List("include"), "|"))
		rule.exclude, _ = settings.WholeMatch(strings.Join(cfg.List("exclude"), "|"))
		for _, s := range declared {
			delete(cfg, s.Name)
		}
		rules = append(rules, rule)
	}
	return rules
}
