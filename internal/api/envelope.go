package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

var envelopeLayout = layout{blob(), blob(), blob()}

func handleEnvelope(ctx context.Context, c *call, req *kmsg.EnvelopeRequest, resp *kmsg.EnvelopeResponse) {
	c.code(link.ServeEnvelope(req, resp, func(enclosed link.Enclosed) (link.Answer, error) { return c.answerEnclosed(ctx, enclosed) }))
}

// answerEnclosed believes the envelope about its client, so whoever has CLUSTER_ACTION can speak for anyone.
func (c *call) answerEnclosed(ctx context.Context, enclosed link.Enclosed) (link.Answer, error) {
	e := c.endpointFor(enclosed.Key)
	switch {
	case e == nil || e.admin == nil:
		return link.Answer{}, kafkaerr.New(kerr.InvalidRequest, "API key %d cannot be forwarded", enclosed.Key)
	case !e.hasVersion(enclosed.Version):
		return link.Answer{}, kafkaerr.New(kerr.UnsupportedVersion, "the controller does not serve version %d of %s", enclosed.Version, e.name)
	}
	inner := c.nested(e)
	inner.forwarded, inner.clientID, inner.own = true, enclosed.ClientID, enclosed.Own
	if enclosed.Who != nil {
		inner.who = enclosed.Who
	}
	defer inner.releaseBudget()
	req, err := inner.decode(ctx, enclosed.Version, enclosed.Body)
	switch {
	case ctx.Err() != nil:
		return link.Answer{}, c.notController() // The node is stopping.
	case err != nil:
		return link.Answer{}, kafkaerr.New(kerr.InvalidRequest, "%w", err)
	}
	ctx, stop := c.frame.Watch(ctx)
	defer stop()
	answer, err := inner.answerHere(ctx, req)
	if ctx.Err() != nil {
		err = c.notController() // If anyone still waits, the next controller can do better than a time-out.
	}
	return answer, err
}
