package replica

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Access says which topics a fetch may read. It is asked at every read, so a
// session keeps no right that its owner has lost.
type Access interface {
	// MayRead is for a read that is about to be made. CouldRead gives the same answer in silence.
	MayRead(topic string) bool
	CouldRead(topic string) bool
}

// find returns a partition, and says nothing about one that the caller may not read.
func (f *fetch) find(e *fetchEntry) (*Partition, error) {
	m, key, access := f.manager, e.want.Key, f.request.Access
	name, err := key.Topic, error(nil)
	if access != nil && key.ByID {
		if topic := m.Image().TopicByID(key.TopicID); topic != nil {
			name = topic.Name
		} else {
			err = kerr.UnknownTopicID
		}
	}
	var p *Partition
	switch {
	case err != nil:
	case access != nil && !access.MayRead(name):
		e.watch(nil, e.reader)
		return nil, kerr.TopicAuthorizationFailed
	default:
		p, err = m.Partition(key)
	}
	if old := e.partition; err != nil && old != nil && errors.Is(err, kerr.UnknownTopicID) && m.Image().Topic(old.id.Topic) != nil {
		return nil, kerr.InconsistentTopicID
	}
	return p, err
}

// addRevoked appends to due the entries that the caller may no longer read. An
// idle partition is never read, so its client would otherwise not be told.
func (f *fetch) addRevoked(s *session, due []*fetchEntry) []*fetchEntry {
	access := f.request.Access
	if access == nil {
		return due
	}
	// Rights change only with the metadata.
	version := f.manager.Image().Version
	if version != s.checkedAt && !f.request.isFull() {
		for _, e := range s.entries {
			if e.partition != nil && !access.CouldRead(e.partition.id.Topic) {
				due = append(due, e)
			}
		}
	}
	s.checkedAt = version
	return due
}
