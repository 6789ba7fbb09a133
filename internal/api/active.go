package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxControllerWait bounds a request's own time-out, since it holds memory and its connection meanwhile.
	maxControllerWait = time.Minute
	// maxImageWait bounds how long a reply waits for this broker to learn of the change that it reports.
	maxImageWait = 5 * time.Second
)

// adminHandler answers a request on the active controller. If call.refusal is
// set, it must do nothing but give that error in the reply.
type adminHandler func(context.Context, *call, kmsg.Request) kmsg.Response

// admin adapts a handler that fills in a response, as plain does.
func admin[Req kmsg.Request, Resp kmsg.Response](handle func(context.Context, *call, Req, Resp)) adminHandler {
	return func(ctx context.Context, c *call, req kmsg.Request) kmsg.Response {
		typed, _ := req.(Req)
		resp, _ := req.ResponseKind().(Resp)
		handle(ctx, c, typed, resp)
		return resp
	}
}

// handleAdmin serves every endpoint that has an adminHandler.
func handleAdmin(ctx context.Context, c *call, req kmsg.Request) error {
	if c.refusal = c.vetStores(req); c.refusal != nil {
		c.respond(c.endpoint.admin(ctx, c, req))
	} else if c.listener.Controller {
		answer, _ := c.answerHere(ctx, req) // The response has the error too.
		c.respond(answer.Response)
	} else {
		c.respond(c.askController(ctx, req))
	}
	return nil
}

func withRequestTimeout(ctx context.Context, req kmsg.Request) (context.Context, context.CancelFunc) {
	var ms int32
	if timed, ok := req.(kmsg.TimeoutRequest); ok {
		ms = timed.Timeout()
	}
	return context.WithTimeout(ctx, min(timeout(ms), maxControllerWait))
}

// askController has the active controller answer, wherever that is.
func (c *call) askController(ctx context.Context, req kmsg.Request) kmsg.Response {
	asking, cancel := withRequestTimeout(ctx, req)
	defer cancel()
	origin := link.Origin{Who: c.who, ClientID: c.clientID, Own: c.own}
	answer, err := c.Link.Forward(asking, req, origin, func(ctx context.Context) (link.Answer, error) { return c.answerHere(ctx, req) })
	if err == nil && c.endpoint.enforced {
		err = c.awaitEnforcement(asking, answer.Version)
	}
	if err != nil {
		c.refusal, c.messageBytes = err, 0
		return c.endpoint.admin(ctx, c, req)
	}
	if !c.endpoint.unseen {
		ctx, cancel := context.WithTimeout(ctx, maxImageWait)
		defer cancel()
		_ = c.Replicas.Await(ctx, answer.Version) // The change is made all the same.
	}
	return answer.Response
}

func (c *call) awaitEnforcement(ctx context.Context, version uint64) error {
	if _, err := c.Feed.Await(ctx, func(image *metadata.Image) bool { return image.Version >= version }); err != nil {
		return kafkaerr.New(kerr.RequestTimedOut, "the controller has answered, but broker %d has not learned of the outcome: %w", c.nodeID, err)
	}
	return nil
}

// answerHere always gives a response, and also NOT_CONTROLLER if that is what the response says.
func (c *call) answerHere(ctx context.Context, req kmsg.Request) (link.Answer, error) {
	ctx, cancel := withRequestTimeout(ctx, req)
	defer cancel()
	c.refusal, c.messageBytes = c.tooEarly(), 0
	if leader, _ := c.Quorum.Leader(); !leader.Leading || c.Controller == nil {
		c.refusal = c.notController()
	}
	if c.refusal == nil && c.endpoint.needs != 0 {
		c.refusal = c.needCluster(c.endpoint.needs)
	}
	resp := c.answerRationed(ctx, req)
	answer := link.Answer{Response: resp, Version: c.Feed.Image().Version}
	if errors.Is(c.refusal, kerr.NotController) {
		return answer, c.refusal
	}
	return answer, nil
}

func (c *call) notController() error {
	return kafkaerr.New(kerr.NotController, "node %d is not the active controller", c.nodeID)
}

// act does an adminHandler's work, unless the call is refused.
func (c *call) act(work func() error) error {
	if c.refusal != nil {
		return c.refusal
	}
	err := work()
	if errors.Is(err, kerr.NotController) {
		c.refusal = err
	}
	return err
}

// run has this node's controller decide a request.
func run[R any](ctx context.Context, c *call, request controller.Decision[R]) (result R, err error) {
	err = c.act(func() (err error) {
		result, err = controller.Run(ctx, c.Controller, request)
		return err
	})
	return result, err
}

// decide is run for a request that has a number of items. If the decision
// cannot be committed, every item's result is failed(err).
func decide[R any](ctx context.Context, c *call, request controller.Decision[[]R], items int, failed func(error) R) []R {
	if c.ration != nil {
		request = &controller.Ration[R]{Request: request, Admit: c.ration.admit, Failed: failed}
	}
	results, err := run(ctx, c, request)
	if err != nil {
		results = make([]R, items)
		for i := range results {
			results[i] = failed(err)
		}
	}
	return results
}

// screen has decide see only the items that pass a check, and returns a result for every item.
func screen[T, R any](c *call, items []T, check func(T) error, failed func(error) R, decide func([]T) []R) []R {
	if c.unchecked() || c.refusal != nil {
		return decide(items)
	}
	var passed []T
	var places []int
	results := make([]R, len(items))
	for i, item := range items {
		if err := check(item); err != nil {
			results[i] = failed(err)
		} else {
			passed, places = append(passed, item), append(places, i)
		}
	}
	if len(passed) > 0 {
		for i, result := range decide(passed) {
			results[places[i]] = result
		}
	}
	return results
}

// itself is decide's failed for results that are plain errors.
func itself(err error) error { return err }

// decideWhole is run for a request that succeeds or fails as one.
func decideWhole(ctx context.Context, c *call, request controller.Decision[error]) error {
	verdict, err := run(ctx, c, request)
	if err != nil {
		return err
	}
	return verdict
}
