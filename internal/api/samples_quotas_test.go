package api_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// alterQuota sets a quota, or removes it if value is 0. A part of the entity is type=name, or a type alone for its default.
func alterQuota(key string, value float64, entity ...string) *kmsg.AlterClientQuotasRequest {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value, Remove: value == 0}}}
	for _, spelled := range entity {
		part := kmsg.AlterClientQuotasRequestEntryEntity{Type: spelled}
		if kind, name, named := strings.Cut(spelled, "="); named {
			part.Type, part.Name = kind, &name
		}
		entry.Entity = append(entry.Entity, part)
	}
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}
}

func setQuota(n *tn.Node, key string, value float64, entity ...string) {
	n.TB.Helper()
	c := n.Dial()
	defer c.Hangup()
	tn.Code(n.TB, "setting "+key, tn.Do[*kmsg.AlterClientQuotasResponse](c, alterQuota(key, value, entity...)).Entries[0].ErrorCode, nil)
}

func quotaSamples() []sample {
	describe := sampleOf(
		&kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: new("u")}}},
		func(t *testing.T, r *kmsg.DescribeClientQuotasResponse) {
			tn.Code(t, "describing", r.ErrorCode, nil)
			tn.Equal(t, "quota", r.Entries[0].Values[0].Value, 1000)
		})
	describe.prepare = func(n *tn.Node) { setQuota(n, "producer_byte_rate", 1000, "user=u") }
	return []sample{describe, sampleOf(alterQuota("producer_byte_rate", 1000, "user=u", "client-id"), func(t *testing.T, r *kmsg.AlterClientQuotasResponse) {
		tn.Code(t, "altering", r.Entries[0].ErrorCode, nil)
		tn.Equal(t, "parts of the entity", len(r.Entries[0].Entity), 2)
	})}
}
