package config

import (
	"testing"
	"time"
)

func TestShareGroupSettings(t *testing.T) {
	s := resolve(t, Dynamic{})
	equal(t, "defaults", s.Group(nil).Share, ShareGroup{
		SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second, AssignmentInterval: time.Second,
		LockDuration: 30 * time.Second, DeliveryLimit: 5, MaxLocks: 2000, MayRenew: true, MaxBackoff: 5 * time.Minute,
	})
	// The first three are beyond the node's limits, as a stored value may be.
	stored := overrides("share.record.lock.duration.ms=1000", "share.delivery.count.limit=99", "share.partition.max.record.locks=9999",
		"share.auto.offset.reset=earliest", "share.isolation.level=read_committed", "share.renew.acknowledge.enable=false",
		"klamm.share.backoff.ms=600000", "klamm.share.order.by.key=true",
		"errors.deadletterqueue.topic.name=dlq.a", "errors.deadletterqueue.copy.record.enable=true")
	equal(t, "overridden", s.Group(stored).Share, ShareGroup{
		SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second, AssignmentInterval: time.Second,
		LockDuration: 15 * time.Second, DeliveryLimit: 10, MaxLocks: 4000, Reset: ShareReset{Kind: ResetEarliest}, ReadCommitted: true,
		Backoff: 10 * time.Minute, MaxBackoff: 10 * time.Minute, OrderByKey: true, DeadLetterTopic: "dlq.a", CopyDeadLetters: true,
	})
	errorHas(t, s.Validate(ScopeGroup, overrides("klamm.share.backoff.ms=2", "klamm.share.backoff.max.ms=1")), "must not be above")
	errorHas(t, s.Validate(ScopeGroup, overrides("errors.deadletterqueue.topic.name=__consumer_offsets")), "does not start with __")
	errorHas(t, s.Validate(ScopeGroup, overrides("errors.deadletterqueue.topic.name=dlq.a b")), "name of a topic")
}

func TestAResetByDurationIsReadExactly(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"P1DT2H3M4.05S":          26*time.Hour + 3*time.Minute + 4050*time.Millisecond,
		"pt0,000000001s":         1,
		"PT0S":                   0,
		"P106751DT24H":           Forever,
		"P99999999999999999999D": Forever,
	} {
		got, err := parseShareReset("by_duration:" + text)
		equal(t, text, err, nil)
		equal(t, text, got, ShareReset{ResetByDuration, want})
	}
}
