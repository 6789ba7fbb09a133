package link

import (
	"context"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/wire"
)

// Bind has a broker take who for the caller on the client's connection, for good.
// After an error the connection may still have this node's rights, and must be closed.
func Bind(ctx context.Context, client *wire.Client, who auth.Identity) error {
	resp, err := do[*PrivateResponse](ctx, client, &BindRequest{Who: who})
	if err != nil {
		return err
	}
	return decodeError(&resp.tags, resp.code)
}

// BindRequest hands a connection over to a user whom its sender has authenticated.
type BindRequest struct {
	private
	// Who travels without its TokenID.
	Who auth.Identity
}

// Key implements kmsg.Request.
func (*BindRequest) Key() int16 { return BindKey.Int16() }

// ResponseKind implements kmsg.Request.
func (r *BindRequest) ResponseKind() kmsg.Response { return &PrivateResponse{request: r} }

// AppendTo implements kmsg.Request.
func (r *BindRequest) AppendTo(dst []byte) []byte {
	const noTags = 0
	dst = kbin.AppendCompactString(dst, string(r.Who.Principal))
	dst = kbin.AppendCompactBytes(dst, r.Who.Addr.AsSlice())
	dst = kbin.AppendCompactString(dst, r.Who.Listener)
	return append(kbin.AppendCompactString(dst, r.Who.Mechanism), noTags)
}

// ReadFrom implements kmsg.Request.
func (r *BindRequest) ReadFrom(src []byte) error {
	in := kbin.Reader{Src: src}
	principal := auth.Principal(in.CompactString())
	addr, _ := netip.AddrFromSlice(in.CompactBytes()) // As in an envelope, a caller need not have one.
	r.Who = auth.Identity{Principal: principal, Addr: addr.Unmap(), Listener: in.CompactString(), Mechanism: in.CompactString()}
	kmsg.SkipTags(&in)
	return in.Complete()
}
