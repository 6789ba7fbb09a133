package config

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTierURLs(t *testing.T) {
	for url, want := range map[string][3]string{
		"s3://bucket": {"bucket"}, "s3://bucket/": {"bucket"}, "s3://my.bucket/a//b/": {"my.bucket", "a/b/"}, "file:///mnt/tier/": {2: "/mnt/tier"},
	} {
		tier := resolve(t, Dynamic{}, tierURLKey+"="+url).Broker().Tier
		equal(t, url, [3]string{tier.Bucket, tier.Prefix, tier.Dir}, want)
	}
	for _, url := range []string{"bucket", "/mnt/tier", "file://mnt/tier", "file:tier", "s3:///a", "s3://host:9000/a", "s3://a@b/c", "s3://b/c?region=x", "https://b/c"} {
		_, err := Load(Sources{Overrides: []Override{{Key: tierURLKey, Value: url}}})
		errorHas(t, err, "s3://BUCKET/PREFIX")
	}
	_, err := Load(Sources{Overrides: []Override{{Key: tierURLKey, Value: "s3://b"}, {Key: tierSystemKey, Value: "false"}}})
	errorHas(t, err, "remove one")
	equal(t, "path style with an endpoint", resolve(t, Dynamic{}, "klamm.tier.endpoint=http://127.0.0.1:1").Broker().Tier.PathStyle, true)
}

func TestTieredTopicsAreCheckedOnEveryChange(t *testing.T) {
	s := resolve(t, Dynamic{}, tierURLKey+"=s3://bucket")
	before := overrides(tierEnableKey+"=true", "retention.ms=1000", "retention.bytes=1000")
	for change, want := range map[string]string{
		"set cleanup.policy=":                                                   "",
		"append cleanup.policy=compact":                                         "cannot be tiered",
		"set local.retention.ms=1000;set local.retention.bytes=0":               "",
		"set local.retention.ms=1001":                                           "must not keep more",
		"set local.retention.bytes=-1":                                          "must not keep more",
		"set retention.bytes=-1;set local.retention.bytes=5000":                 "",
		"set remote.log.copy.disable=true":                                      "",
		"set remote.log.copy.disable=true;set local.retention.ms=5":             "must be -2 or equal",
		"set remote.storage.enable=false":                                       "deletes the records",
		"delete remote.storage.enable":                                          "deletes the records",
		"set remote.storage.enable=false;set remote.log.delete.on.disable=true": "",
	} {
		after, err := s.Alter(ScopeTopic, before, ops(strings.Split(change, ";")...))
		if err == nil {
			err = s.ValidateTiering(false, before, after)
		}
		if want == "" && err != nil || want != "" && (!errors.Is(err, kerr.InvalidConfig) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", change, err, want)
		}
	}
	errorHas(t, s.ValidateTiering(true, nil, before), "internal topic")
}

func TestLaterDefaultsCannotBreakATieredTopic(t *testing.T) {
	s := resolve(t, Dynamic{Cluster: overrides("log.cleanup.policy=compact", "log.retention.ms=1000", "log.retention.bytes=50")})
	topic := s.Topic(overrides(tierEnableKey+"=true", "local.retention.ms=5000"))
	equal(t, "compacted", topic.Compact, false)
	equal(t, "tier", topic.Tier, TopicTier{Enabled: true, LocalRetention: time.Second, LocalRetentionBytes: 50})
}
