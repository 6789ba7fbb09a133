package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// applicationTopics is the topics of a Streams application, as far as names and offsets tell.
type applicationTopics struct {
	inputs, internal []string
	kept             []keptTopic
}

// keptTopic is named like an internal topic, but more like one of another application.
type keptTopic struct {
	Topic       string `json:"topic"`
	Application string `json:"application"`
}

// applicationTopics takes the named topics as the inputs, if there are any.
func (c *cluster) applicationTopics(ctx context.Context, app string, named []string) (applicationTopics, error) {
	found := applicationTopics{inputs: named, internal: []string{}, kept: []keptTopic{}}
	groups, err := c.ListGroups(ctx)
	if err != nil {
		return found, err
	}
	topics, err := c.Topics(ctx)
	if err != nil {
		return found, err
	}
	committed, err := c.Committed(ctx, app)
	if err != nil {
		return found, err
	}
	read := map[string]bool{}
	for tp := range committed {
		read[tp.Topic] = true
	}
	ending := regexp.MustCompile(`.-(changelog|repartition|subscription-(registration|response)-topic)$|` +
		`KTABLE-FK-JOIN-SUBSCRIPTION-(REGISTRATION|RESPONSE)-\d+-topic$`)
	fits := func(id, topic string) bool {
		rest, ok := strings.CutPrefix(topic, id+"-")
		return ok && ending.MatchString(rest)
	}
	for _, topic := range topics.Names() {
		owner := app
		for id := range groups {
			if len(id) > len(owner) && fits(id, topic) {
				owner = id
			}
		}
		switch {
		case slices.Contains(named, topic):
		// An application commits offsets in its repartition topics, but never in its own changelogs.
		case !fits(app, topic), read[topic] && strings.HasSuffix(topic, "-changelog"):
			if read[topic] && len(named) == 0 {
				found.inputs = append(found.inputs, topic)
			}
		case owner == app, read[topic]:
			found.internal = append(found.internal, topic)
		default:
			found.kept = append(found.kept, keptTopic{topic, owner})
		}
	}
	return found, nil
}

// restrict makes the chosen topics the only internal ones.
func (t *applicationTopics) restrict(app string, chosen []string) error {
	for _, topic := range chosen {
		if !slices.Contains(t.internal, topic) && !slices.ContainsFunc(t.kept, func(k keptTopic) bool { return k.Topic == topic }) {
			return fmt.Errorf("%q is no internal topic of application %q; --dry-run without --internal-topics lists those that are", topic, app)
		}
	}
	t.internal, t.kept = slices.Compact(slices.Sorted(slices.Values(chosen))), []keptTopic{}
	return nil
}
