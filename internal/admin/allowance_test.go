package admin_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestAFetchDecodesOnlyPartOfAReplyThatExpands(t *testing.T) {
	n := tn.StartOnLoopback(t, "klamm.durability=replicated")
	id := n.Create("t", 1)
	batch := tn.BatchWith(record.BuildOptions{Codec: record.Zstd}, strings.Repeat("x", 9<<20))
	for range 5 {
		tn.Code(t, "producing", n.Client().Produce(tn.Produce("t", 0, -1, batch)).ErrorCode, nil)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Addresses()[0].Advertised))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	topics, err := admin.Layout(t.Context(), client, "t")
	tn.Equal(t, "the error", err, nil)
	offset := int64(0)
	for _, want := range []int{2, 2, 1} {
		records, next, err := admin.New(client, admin.Options{}).FetchOnce(t.Context(), topics[0].Partitions[0].Leader, id, admin.TopicPartition{Topic: "t"}, offset, false)
		tn.Equal(t, "the error", err, nil)
		tn.Equal(t, "records", len(records), want)
		tn.Equal(t, "the next offset", next, offset+int64(want))
		offset = next
	}
}
