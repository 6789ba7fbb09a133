package link

import (
	"context"
	"errors"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

// Answer is the active controller's response to a client's request.
type Answer struct {
	Response kmsg.Response
	// Version is one of the metadata that has whatever the request changed.
	Version uint64
}

// Origin is whose request a broker forwards.
type Origin struct {
	// Who is nil if an envelope names nobody, which leaves its sender to answer for it.
	Who      *auth.Identity
	ClientID string
	// Own is set if the broker asks for itself, and the client only gave the occasion.
	Own bool
}

// Forward has the active controller answer a client's request. While that is
// this node, it calls local, which fails with NOT_CONTROLLER if it no longer is.
func (l *Link) Forward(ctx context.Context, req kmsg.Request, from Origin, local func(context.Context) (Answer, error)) (Answer, error) {
	return route[Answer]{
		lane: l.forwards, local: local,
		remote: func(ctx context.Context, client *wire.Client) (Answer, error) {
			resp, err := do[*kmsg.EnvelopeResponse](ctx, client, enclose(req, from))
			if err != nil {
				return Answer{}, err
			}
			return decodeAnswer(req, resp)
		},
	}.call(ctx, l)
}

func enclose(req kmsg.Request, from Origin) *kmsg.EnvelopeRequest {
	const sizeBytes = 4
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(from.ClientID)).AppendRequest(nil, req, 0)
	envelope := &kmsg.EnvelopeRequest{RequestData: frame[sizeBytes:]}
	if who := from.Who; who != nil {
		envelope.RequestPrincipal, envelope.ClientHostAddress = []byte(who.Principal), who.Addr.AsSlice()
		envelope.UnknownTags.Set(listenerTag, []byte(who.Listener))
		envelope.UnknownTags.Set(mechanismTag, []byte(who.Mechanism))
		envelope.UnknownTags.Set(tokenIDTag, []byte(who.TokenID))
	}
	if from.Own {
		setNumber(&envelope.UnknownTags, ownTag, 1)
	}
	return envelope
}

func originOf(envelope *kmsg.EnvelopeRequest, clientID *string) Origin {
	tags := &envelope.UnknownTags
	from := Origin{Own: number(tags, ownTag) != 0}
	if clientID != nil {
		from.ClientID = *clientID
	}
	if len(envelope.RequestPrincipal) > 0 {
		addr, _ := netip.AddrFromSlice(envelope.ClientHostAddress) // A client need not have one.
		from.Who = &auth.Identity{
			Principal: auth.Principal(envelope.RequestPrincipal), Addr: addr.Unmap(),
			Listener: string(tag(tags, listenerTag)), Mechanism: string(tag(tags, mechanismTag)), TokenID: string(tag(tags, tokenIDTag)),
		}
	}
	return from
}

// Enclosed is a forwarded request.
type Enclosed struct {
	Origin
	Key, Version int16
	// Body follows the client id, and points into the envelope.
	Body []byte
}

// ServeEnvelope answers Forward with what serve makes of the enclosed request,
// and returns the error that it put in resp.
func ServeEnvelope(req *kmsg.EnvelopeRequest, resp *kmsg.EnvelopeResponse, serve func(Enclosed) (Answer, error)) error {
	in := kbin.Reader{Src: req.RequestData}
	enclosed := Enclosed{Key: in.Int16(), Version: in.Int16()}
	correlationID := in.Int32()
	enclosed.Origin = originOf(req, in.NullableString())
	answer, err := Answer{}, kafkaerr.New(kerr.InvalidRequest, "the envelope holds no request header")
	if enclosed.Body = in.Src; in.Ok() {
		answer, err = serve(enclosed)
	}
	if resp.ErrorCode = encodeError(&resp.UnknownTags, err); err != nil {
		return err
	}
	header := kbin.AppendInt32(nil, correlationID)
	if answer.Response.IsFlexible() {
		header = append(header, 0)
	}
	resp.ResponseData = answer.Response.AppendTo(header)
	setNumber(&resp.UnknownTags, versionTag, int64(answer.Version))
	return nil
}

func decodeAnswer(req kmsg.Request, envelope *kmsg.EnvelopeResponse) (Answer, error) {
	if err := decodeError(&envelope.UnknownTags, envelope.ErrorCode); errors.Is(err, kerr.ClusterAuthorizationFailed) {
		// The client must not think that it is the one who lacks a permission.
		return Answer{}, kafkaerr.New(kerr.UnknownServerError, "the controller refuses this broker: list its principal in super.users")
	} else if err != nil {
		return Answer{}, err
	}
	resp, in := req.ResponseKind(), kbin.Reader{Src: envelope.ResponseData}
	if in.Int32(); resp.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	if err := resp.ReadFrom(in.Src); err != nil {
		return Answer{}, kafkaerr.New(kerr.UnknownServerError, "the controller's response is malformed: %w", err)
	}
	return Answer{Response: resp, Version: uint64(number(&envelope.UnknownTags, versionTag))}, nil
}
