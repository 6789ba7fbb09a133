package mirror

import (
	"regexp"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

const heartbeatsTopic = "heartbeats"

// policy says which topics are mirrored, and under what names.
type policy struct {
	source, target string
	// separator follows an alias, and ownSeparator joins the names of the mirror's own topics.
	separator, ownSeparator string
	identity, heartbeats    bool
	topics                  filter
}

func newPolicy(cfg connect.Config) (policy, error) {
	p := policy{
		source: cfg[sourcePrefix+"alias"], target: cfg[targetPrefix+"alias"],
		separator: cfg["replication.policy.separator"], ownSeparator: ".",
		identity: cfg["replication.policy.class"] == identityPolicy, heartbeats: cfg.Bool("heartbeats.replication.enabled"),
	}
	if cfg.Bool("replication.policy.internal.topic.separator.enabled") {
		p.ownSeparator = p.separator
	}
	var err error
	p.topics, err = newFilter(cfg, "topics")
	return p, err
}

// prefixed reports whether copies of a topic show where they came from. Heartbeats always do.
func (p policy) prefixed(topic string) bool {
	return !p.identity || strings.HasSuffix(topic, heartbeatsTopic)
}

// remote returns the name of a topic's copy.
func (p policy) remote(topic string) string {
	if p.prefixed(topic) {
		return p.source + p.separator + topic
	}
	return topic
}

func (p policy) mirrors(topic string) bool {
	if p.isInternal(topic) {
		return false
	}
	original := topic
	for p.prefixed(original) && p.separator != "" {
		alias, rest, found := strings.Cut(original, p.separator)
		if !found {
			break
		}
		if alias == p.target {
			return false // It has been on the target before.
		}
		original = rest
	}
	return p.topics.admits(topic) || p.heartbeats && original == heartbeatsTopic
}

func (p policy) isInternal(topic string) bool {
	return strings.HasPrefix(topic, "__") || strings.HasPrefix(topic, ".") || strings.HasSuffix(topic, p.own("", "checkpoints")) ||
		strings.HasPrefix(topic, "mm2") && strings.HasSuffix(topic, p.ownSeparator+"internal")
}

// own names one of the mirror's own topics.
func (p policy) own(first, second string) string {
	return first + p.ownSeparator + second + p.ownSeparator + "internal"
}

// filter admits the names that one list of patterns has and another has not.
type filter struct{ include, exclude *regexp.Regexp }

func newFilter(cfg connect.Config, name string) (f filter, err error) {
	if f.include, err = compile(cfg, name); err == nil {
		f.exclude, err = compile(cfg, name+".exclude")
	}
	return f, err
}

func (f filter) admits(name string) bool {
	return f.include.MatchString(name) && !f.exclude.MatchString(name)
}
