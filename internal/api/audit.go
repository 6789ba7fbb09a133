package api

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// note records that a request changed a resource, or with a code failed to.
type note func(resource string, code int16, format string, args ...any)

// changeLister says what a request and its response amount to. It leaves secrets out.
type changeLister func(kmsg.Request, kmsg.Response, note)

func lists[Req kmsg.Request, Resp kmsg.Response](list func(Req, Resp, note)) changeLister {
	return func(req kmsg.Request, resp kmsg.Response, n note) {
		typedReq, _ := req.(Req)
		typedResp, _ := resp.(Resp)
		list(typedReq, typedResp, n)
	}
}

// handleAudited serves a request that may change something. The node that the
// client called records it, since only that one knows what the client was told.
func handleAudited(ctx context.Context, c *call, req kmsg.Request) error {
	// A coordinator's markers are no admin change. Only they carry tags.
	if markers, ok := req.(*kmsg.WriteTxnMarkersRequest); ok && markers.UnknownTags.Len() > 0 && c.seesCluster(kmsg.ACLOperationClusterAction) {
		return c.endpoint.handle(ctx, c, req)
	}
	c.audited = req
	err := c.Audit.Admits(c.who.Principal)
	switch {
	case err == nil:
		return c.endpoint.handle(ctx, c, req)
	case c.endpoint.admin == nil:
		return err
	}
	c.refusal = kafkaerr.New(kerr.PolicyViolation, "%w", err)
	c.respond(c.endpoint.admin(ctx, c, req))
	return nil
}

func (c *call) auditChanges(req kmsg.Request, resp kmsg.Response) {
	if !c.Audit.Records(audit.Change) {
		return
	}
	c.endpoint.changes(req, resp, func(resource string, code int16, format string, args ...any) {
		e := audit.By(audit.Change, c.who)
		e.Request, e.Resource, e.Detail = c.endpoint.name, resource, fmt.Sprintf(format, args...)
		if code != 0 {
			e.Error = kerr.TypedErrorForCode(code).Message
		}
		c.Audit.Record(e)
	})
}

func (c *call) auditDenial(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) {
	if c.Audit.Records(audit.Denial) {
		e := audit.By(audit.Denial, c.who)
		e.Request, e.Operation, e.Resource = c.endpoint.name, op.String(), audit.Resource(kind, name)
		c.Audit.Record(e)
	}
}
