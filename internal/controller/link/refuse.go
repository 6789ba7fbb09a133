package link

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/quorum"
)

// Refuse puts an error in the response to any call between nodes, in place of serving it.
func Refuse(resp kmsg.Response, err error) {
	switch r := resp.(type) {
	case *kmsg.AlterPartitionResponse:
		r.ErrorCode = encodeError(&r.UnknownTags, err)
	case *kmsg.BrokerRegistrationResponse:
		r.ErrorCode, r.BrokerEpoch = encodeError(&r.UnknownTags, err), -1
	case *kmsg.BrokerHeartbeatResponse:
		r.ErrorCode = encodeError(&r.UnknownTags, err)
	case *kmsg.AllocateProducerIDsResponse:
		r.ErrorCode = encodeError(&r.UnknownTags, err)
	case *kmsg.EnvelopeResponse:
		r.ErrorCode = encodeError(&r.UnknownTags, err)
	case *PrivateResponse:
		r.code = encodeError(&r.tags, err)
	}
}

// refusalQuiet is the least time between two warnings of one kind.
const refusalQuiet = time.Minute

// Refusals warns when controllers do not take this node for one of theirs. Every
// node but the leader calls the quorum all the time, so those calls tell.
type Refusals struct {
	Logger *slog.Logger

	mu     sync.Mutex
	logged map[*kerr.Error]time.Time
}

// Watch returns a connection to the quorum whose refusals are logged.
func (r *Refusals) Watch(conn quorum.Conn, address string) quorum.Conn {
	return watchedConn{conn, r, address}
}

type watchedConn struct {
	quorum.Conn
	refusals *Refusals
	address  string
}

func (c watchedConn) Call(ctx context.Context, message []byte) ([]byte, error) {
	data, err := c.Conn.Call(ctx, message)
	// The quorum's own errors have no code. NOT_CONTROLLER is from a node that has no ACLs yet.
	for _, code := range [...]*kerr.Error{kerr.ClusterAuthorizationFailed, kerr.NotController} {
		if errors.Is(err, code) {
			c.refusals.note(code, c.address, err)
		}
	}
	return data, err
}

func (r *Refusals) note(code *kerr.Error, address string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.logged == nil {
		r.logged = map[*kerr.Error]time.Time{}
	}
	if time.Since(r.logged[code]) >= refusalQuiet {
		r.logged[code] = time.Now()
		r.Logger.Warn("a controller refuses this node; list the node's principal in super.users on every node", "controller", address, "err", err)
	}
}
