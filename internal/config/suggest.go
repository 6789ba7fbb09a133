package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const ownPrefix = "klamm."

// maxNameBytes bounds the name of a key that is not in the table.
const maxNameBytes = 255

func unknownKey(name, meant string) error {
	if meant == "" {
		return fmt.Errorf("unknown key %s", clip(name))
	}
	return fmt.Errorf("unknown key %s; did you mean %s?", clip(name), clip(meant))
}

// suggestBrokerKey returns the key that an unknown name was meant to be, or ""
// if the name looks like some plugin's own. A name with our prefix always gets
// an answer, since no plugin owns it.
func suggestBrokerKey(name string) string {
	if rest, ok := cutListener(name); ok {
		if meant := brokerKeys().nearest(rest); meant != "" {
			return strings.TrimSuffix(name, rest) + meant
		}
		return ""
	}
	if k := topicKeys().byName[name]; k != nil && len(k.parents) > 0 {
		return k.parents[0]
	}
	if meant := brokerKeys().nearest(name); meant != "" || !strings.HasPrefix(name, ownPrefix) {
		return meant
	}
	return closest(brokerKeys().names, clip(name), maxNameBytes, ownPrefix)
}

// suggestTopicKey returns the topic key that an unknown name was meant to be, or "".
func suggestTopicKey(name string) string {
	for _, child := range topicKeys().names {
		if slices.Contains(topicKeys().must(child).parents, name) {
			return child
		}
	}
	return topicKeys().nearest(name)
}

// nearest returns the key that name is a slip for, or "". It errs toward "",
// because a suggestion turns a tolerated key into an error.
func (s *keySet) nearest(name string) string {
	if len(name) > maxNameBytes {
		return ""
	}
	name = strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(strings.Trim(name, `"'`)))
	for _, guess := range []string{name, strings.TrimPrefix(name, "kafka."), strings.TrimPrefix(name, ownPrefix), ownPrefix + name} {
		if s.byName[guess] != nil {
			return guess
		}
	}
	edits := 2
	if len(name) >= 20 {
		edits = 3
	}
	if meant := closest(s.names, name, edits, ""); meant != "" {
		return meant
	}
	return s.inOtherUnit(name)
}

// closest returns the first of the names with prefix that is fewest edits from
// name, or "" if that is more than limit.
func closest(names []string, name string, limit int, prefix string) string {
	best := ""
	for _, candidate := range names {
		if !strings.HasPrefix(candidate, prefix) || max(len(candidate)-len(name), len(name)-len(candidate)) > limit {
			continue
		}
		if edits := levenshtein.ComputeDistance(name, candidate); edits <= limit {
			best, limit = candidate, edits-1
		}
	}
	return best
}

// inOtherUnit finds log.retention.ms for log.retention.days, or for log.retention.
func (s *keySet) inOtherUnit(name string) string {
	stem, units := name, []string{".ms", ".bytes"}
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		switch name[dot+1:] {
		case "ms", "millis", "s", "sec", "secs", "seconds", "min", "mins", "minutes", "hours", "days", "time":
			stem, units = name[:dot], []string{".ms", ".seconds", ".minutes"}
		case "kb", "mb", "gb", "size":
			stem, units = name[:dot], []string{".bytes"}
		}
	}
	for _, unit := range units {
		if s.byName[stem+unit] != nil {
			return stem + unit
		}
	}
	return ""
}
