package api

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

// fixedFeatures are those of Kafka that always have one level here.
var fixedFeatures = []feature{
	// Consoles take the broker's release from this level, which is that of Kafka 4.3.
	{"metadata.version", 30},
	// Tools take this to mean that the consumer protocol (KIP-848) is served.
	{"group.version", 1},
	// And this, that streams groups (KIP-1071) are.
	{"streams.version", 1},
	// And this, that share groups (KIP-932) are.
	{"share.version", 1},
	// On seeing this, clients raise their epoch with each transaction (KIP-890).
	{"transaction.version", 2},
}

type feature struct {
	name  string
	level int16
}

var apiVersionsLayout = layout{text().from(3), text().from(3), text().from(5), fixed(4).from(5)}

func handleAPIVersions(_ context.Context, c *call, req *kmsg.ApiVersionsRequest, resp *kmsg.ApiVersionsResponse) {
	if resp.ErrorCode = c.code(c.checkGreeting(req)); resp.ErrorCode != 0 {
		return
	}
	for _, e := range c.endpoints {
		if c.serves(e, c.listener) {
			resp.ApiKeys = append(resp.ApiKeys, e.advertised())
		}
	}
	image := c.image()
	resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{
		{Name: metadata.LevelFeature, MinVersion: int16(metadata.LevelSingleBroker), MaxVersion: int16(metadata.MaxLevel)},
	}
	for _, f := range fixedFeatures {
		resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.name, MinVersion: f.level, MaxVersion: f.level})
	}
	if image.ClusterID == "" {
		return // A controller answers before it has the metadata.
	}
	for _, f := range append([]feature{{metadata.LevelFeature, int16(image.Level)}}, fixedFeatures...) {
		resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.name, MinVersionLevel: f.level, MaxVersionLevel: f.level})
	}
	resp.FinalizedFeaturesEpoch = int64(image.Version)
}

func (c *call) checkGreeting(req *kmsg.ApiVersionsRequest) error {
	switch {
	case req.Version >= 3 && (!isSoftwareLabel(req.ClientSoftwareName) || !isSoftwareLabel(req.ClientSoftwareVersion)):
		return kerr.InvalidRequest
	case req.Version < 5:
	case (req.ClusterID == nil) != (req.NodeID == -1):
		return kerr.InvalidRequest
	case req.ClusterID != nil && (*req.ClusterID != c.image().ClusterID || req.NodeID != c.nodeID):
		return kerr.RebootstrapRequired // The address now belongs to another node than the client means.
	}
	return nil
}

// isSoftwareLabel accepts letters and digits, with dots and dashes between them.
func isSoftwareLabel(s string) bool {
	return s != "" && strings.Trim(s, ".-") == s && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '-'
	})
}

// unsupportedAPIVersions tells a client that is newer than we are, in version 0, which version to try.
func (c *call) unsupportedAPIVersions() *kmsg.ApiVersionsResponse {
	return &kmsg.ApiVersionsResponse{
		ErrorCode: c.code(kerr.UnsupportedVersion),
		ApiKeys:   []kmsg.ApiVersionsResponseApiKey{c.endpoint.advertised()},
	}
}

func (e *endpoint) advertised() kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: e.key.Int16(), MinVersion: e.minVersion, MaxVersion: e.maxVersion}
}
