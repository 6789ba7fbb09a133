package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

var (
	describeClientQuotasLayout = layout{structs(text(), fixed(1), text()), fixed(1)}
	alterClientQuotasLayout    = layout{structs(structs(text(), text()), structs(text(), fixed(9))), fixed(1)}
)

func handleDescribeClientQuotas(_ context.Context, c *call, req *kmsg.DescribeClientQuotasRequest, resp *kmsg.DescribeClientQuotasResponse) {
	err := c.needCluster(kmsg.ACLOperationDescribeConfigs)
	if err == nil {
		err = checkQuotaFilter(req.Components)
	}
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // Null is for errors.
	for entity, values := range c.image().Quotas.All() {
		if !matchesQuotaFilter(&entity, req) {
			continue
		}
		var out kmsg.DescribeClientQuotasResponseEntry
		for _, p := range entity.Parts() {
			out.Entity = append(out.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: p.Type, Name: p.Name})
		}
		for kind, value := range values.All() {
			out.Values = append(out.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: kind.String(), Value: value})
		}
		resp.Entries = append(resp.Entries, out)
	}
}

// checkQuotaFilter also respells an address as the image has it.
func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	var seen metadata.QuotaEntity
	for _, c := range components {
		part := seen.Part(c.EntityType)
		switch {
		case c.EntityType == "":
			return kafkaerr.New(kerr.InvalidRequest, "the filter has an empty entity type")
		case part == nil:
			return kafkaerr.New(kerr.UnsupportedVersion, "the entity type %q is not user, client-id or ip", c.EntityType)
		case part.Set:
			return kafkaerr.New(kerr.InvalidRequest, "the filter has more than one %s", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return kafkaerr.New(kerr.InvalidRequest, "there is no match type %d", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return kafkaerr.New(kerr.InvalidRequest, "an exact match needs a name, and other matches take none")
		}
		if part.Set = true; part == &seen.IP && c.Match != nil {
			*c.Match, _ = metadata.QuotaAddress(*c.Match) // What is no address matches nothing.
		}
	}
	if seen.IP.Set && len(components) > 1 {
		return kafkaerr.New(kerr.InvalidRequest, "a filter cannot have an ip beside a user or a client-id")
	}
	return nil
}

func matchesQuotaFilter(entity *metadata.QuotaEntity, req *kmsg.DescribeClientQuotasRequest) bool {
	for _, c := range req.Components {
		part := entity.Part(c.EntityType)
		isDefault := part.Name == ""
		if !part.Set || c.MatchType == kmsg.QuotasMatchTypeDefault && !isDefault || c.Match != nil && (isDefault || *c.Match != part.Name) {
			return false
		}
	}
	return !req.Strict || len(entity.Parts()) == len(req.Components)
}

func handleAlterClientQuotas(ctx context.Context, c *call, req *kmsg.AlterClientQuotasRequest, resp *kmsg.AlterClientQuotasResponse) {
	alter := controller.AlterQuotas{ValidateOnly: req.ValidateOnly}
	for _, entry := range req.Entries {
		var change controller.QuotaChange
		var out kmsg.AlterClientQuotasResponseEntry
		for _, p := range entry.Entity {
			change.Entity = append(change.Entity, metadata.QuotaPart{Type: p.Type, Name: p.Name})
			out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: p.Type, Name: p.Name})
		}
		for _, op := range entry.Ops {
			change.Ops = append(change.Ops, controller.QuotaOp{Key: op.Key, Value: op.Value, Remove: op.Remove})
		}
		alter.Changes, resp.Entries = append(alter.Changes, change), append(resp.Entries, out)
	}
	var results []error
	err := c.act(func() error { return c.needCluster(kmsg.ACLOperationAlterConfigs) })
	if err == nil {
		results, err = run(ctx, c, alter)
	}
	for i := range resp.Entries {
		out, verdict := &resp.Entries[i], err
		if err == nil {
			verdict = results[i]
		}
		out.ErrorCode, out.ErrorMessage = c.explain(verdict)
	}
}
