package admin

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// MissingGroupError names a group that does not exist.
type MissingGroupError struct{ group string }

func (e MissingGroupError) Error() string {
	return fmt.Sprintf("group %q does not exist; 'klamm group list' shows those that do", e.group)
}

// MissingOffsetsError says that a group has no offsets in a topic.
type MissingOffsetsError struct{ group, topic string }

func (e MissingOffsetsError) Error() string {
	return fmt.Sprintf("group %q has no offsets in topic %q; 'klamm group describe %s' shows those that it has", e.group, e.topic, e.group)
}

// GroupError says what could not be done to a group, and why. It returns nil if
// err is nil.
func (c *Cluster) GroupError(verb, group string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound):
		return MissingGroupError{group}
	default:
		return fmt.Errorf("cannot %s group %q: %w", verb, group, c.explainCoordinator(OffsetsTopic, err, message))
	}
}

// LiveGroupError refuses what only a group without members allows.
func LiveGroupError(verb, group string) error {
	return fmt.Errorf("cannot %s group %q while it has members; stop them first ('klamm group describe %s' lists them, "+
		"and one that was killed stays until its session times out)", verb, group, group)
}
