package packaging

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

var (
	metricName = regexp.MustCompile(`\b(?:klamm|process|go)_\w+`)
	// labelNames finds labels in a grouping, a matcher, an annotation and a legend.
	labelNames = regexp.MustCompile(`\bby \(([\w, ]+)\)|(\w+)=~?"|\$labels\.(\w+)|\{\{(\w+)\}\}`)
)

// queries returns every query of the alerts and the dashboard, followed by the text that shows its labels.
func queries(t *testing.T) (all []string) {
	t.Helper()
	type alerts struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	for _, rule := range decode[alerts](t, "monitoring/alerts.yaml")[0].Groups[0].Rules {
		all = append(all, rule.Expr+" "+rule.Annotations.Summary)
	}
	type dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Targets []struct {
				Expr   string
				Legend string `yaml:"legendFormat"`
			}
		}
	}
	board := decode[dashboard](t, "monitoring/dashboard.json")[0]
	for _, v := range board.Templating.List {
		all = append(all, v.Query)
	}
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			all = append(all, target.Expr+" "+target.Legend)
		}
	}
	return all
}

// exercise brings about the series that a node has only once there is something to count.
func exercise(t *testing.T, c *tn.Cluster) {
	t.Helper()
	c.Create("t", []int32{1, 2})
	n := c.AwaitISR("t", 1, 2)
	n.Write("t", 0, "a", "b")
	n.Client().Produce(tn.Produce("missing", 0, -1, tn.Batch("a")))
	// With one partition in the offsets topic, the group's coordinator is its leader.
	tn.Do[kmsg.Response](n.Client(), &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "queue"})
	c.AwaitISR("__consumer_offsets", 1, 2).JoinShareGroup("queue", "t")
	sharer := n.Dial().Sharer("queue", "member", n.Image().Topic("t").ID, 0)
	defer sharer.Hangup()
	tn.Eventually(t, "a delivery", func() bool { return strings.Contains(sharer.Take(), "0-1") })
}

// exported returns the labels of each series that some node has.
func exported(t *testing.T, c *tn.Cluster) map[string][]string {
	t.Helper()
	series := map[string][]string{}
	for _, n := range c.Nodes {
		families, err := n.Metrics().Gather()
		tn.Equal(t, "error", err, nil)
		for _, family := range families {
			var labels []string
			for _, pair := range family.GetMetric()[0].GetLabel() {
				labels = append(labels, pair.GetName())
			}
			if name := family.GetName(); family.GetType() == dto.MetricType_HISTOGRAM {
				series[name+"_count"], series[name+"_sum"], series[name+"_bucket"] = labels, labels, append(labels, "le")
			} else {
				series[name] = labels
			}
		}
	}
	return series
}

func TestAlertsAndDashboardAskOnlyForWhatNodesExport(t *testing.T) {
	var series map[string][]string
	tn.RunCluster(t, 2, func(t *testing.T, c *tn.Cluster) {
		exercise(t, c)
		series = exported(t, c)
	}, tn.Secured("klamm.http.listener=:9080", "klamm.audit.topic=audit", "klamm.tier.url=file:///tier", "offsets.topic.num.partitions=1")...)

	checked := 0
	for _, query := range queries(t) {
		known := []string{"job", "instance"} // Prometheus adds these.
		for _, name := range metricName.FindAllString(query, -1) {
			labels, ok := series[name]
			if !ok {
				t.Errorf("no node exports %s, in: %s", name, query)
			}
			known = append(known, labels...)
			checked++
		}
		for _, match := range labelNames.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(strings.Join(match[1:], ""), ", ") {
				if !slices.Contains(known, label) {
					t.Errorf("no series has the label %s, in: %s", label, query)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no query was found")
	}
}
