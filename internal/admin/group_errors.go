package admin

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// noun is what a message calls a group, and the command that deals with it.
type noun string

const groupNoun, queueNoun noun = "group", "queue"

// MissingGroupError names a group that does not exist.
type MissingGroupError struct{ group string }

func (e MissingGroupError) Error() string {
	return fmt.Sprintf("group %q does not exist; 'klamm group list' shows those that do", e.group)
}

// MissingOffsetsError says that a group has no offsets in a topic.
type MissingOffsetsError struct {
	noun         noun
	group, topic string
}

func (e MissingOffsetsError) Error() string {
	return fmt.Sprintf("%s %q has no offsets in topic %q; 'klamm %s describe %s' shows those that it has", e.noun, e.group, e.topic, e.noun, e.group)
}

// GroupError says what could not be done to a group, and why. It returns nil if
// err is nil.
func (c *Cluster) GroupError(verb, group string, err error, message string) error {
	return c.groupError(verb, groupNoun, group, err, message)
}

func (c *Cluster) groupError(verb string, kind noun, group string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound) && kind == queueNoun:
		return missingQueueError{MissingGroupError{group}}
	case errors.Is(err, kerr.GroupIDNotFound):
		return MissingGroupError{group}
	default:
		return fmt.Errorf("cannot %s %s %q: %w", verb, kind, group, c.explainCoordinator(OffsetsTopic, err, message))
	}
}

// LiveGroupError refuses what only a group without members allows.
func LiveGroupError(verb, group string) error { return liveError(verb, groupNoun, group) }

func liveError(verb string, kind noun, group string) error {
	return fmt.Errorf("cannot %s %s %q while it has members; stop them first ('klamm %s describe %s' lists them, "+
		"and one that was killed stays until its session times out)", verb, kind, group, kind, group)
}
