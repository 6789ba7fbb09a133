package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/wire"
)

// QuorumConn returns a connection for the quorum's own messages to one controller.
func QuorumConn(dial Dial, address string) quorum.Conn {
	return quorumConn{wire.NewClient(wire.ClientConfig{Dial: dial, Address: address, ClientID: clientID})}
}

type quorumConn struct{ *wire.Client }

func (c quorumConn) Call(ctx context.Context, message []byte) ([]byte, error) {
	req := &QuorumRequest{data: message}
	resp, err := do[*PrivateResponse](ctx, c.Client, req)
	if errors.Is(err, wire.ErrStale) {
		// Only dialing tells whether the peer is gone.
		resp, err = do[*PrivateResponse](ctx, c.Client, req)
	}
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w; the node is stopping, or this is not a controller listener", err)
	}
	if err != nil {
		return nil, err
	}
	return resp.data, decodeError(&resp.tags, resp.code)
}

// ServeQuorum answers a QuorumConn. It may wait for seconds.
func ServeQuorum(ctx context.Context, q *quorum.Quorum, req *QuorumRequest, resp *PrivateResponse) {
	data, err := q.Serve(ctx, req.data)
	resp.data, resp.code = data, encodeError(&resp.tags, err)
}

// QuorumRequest carries a message between members of the quorum.
type QuorumRequest struct {
	private
	data []byte
}

// Key implements kmsg.Request.
func (*QuorumRequest) Key() int16 { return QuorumKey.Int16() }

// ResponseKind implements kmsg.Request.
func (r *QuorumRequest) ResponseKind() kmsg.Response { return &PrivateResponse{request: r} }

// AppendTo implements kmsg.Request.
func (r *QuorumRequest) AppendTo(dst []byte) []byte {
	return append(kbin.AppendCompactBytes(dst, r.data), 0)
}

// ReadFrom implements kmsg.Request. It copies, since the quorum may keep the bytes or wait long.
func (r *QuorumRequest) ReadFrom(src []byte) error {
	in := kbin.Reader{Src: src}
	r.data = bytes.Clone(in.CompactBytes())
	kmsg.SkipTags(&in)
	return in.Complete()
}
