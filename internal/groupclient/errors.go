package groupclient

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	errSilence = errors.New("no heartbeat was answered for a whole session")
	errStuck   = errors.New("the member did not join within the rebalance time-out")
)

// expelled reports whether the coordinator no longer counts the member in its generation.
func expelled(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.FencedInstanceID)
}

// transient reports whether trying again may help, as it may whenever no broker has answered.
func transient(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable
	}
	return !errors.Is(err, kgo.ErrClientClosed)
}

func (m *Member) explain(err error) error {
	var advice string
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		advice = fmt.Sprintf("another process has joined as instance %s, and each needs an id of its own: ", m.cfg.Instance)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		advice = "another kind of client uses the group, so stop it or choose another name: "
	case errors.Is(err, kerr.InvalidSessionTimeout):
		advice = fmt.Sprintf("the session time-out of %v must be within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms: ", m.cfg.SessionTimeout)
	}
	return fmt.Errorf("joining group %s: %s%w", m.cfg.Group, advice, err)
}
