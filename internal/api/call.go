package api

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// call is one request being answered.
type call struct {
	*Server
	endpoint *endpoint
	listener *wire.Listener
	// frame is valid until the handler returns.
	frame *wire.Request
	reply *wire.Reply
	began time.Time
	// who is the client, also of a request that a broker has forwarded.
	who *auth.Identity
	// clientID is who's. It is set only if the request may lead to one that the active controller answers.
	clientID string
	// caller is set if the endpoint is fromMember.
	caller coordinator.Caller
	// weight estimates the memory that answering takes.
	weight int64
	// messageBytes counts the error messages in the reply.
	messageBytes int
	// audited is the request, if its response is to be recorded as a change.
	audited kmsg.Request
	// refusal is why nothing of the request is carried out, such as that this is not the active controller.
	refusal error
	// forwarded is set if the request came in an envelope.
	forwarded bool
	// meter and ration are nil unless a quota applies.
	meter  *meter
	ration *ration
	// own is set if the request is the node's and not its client's, and so needs no permission.
	own bool
}

// nested returns a call for a request that is answered on the way to this one's reply.
func (c *call) nested(e *endpoint) *call {
	return &call{Server: c.Server, endpoint: e, listener: c.listener, frame: c.frame, who: c.who, clientID: c.clientID, began: c.began}
}

// heavy reports whether the request holds part of the budget until its handler returns.
func (c *call) heavy() bool { return c.weight > lightBytes }

func (c *call) memory() *semaphore.Weighted {
	if c.listener.Controller {
		return c.controllerBudget
	}
	return c.budget
}

// decode first takes the request's part of the budget, which releaseBudget gives back.
func (c *call) decode(ctx context.Context, version int16, frame []byte) (kmsg.Request, error) {
	req := c.endpoint.newRequest(version)
	return req, c.decodeInto(ctx, req, frame)
}

func (c *call) decodeInto(ctx context.Context, req kmsg.Request, frame []byte) error {
	body, weight, err := c.endpoint.weigh(frame, req)
	if err == nil && weight > lightBytes {
		err = c.memory().Acquire(ctx, weight)
	}
	if err != nil {
		return err
	}
	if c.weight = weight; c.endpoint.admin != nil && !c.listener.Controller {
		// Forwarding encodes the request again, with any unknown tagged fields, which point into these bytes.
		body = bytes.Clone(body)
	}
	if !c.forwarded && (c.endpoint.admin != nil || c.endpoint.key == kmsg.Metadata) {
		c.clientID = string(c.frame.ClientID)
	}
	if c.endpoint.fromMember {
		body, c.caller = bytes.Clone(body), callerOf(c.frame)
	}
	if err := req.ReadFrom(body); err != nil {
		return fmt.Errorf("%s version %d is malformed: %w", c.endpoint.name, req.GetVersion(), err)
	}
	return nil
}

func (c *call) releaseBudget() {
	if c.heavy() {
		c.memory().Release(c.weight)
	}
}

// weigh returns the request's body and the memory that answering it may take.
func (e *endpoint) weigh(frame []byte, req kmsg.Request) (body []byte, weight int64, err error) {
	w := walker{rest: frame, version: req.GetVersion(), flexible: req.IsFlexible()}
	w.tags() // The header's.
	body = w.rest
	if w.fields(e.layout); w.err != nil {
		return nil, 0, fmt.Errorf("%s version %d is refused: %w", e.name, req.GetVersion(), w.err)
	}
	return body[:len(body)-len(w.rest)], w.weight(), nil
}

// respond completes the reply with resp.
func (c *call) respond(resp kmsg.Response) {
	if c.audited != nil {
		c.auditChanges(c.audited, resp)
	}
	// A client must parse ApiVersions before it knows what we speak, so its header never has tags.
	if resp.IsFlexible() && c.endpoint.key != kmsg.ApiVersions {
		c.reply.Bytes = append(c.reply.Bytes, 0)
	}
	if c.meter == nil {
		c.reply.Bytes = resp.AppendTo(c.reply.Bytes)
	} else {
		c.appendMetered(resp)
	}
	c.answered()
}

func (c *call) answered() { c.endpoint.seconds.Observe(time.Since(c.began).Seconds()) }

// image is the broker's, which its replicas have caught up with, except on a controller listener.
func (c *call) image() *metadata.Image {
	if c.listener.Controller {
		return c.Feed.Image()
	}
	return c.Replicas.Image()
}

// partition looks a partition up by name.
func (c *call) partition(topic string, index int32) (*replica.Partition, error) {
	return c.Replicas.Partition(replica.Key{Topic: topic, Partition: index})
}
