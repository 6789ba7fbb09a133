package link

import (
	"context"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

// Answer is the active controller's response to a client's request.
type Answer struct {
	Response kmsg.Response
	// Version is one of the metadata that has whatever the request changed.
	Version uint64
}

// Forward has the active controller answer a client's request. While that is
// this node, it calls local, which fails with NOT_CONTROLLER if it no longer is.
func (l *Link) Forward(ctx context.Context, req kmsg.Request, local func(context.Context) (Answer, error)) (Answer, error) {
	return route[Answer]{
		lane: l.forwards, local: local,
		remote: func(ctx context.Context, client *wire.Client) (Answer, error) {
			const sizeBytes = 4
			frame := kmsg.NewRequestFormatter().AppendRequest(nil, req, 0)
			resp, err := do[*kmsg.EnvelopeResponse](ctx, client, &kmsg.EnvelopeRequest{RequestData: frame[sizeBytes:]})
			if err != nil {
				return Answer{}, err
			}
			return decodeAnswer(req, resp)
		},
	}.call(ctx, l)
}

// Enclosed is a forwarded request.
type Enclosed struct {
	Key, Version int16
	// Body follows the client id, and points into the envelope.
	Body []byte
}

// ServeEnvelope answers Forward with what serve makes of the enclosed request,
// and returns the error that it put in resp.
func ServeEnvelope(req *kmsg.EnvelopeRequest, resp *kmsg.EnvelopeResponse, serve func(Enclosed) (Answer, error)) error {
	in := kbin.Reader{Src: req.RequestData}
	enclosed := Enclosed{Key: in.Int16(), Version: in.Int16()}
	correlationID, _ := in.Int32(), in.NullableString()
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
	if err := decodeError(&envelope.UnknownTags, envelope.ErrorCode); err != nil {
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
