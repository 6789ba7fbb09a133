package admin

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Lacks reports whether the cluster is known not to have a request.
func (c *Cluster) Lacks(ctx context.Context, key kmsg.Key) bool {
	resp, err := APIVersions(ctx, c.contact)
	return err == nil && !slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() })
}

// APIVersions asks one broker for its requests and features.
func APIVersions(ctx context.Context, broker kmsg.Requestor) (*kmsg.ApiVersionsResponse, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "klamm", "cli"
	return req.RequestWith(ctx, broker)
}
