package config

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

func TestGroupOverridesAreHeldWithinTheNodesLimits(t *testing.T) {
	s := resolve(t, Dynamic{Cluster: overrides("group.consumer.assignment.interval.ms=20")})
	equal(t, "defaults", *s.Group(nil), Group{45 * time.Second, 5 * time.Second, 20 * time.Millisecond, StreamsGroup{45 * time.Second, 5 * time.Second, time.Second, 3 * time.Second, 0}, s.Group(nil).Share})
	equal(t, "allocations", testing.AllocsPerRun(10, func() { s.Group(nil) }), 0)
	stored := overrides("consumer.session.timeout.ms=999999", "consumer.heartbeat.interval.ms=soon", "consumer.assignment.interval.ms=0")
	equal(t, "overridden", *s.Group(stored), Group{time.Minute, 5 * time.Second, 0, StreamsGroup{45 * time.Second, 5 * time.Second, time.Second, 3 * time.Second, 0}, s.Group(nil).Share})
}

func TestGroupOverridesAreChecked(t *testing.T) {
	s := resolve(t, Dynamic{}, "group.consumer.max.heartbeat.interval.ms=50000")
	for setting, want := range map[string]string{
		"consumer.session.timeout.ms=60000":            "",
		"share.auto.offset.reset=by_duration:P1DT0.5S": "",
		"share.delivery.count.limit=10":                "",
		"consumer.session.timeout.ms=100":              "below group.consumer.min.session.timeout.ms",
		"consumer.assignment.interval.ms=15001":        "above group.consumer.max.assignment.interval.ms",
		"consumer.heartbeat.interval.ms=45000":         "must be below consumer.session.timeout.ms",
		"share.partition.max.record.locks=4001":        "above group.share.max.partition.max.record.locks",
		"streams.num.standby.replicas=3":               "above group.streams.max.standby.replicas",
		"share.auto.offset.reset=by_duration:PT":       "ISO 8601",
		"group.consumer.session.timeout.ms=50000":      "consumer.session.timeout.ms?",
	} {
		err := s.Validate(ScopeGroup, overrides(setting))
		if want == "" {
			equal(t, setting, err, nil)
			continue
		}
		errorHas(t, err, want)
		equal(t, setting, kafkaerr.Code(err), kerr.InvalidConfig.Code)
	}
}

func TestTheNodesGroupSettingsAreChecked(t *testing.T) {
	for setting, want := range map[string]string{
		"group.consumer.session.timeout.ms=6000":         "below group.consumer.min.session.timeout.ms",
		"group.consumer.max.heartbeat.interval.ms=100":   "above group.consumer.max.heartbeat.interval.ms",
		"group.consumer.assignors=com.example.Mine":      "no assignor",
		"group.consumer.assignors=":                      "must name an assignor",
		"group.coordinator.rebalance.protocols=consumer": "must include classic",
	} {
		key, value, _ := strings.Cut(setting, "=")
		_, err := Load(Sources{Overrides: []Override{{Key: key, Value: value}}})
		errorHas(t, err, want)
	}
}

func TestStreamsSettingsThatConflictDoNotStopANode(t *testing.T) {
	s := resolve(t, Dynamic{Cluster: overrides("group.streams.assignment.interval.ms=99000")}, "group.coordinator.rebalance.protocols=classic,share",
		"group.streams.session.timeout.ms=1000", "group.streams.min.session.timeout.ms=3000", "group.streams.num.standby.replicas=5")
	equal(t, "in effect", s.Group(nil).Streams, StreamsGroup{3 * time.Second, time.Second, 15 * time.Second, 3 * time.Second, 2})
	equal(t, "enabled", s.Broker().Groups.Streams.Enabled, false)
	static, err := Load(Sources{Overrides: []Override{{Key: "group.streams.num.standby.replicas", Value: "5"}}})
	if err != nil || !strings.Contains(strings.Join(static.Notices(), "\n"), "above group.streams.max.standby.replicas") {
		t.Errorf("got %v, want a notice of the conflict", err)
	}
}

func TestConsumerGroupSettings(t *testing.T) {
	s := resolve(t, Dynamic{}, "group.consumer.assignors=org.apache.kafka.coordinator.group.assignor.RangeAssignor,uniform,range", "group.consumer.migration.policy=UPGRADE")
	equal(t, "settings", s.Broker().Groups.Consumer, ConsumerGroupSettings{
		Enabled: true, MaxSize: 1<<31 - 1, Assignors: []string{"range", "uniform"}, MayUpgrade: true, RegexRefreshInterval: 10 * time.Minute,
	})
}
