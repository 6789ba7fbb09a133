package consumer

import (
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxRegexBytes bounds a regular expression as written, and maxRegexSize with its repetitions spelt out.
	maxRegexBytes, maxRegexSize = 16 << 10, 32 << 10
	// maxRegexes bounds the different ones of a group.
	maxRegexes = 1000
)

// Sight reports whether the sender of a heartbeat may know of a topic. As in
// Kafka, a group's regular expressions match only the topics that are in sight
// of the member whose heartbeat has them matched.
type Sight func(topic string) bool

// pattern is the topics that a regular expression was found to match.
type pattern struct {
	// topics is sorted.
	topics []string
	// compiled is nil until it is first needed, and for an expression in a record that is not valid here.
	compiled *regexp.Regexp
}

func parseRegex(regex string) (*syntax.Regexp, error) {
	if len(regex) > maxRegexBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(regex), maxRegexBytes)
	}
	parsed, err := syntax.Parse(regex, syntax.Perl)
	if err == nil && expandedSize(parsed) > maxRegexSize {
		return nil, fmt.Errorf("it has more than %d parts once its repetitions are spelt out", maxRegexSize)
	}
	return parsed, err
}

// expandedSize relies on the parser, which bounds depth and the product of nested repetitions.
func expandedSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	return size * max(re.Min, re.Max, 1)
}

func compileRegex(regex string) *regexp.Regexp {
	parsed, err := parseRegex(regex)
	if err != nil {
		return nil
	}
	// The text as given could swallow the anchors, as an open \Q does.
	compiled, _ := regexp.Compile(`\A(?:` + parsed.String() + `)\z`)
	return compiled
}

func (p *pattern) has(topic string) bool {
	if p == nil {
		return false
	}
	_, found := slices.BinarySearch(p.topics, topic)
	return found
}

// TopicsChanged has the regular expressions matched again if they may now give other topics.
func (g *Group) TopicsChanged(s *coordinator.Step, topics []metadata.ID) {
	for _, p := range g.patterns {
		if g.watch.matchedAt.IsZero() {
			return
		}
		for _, id := range topics {
			if t := s.Image.TopicByID(id); t == nil || p.compiled != nil && !p.has(t.Name) && p.compiled.MatchString(t.Name) {
				g.watch.matchedAt = time.Time{}
				break
			}
		}
	}
}

func (g *Group) mustMatchAgain(s *coordinator.Step) bool {
	return len(g.regexes) > 0 && (g.watch.matchedAt.IsZero() || s.Now.Sub(g.watch.matchedAt) >= s.Settings.Broker().Groups.Consumer.RegexRefreshInterval)
}

// matchRegexes leaves a record for each expression in use, and for no other. As in Kafka, internal topics match too.
// With no sight, the matching is left to the next heartbeat.
func (g *Group) matchRegexes(s *coordinator.Step, sees Sight) {
	all := g.mustMatchAgain(s) || len(g.patterns) == 0
	for _, regex := range slices.Sorted(maps.Keys(g.patterns)) {
		if g.regexes[regex] == 0 {
			g.write(s, patternKind, regex, nil)
		}
	}
	if sees == nil {
		if len(g.patterns) < len(g.regexes) {
			g.watch.matchedAt = time.Time{}
		}
		return
	}
	if all {
		g.watch.matchedAt = s.Now
	}
	for _, regex := range slices.Sorted(maps.Keys(g.regexes)) {
		if !all && g.patterns[regex] != nil {
			continue
		}
		if g.match(s, regex, sees); s.IsFull() {
			// The next round writes nothing for those that are done.
			g.watch.matchedAt = time.Time{}
			return
		}
	}
}

func (g *Group) match(s *coordinator.Step, regex string, sees Sight) {
	var compiled *regexp.Regexp
	old := g.patterns[regex]
	if old != nil {
		compiled = old.compiled
	}
	if compiled == nil {
		compiled = compileRegex(regex)
	}
	var topics []string
	for t := range s.Image.Topics() {
		if compiled != nil && compiled.MatchString(t.Name) && sees(t.Name) {
			topics = append(topics, t.Name)
		}
	}
	if old == nil || !slices.Equal(old.topics, topics) {
		g.write(s, patternKind, regex, encodeMatches(topics, s.Image.Version, s.Now))
	}
	g.patterns[regex].compiled = compiled
}
