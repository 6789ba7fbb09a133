package replica

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

var topicLabel, partitionLabel = "topic", "partition"

// labelPairs makes the labels of partitions' series. A scrape holds all its series
// at once, so it makes one pair for each topic and for each index, and they share those.
type labelPairs struct {
	topic   *dto.LabelPair
	indexes []*dto.LabelPair
}

// of returns a partition's labels, in order of name.
func (l *labelPairs) of(p *Partition) []*dto.LabelPair {
	if l.topic.GetValue() != p.id.Topic {
		l.topic = &dto.LabelPair{Name: &topicLabel, Value: &p.id.Topic}
	}
	for i := len(l.indexes); i <= int(p.id.Partition); i++ {
		l.indexes = append(l.indexes, &dto.LabelPair{Name: &partitionLabel, Value: new(strconv.Itoa(i))})
	}
	return []*dto.LabelPair{l.indexes[p.id.Partition], l.topic}
}

// partitionGauge is a constant gauge that takes its labels ready made.
type partitionGauge struct {
	desc   *prometheus.Desc
	labels []*dto.LabelPair
	value  float64
	gauge  dto.Gauge
}

func (g *partitionGauge) Desc() *prometheus.Desc { return g.desc }

func (g *partitionGauge) Write(out *dto.Metric) error {
	g.gauge.Value = &g.value
	out.Label, out.Gauge = g.labels, &g.gauge
	return nil
}
