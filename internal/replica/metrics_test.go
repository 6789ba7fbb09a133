package replica_test

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestAScrapeLabelsEachPartitionAndAllocatesLittleForIt(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const topics, each = 10, 100
		for i := range topics {
			n.Create(fmt.Sprint("t", i), each)
		}
		n.Write("t3", 42, "a")
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(n.Replicas())
		families, err := registry.Gather()
		tn.Equal(t, "the error", err, nil)
		var written []string
		for _, family := range families {
			for _, m := range family.GetMetric() {
				if family.GetName() == "klamm_log_high_watermark" && m.GetGauge().GetValue() == 1 {
					for _, label := range m.GetLabel() {
						written = append(written, label.GetName()+"="+label.GetValue())
					}
				}
			}
		}
		tn.Equal(t, "the labels of the written partition", written, []string{"partition=42", "topic=t3"})

		allocations := testing.AllocsPerRun(3, func() { n.Replicas().Collect(make(chan prometheus.Metric, 4*topics*each)) })
		if perPartition := int(allocations) / (topics * each); perPartition > 4 {
			t.Errorf("%d allocations for each partition, want one for its labels and one for each of 3 series", perPartition)
		}
	})
}
