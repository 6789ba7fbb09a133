package groups_test

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web/webtest"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestQueues(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.Start)
	f.place(t, "mailer", true, "orders", 4, 9)
	f.place(t, "billing", false, "orders", 1)

	t.Run("settings", func(t *testing.T) {
		b := f.Browser(t)
		b.Get("/queues/mailer").OK().Has("Backlog 7", "At most 5, each with a lock of 30s", "Back-off None", "Dead-letter topic None", "Order by key Off")
		f.fill(t, "dlq.orders", 1)
		resp, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "mailer",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
				{Name: "klamm.share.backoff.ms", Value: new("1500")}, {Name: "klamm.share.order.by.key", Value: new("true")},
				{Name: admin.DeadLetterTopicKey, Value: new("dlq.orders")},
			},
		}}}).RequestWith(t.Context(), f.Client)
		must(t, err)
		testnode.Code(t, "changing the settings", resp.Resources[0].ErrorCode, nil)
		page := b.Get("/queues/mailer").Has("1.5s, doubling up to 5m0s", "Order by key On", "cannot write dead letters", "the topic takes none")
		page.Follow("Settings").Has("klamm.share.backoff.ms 1500 this queue", "share.delivery.count.limit 5 the broker").Lacks("consumer.session")
		if to := page.Follow("dlq.orders").URL.Path; to != "/topics/dlq.orders" {
			t.Errorf("the dead-letter topic links to %s", to)
		}
	})

	t.Run("each section changes only its own", func(t *testing.T) {
		b := f.Browser(t)
		for from, to := range map[string]string{"/groups/mailer": "/queues/mailer", "/queues/billing": "/groups/billing"} {
			b.Get(from + "/reset?to=start").Is(http.StatusNotFound).Has("It is listed under")
			if got := b.Get(from).OK().URL.Path; got != to {
				t.Errorf("%s leads to %s, want %s", from, got, to)
			}
		}
	})

	t.Run("reset and members", func(t *testing.T) {
		b := f.Browser(t)
		b.Get("/queues/mailer").Follow("Reset offsets").Submit("Preview", "to", "shift", "value", "-2").
			Has("orders 0 4 2 6 8", "even those that were accepted").Submit("Apply reset").OK().Has("orders 0 2 10 8", "orders 1 7 10 3")
		f.join(t, kgo.ShareGroup("mailer"))
		page := b.Get("/queues").Has("mailer Stable 1 11").Follow("mailer")
		page.Follow("Members 1").Has("<b>worker</b>", "orders 0–1")
		page.Submit("Delete").Is(http.StatusBadRequest).Has("The queue cannot be deleted while it has members")
	})
}
